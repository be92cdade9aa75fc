//! ssh_config, read as OpenSSH reads it: parsed once, then evaluated for each host.

mod evaluate;
mod keywords;
#[cfg(test)]
mod tests;
mod tokens;
mod words;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use evaluate::{Options, Query};
pub use tokens::{Tokens, expand_home, local_user};
pub use words::split as split_words;

use crate::failure::{Failure, Kind};
use crate::pattern::list_matches;

pub const SYSTEM_CONFIG: &str = "/etc/ssh/ssh_config";
/// OpenSSH's own limit.
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone)]
pub struct ConfigLine {
    file: Arc<Path>,
    /// 0 for what is in no file.
    line: usize,
}

impl fmt::Display for ConfigLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => self.file.display().fmt(f),
            line => write!(f, "{}:{line}", self.file.display()),
        }
    }
}

impl ConfigLine {
    pub fn invalid(&self, cause: impl fmt::Display) -> Failure {
        Kind::Invalid.because(format!("{self}: {cause}"))
    }
}

#[derive(Debug)]
pub struct Setting {
    /// In lower case, and by its present name.
    pub keyword: String,
    /// Never empty.
    pub args: Vec<String>,
    pub at: ConfigLine,
}

impl Setting {
    pub fn value(&self) -> &str {
        self.args.first().map_or("", String::as_str)
    }
}

#[derive(Debug)]
struct Criterion {
    negated: bool,
    name: String,
    argument: String,
}

#[derive(Debug)]
enum Line {
    Host(Vec<String>),
    Match(Vec<Criterion>, ConfigLine),
    /// One file's lines.
    Include(Vec<Line>),
    Set(Setting),
}

#[derive(Debug, Default)]
pub struct Config {
    lines: Vec<Line>,
    has_final: bool,
    /// Whether evaluating it may run programs.
    pub has_exec: bool,
    /// Something that only a real `ssh` can read, or reject.
    pub foreign: Option<String>,
    ignore_unknown: Vec<String>,
    files: usize,
    bytes: u64,
}

/// Where a file's relative includes start, and whether others may be able to write it.
#[derive(Clone, Copy)]
struct Origin<'a> {
    base: &'a Path,
    check_owner: bool,
    depth: usize,
}

impl Config {
    /// Like `ssh -F`, a named file is all that is read. Otherwise the user's file is, then the system's.
    pub fn load(named: Option<&Path>) -> Result<Self, Failure> {
        let mut config = Self::default();
        let user_dir = expand_home("~/.ssh");
        let user = Origin { base: &user_dir, check_owner: named.is_none(), depth: 0 };
        let files = match named {
            Some(path) if !path.exists() => {
                return Err(Kind::Invalid.because(format!("the ssh_config {} doesn't exist", path.display())));
            }
            Some(path) => vec![(path.to_owned(), user)],
            None => {
                let system = Origin { base: Path::new("/etc/ssh"), check_owner: false, depth: 0 };
                vec![(user_dir.join("config"), user), (PathBuf::from(SYSTEM_CONFIG), system)]
            }
        };
        for (path, origin) in files {
            let lines = config.parse_file(&path, origin)?;
            config.lines.push(Line::Include(lines));
        }
        Ok(config)
    }

    /// A node's `ssh.options`.
    pub fn of_options(options: &BTreeMap<String, String>) -> Result<Self, Failure> {
        let mut config = Self::default();
        for (keyword, value) in options {
            let at = ConfigLine { file: Path::new("`ssh.options`").into(), line: 0 };
            let args = words::split(value).map_err(|cause| at.invalid(cause))?;
            if args.is_empty() {
                return Err(at.invalid(format!("`{keyword}` needs a value")));
            }
            let setting = config.setting(keywords::present_name(keyword), args, value, at)?;
            config.lines.push(Line::Set(setting));
        }
        Ok(config)
    }

