//! Files as text, and paths as they are written in them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Location;
use crate::problems::{Problem, quoted};

pub(crate) const MAX_FILE_BYTES: usize = 16 << 20;

/// Text whose lines end in `\n`.
pub(crate) struct Source {
    pub text: String,
    pub whole: Location,
}

impl Source {
    /// `named_at` is the place that refers to the file, and is blamed if it can't be read.
    pub fn read(path: &Path, named_at: Option<&Location>) -> Result<Self, Problem> {
        let absolute = absolute(path);
        let whole = Location::whole(&path.to_string_lossy(), absolute.parent().unwrap_or(&absolute));
        let bytes = File::open(path).and_then(read_bounded).map_err(|cause| match named_at {
            Some(at) => at.problem(format!(
                "can't read {}: {cause}; give a file's path, relative to this file",
                path.display()
            )),
            None => whole.problem(format!("can't read this file: {cause}; check the path")),
        })?;
        Self::decode(&bytes, whole)
    }

    /// For a kind of file that has a lower limit than an inventory, since more is made of it.
    pub fn within(&self, mebibytes: usize) -> Result<&Self, Problem> {
        if self.text.len() > mebibytes << 20 {
            let advice = "keep large data in a file of its own, and many nodes in an inventory";
            return Err(self.whole.problem(format!("this is over the limit of {mebibytes} MiB; {advice}")));
        }
        Ok(self)
    }

    pub fn decode(bytes: &[u8], whole: Location) -> Result<Self, Problem> {
        if bytes.len() > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(
                whole.problem(format!("this is over the limit of {limit} MiB; is it the right file?"))
            );
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let Some(bad) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) else {
            return Ok(Self { text, whole });
        };
        let lines = text[..bad].split('\n');
        let column = lines.clone().next_back().map_or(0, |line| line.chars().count());
        Err(whole.at(lines.count(), column + 1).problem("this is not UTF-8 text; save the file as UTF-8"))
    }
}

/// Reads one byte more than the limit at most, so that an endless input is refused too.
pub(crate) fn read_bounded(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `..` stays, since only the file system knows what it means after a link.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// The absolute form of a path that was written at `at`.
pub(crate) fn resolve(text: &str, at: &Location) -> Result<PathBuf, Problem> {
    Ok(at.folder().join(expand_home(text, at)?).components().collect())
}

/// The same path as the user would type it, for a file whose own lines will be named in messages.
pub(crate) fn resolve_as_typed(text: &str, at: &Location) -> Result<PathBuf, Problem> {
    let resolved = resolve(text, at)?;
    let folder = Path::new(&*at.file).parent().unwrap_or(Path::new(""));
    let typed: PathBuf = folder.join(text.strip_prefix("./").unwrap_or(text)).components().collect();
    Ok(if absolute(&typed) == resolved { typed } else { resolved })
}

fn expand_home(text: &str, at: &Location) -> Result<PathBuf, Problem> {
    let Some(rest) = text.strip_prefix('~') else { return Ok(text.into()) };
    match std::env::home_dir() {
        Some(home) if rest.is_empty() || rest.starts_with('/') => Ok(home.join(rest.trim_start_matches('/'))),
        _ => Err(at.problem(format!("can't tell whose home {} is in; write the whole path", quoted(text)))),
    }
}
