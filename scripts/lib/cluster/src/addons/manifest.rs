//! Manifests from a file, a folder or a URL.

use crate::prelude::*;

/// Fetches a URL, or checks that the local files can be read, so that a mistake shows before any change.
pub fn load(source: &str) -> Result<kubectl::Manifests> {
    if source.starts_with("https://") || source.starts_with("http://") {
        let response = http::get(source).follow_redirects().send()?;
        return Ok(kubectl::manifests("").add(source, response.check()?.bytes()?));
    }
    for path in kubectl::manifest_paths(source)? {
        // Unlike a read, a digest takes a file of any size.
        let is_there = File::local(&path).sha256()?.is_some();
        ensure!(is_there, Code::Invalid, "{path} does not exist; paths start at the environment file");
    }
    Ok(kubectl::local_manifests([source]))
}