    fn read(&mut self, path: &Path, check_owner: bool) -> std::io::Result<String> {
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
            file => file?,
        };
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Ok(String::new());
        }
        let trusted_owner = [0, rustix::process::getuid().as_raw()].contains(&metadata.uid());
        if check_owner && metadata.is_file() && (!trusted_owner || metadata.mode() & 0o002 != 0) {
            return Err(std::io::Error::other("others can change it; make it yours, with `chmod 600`"));
        }
        let mut bytes = Vec::new();
        self.bytes += file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64;
        self.files += 1;
        if self.bytes > MAX_BYTES || self.files > MAX_FILES {
            return Err(std::io::Error::other("ssh_config is limited to 16 MiB in 10,000 files"));
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn parse_file(&mut self, path: &Path, origin: Origin) -> Result<Vec<Line>, Failure> {
        let text = self.read(path, origin.check_owner);
        let text = text.map_err(|cause| Kind::Invalid.because(format!("{}: {cause}", path.display())))?;
        let file: Arc<Path> = path.into();
        let mut lines = Vec::new();
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let at = ConfigLine { file: file.clone(), line: index + 1 };
            if line.contains(['\0']) || line.trim_end().contains('\r') {
                return Err(at.invalid("this is not plain text; save it as UTF-8 with LF or CRLF line ends"));
            }
            let Some((keyword, rest)) = words::keyword(line) else { continue };
            let args = words::split(rest).map_err(|cause| at.invalid(cause))?;
            if args.is_empty() {
                return Err(at.invalid(format!("`{keyword}` needs a value")));
            }
            match keyword.to_ascii_lowercase().as_str() {
                "host" => lines.push(Line::Host(args)),
                "match" => lines.push(Line::Match(self.criteria(args, &at)?, at)),
                "include" => {
                    for pattern in &args {
                        self.include(pattern, origin, &at, &mut lines)?;
                    }
                }
                lower => {
                    let setting = self.setting(keywords::present_name(lower), args, rest, at)?;
                    lines.push(Line::Set(setting));
                }
            }
        }
        Ok(lines)
    }

    fn setting(
        &mut self,
        keyword: &str,
        args: Vec<String>,
        rest: &str,
        at: ConfigLine,
    ) -> Result<Setting, Failure> {
        let args = if keyword.ends_with("command") && keyword != "permitlocalcommand" {
            vec![rest.into()]
        } else {
            args
        };
        let setting = Setting { keyword: keyword.into(), args, at };
        self.has_exec |= keyword == "knownhostscommand";
        if keyword == "ignoreunknown" {
            self.ignore_unknown.extend(setting.value().split(',').map(str::to_ascii_lowercase));
        }
        if !keywords::is_known(keyword)
            && !list_matches(self.ignore_unknown.iter().map(String::as_str), keyword)
        {
            self.foreign.get_or_insert_with(|| format!("{}: `{keyword}` is not a known option", setting.at));
        }
        if setting.args.len() > 1 && keywords::takes_one_value(keyword) {
            return Err(setting
                .at
                .invalid(format!("`{keyword}` takes one value; quote it if it has spaces")));
        }
        Ok(setting)
    }

    fn criteria(&mut self, args: Vec<String>, at: &ConfigLine) -> Result<Vec<Criterion>, Failure> {
        let mut criteria = Vec::new();
        let mut args = args.into_iter();
        while let Some(word) = args.next() {
            let (name, joined) =
                word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            let negated = name.starts_with('!');
            let name = name.trim_start_matches('!').to_ascii_lowercase();
            let argument = match name.as_str() {
                "all" | "canonical" | "final" => String::new(),
                _ => joined
                    .map(Into::into)
                    .or_else(|| args.next())
                    .ok_or_else(|| at.invalid(format!("`Match {name}` needs a value")))?,
            };
            match name.as_str() {
                "final" => self.has_final = true,
                "exec" => self.has_exec = true,
                "all" | "canonical" | "host" | "originalhost" | "user" | "localuser" | "tagged" => {}
                _ => {
                    self.foreign.get_or_insert_with(|| format!("{at}: `Match {name}` is not built in"));
                }
            }
            criteria.push(Criterion { negated, name, argument });
        }
        Ok(criteria)
    }

    fn include(
        &mut self,
        pattern: &str,
        origin: Origin,
        at: &ConfigLine,
        lines: &mut Vec<Line>,
    ) -> Result<(), Failure> {
        if origin.depth >= MAX_INCLUDE_DEPTH {
            return Err(at.invalid("includes are nested more than 16 deep; does a file include itself?"));
        }
        if pattern.contains('%') || pattern.contains("${") {
            self.foreign.get_or_insert_with(|| format!("{at}: tokens in `Include` are not built in"));
            return Ok(());
        }
        let pattern = origin.base.join(expand_home(pattern));
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        // To OpenSSH, two stars are one.
        let paths = glob::glob_with(&pattern.to_string_lossy().replace("**", "*"), options);
        for path in paths.map_err(|cause| at.invalid(cause))?.flatten() {
            let origin = Origin { check_owner: true, depth: origin.depth + 1, ..origin };
            lines.push(Line::Include(self.parse_file(&path, origin)?));
        }
        Ok(())
    }
}
