//! The SDKs inside the binary, and their copy in a module's folder.

use std::{fs, path::Path};

use anyhow::Result;
use ring::digest::{Context, SHA256};

use crate::{Language, WORK_FOLDER, component};

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// By their paths from there.
pub fn files_below(folder: &str) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    FILES
        .iter()
        .filter_map(move |(path, bytes)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, *bytes)))
}

fn files(language: Language) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    let own = files_below(language.name).filter(|(path, _)| !path.starts_with("template/"));
    own.chain(FILES.iter().copied().filter(|(path, _)| path.starts_with("wit/")))
}

/// With the host's version, which stands for the generators of bindings.
pub fn digest(language: Language) -> String {
    let mut digest = Context::new(&SHA256);
    digest.update(env!("CARGO_PKG_VERSION").as_bytes());
    for (path, bytes) in files(language) {
        digest.update(format!("\0{path}\0{}\0", bytes.len()).as_bytes());
        digest.update(bytes);
    }
    hex::encode(digest.finish())
}

/// A copy that is current is left alone, since compilers go by its times.
pub fn unpack(language: Language, module: &Path) -> Result<()> {
    let (folder, digest) = (module.join(WORK_FOLDER).join("sdk"), digest(language));
    let stamp = folder.join(".digest");
    if fs::read_to_string(&stamp).is_ok_and(|found| found == digest) {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    files(language).try_for_each(|(path, bytes)| write(&folder.join(path), bytes))?;
    for (path, bytes) in component::bindings(language, &folder.join("wit"))?.iter() {
        write(&folder.join("bindings").join(path), bytes)?;
    }
    write(&module.join(WORK_FOLDER).join(".gitignore"), b"*\n")?;
    write(&stamp, digest.as_bytes())
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::write(path, bytes)?)
}
