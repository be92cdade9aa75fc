//! What a local folder holds.

use garboard_sdk::Metadata;

use crate::{files::paths, prelude::*};

const MOST_ENTRIES: usize = 100_000;
const MOST_LINKS: usize = 40;

/// A file, folder or symlink of the source.
pub struct Entry {
    /// From the source's top, with no `./` before it.
    pub name: String,
    /// From the environment file.
    pub local_path: String,
    pub metadata: Metadata,
}

impl Entry {
    pub fn is(&self, kind: FileKind) -> bool {
        self.metadata.kind == kind
    }

    /// The digest of a file.
    pub fn sha256(&self) -> Result<Option<String>> {
        if self.is(FileKind::File) { File::local(&self.local_path).sha256() } else { Ok(None) }
    }
}

/// What a symlink leads to, since its own mode says nothing of how private that is.
fn followed(mut path: String) -> Result<Option<Metadata>> {
    for _ in 0..MOST_LINKS {
        match File::local(&path).stat()? {
            Some(Metadata { target: Some(target), .. }) if target.starts_with('/') => path = target,
            Some(Metadata { target: Some(target), .. }) => {
                path = paths::join(paths::split(path.trim_end_matches('/')).0, &target);
            }
            found => return Ok(found),
        }
    }
    bail!(Code::Invalid, "{path} is a loop of symlinks")
}

/// The source's own mode, and all that is in it. A folder comes before its content. Symlinks in it aren't followed.
pub fn walk(source: &str) -> Result<(u32, Vec<Entry>)> {
    let missing = || {
        Code::NotFound
            .with(format!("this machine has no folder {source}; paths start at the environment file"))
    };
    let top = followed(source.to_owned())?.ok_or_else(missing)?;
    ensure!(top.kind != FileKind::File, Code::Invalid, "{source} is a file; use `file` for it");

    let (mut entries, mut unread) = (Vec::new(), vec![(String::new(), source.to_owned())]);
    while let Some((prefix, folder)) = unread.pop() {
        let names = File::local(&folder).entries()?.ok_or_else(missing)?;
        let is_too_many = entries.len() + names.len() > MOST_ENTRIES;
        ensure!(
            !is_too_many,
            Code::Limit,
            "{source} has more than {MOST_ENTRIES} entries; `unpack` an archive of it"
        );
        for name in names {
            let (local_path, name) = (paths::join(&folder, &name), format!("{prefix}{name}"));
            let Some(metadata) = File::local(&local_path).stat()? else {
                bail!(Code::Invalid, "{local_path} has just gone, or its name is not UTF-8; rename it")
            };
            match metadata.kind {
                FileKind::Directory => unread.push((format!("{name}/"), local_path.clone())),
                FileKind::File | FileKind::Symlink => {}
                kind => {
                    bail!(Code::Invalid, "{local_path} is {}, which can't be copied", paths::kind_name(kind))
                }
            }
            entries.push(Entry { name, local_path, metadata });
        }
    }
    Ok((top.mode, entries))
}
