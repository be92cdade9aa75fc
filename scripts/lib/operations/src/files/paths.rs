//! Paths on a node, as text.

use super::require;
use crate::prelude::*;

pub fn check(path: &str) -> Result<()> {
    require(!path.is_empty(), "path", "the path is empty")?;
    let why = "`~` is not expanded; a relative path starts in the login user's home";
    require(!path.starts_with("~/"), "path", why)?;
    require(path.len() <= 4096, "path", "the path is longer than 4096 bytes")
}

/// Like `check`, for a path that may be the home itself.
pub fn check_folder(path: &str) -> Result<()> {
    check(if path == "~" { "~/" } else { path })
}

pub fn check_source(key: &str, path: Option<&str>) -> Result<()> {
    require(path != Some(""), key, "the path is empty")
}

/// A spelling that no program takes for an option.
pub fn as_argument(path: &str) -> String {
    if path.starts_with('/') { path.into() } else { format!("./{path}") }
}

pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// The folder, and the name in it.
pub fn split(path: &str) -> (&str, &str) {
    match path.rsplit_once('/') {
        Some(("", name)) => ("/", name),
        Some(parts) => parts,
        None => (".", path),
    }
}

/// Whether it is the folder, or lies in it.
pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// For messages.
pub fn kind_name(kind: FileKind) -> &'static str {
    match kind {
        FileKind::File => "a file",
        FileKind::Directory => "a folder",
        FileKind::Symlink => "a symlink",
        _ => "a device, pipe or socket",
    }
}
