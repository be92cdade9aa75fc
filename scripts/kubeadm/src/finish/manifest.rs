//! Manifests from a file, a folder or a URL.

use garboard_sdk::prelude::*;

/// Each file's name and text. A folder gives its YAML and JSON files, by name.
pub fn load(source: &str) -> Result<Vec<(String, String)>> {
    if source.starts_with("https://") || source.starts_with("http://") {
        let response = http::get(source).follow_redirects().send()?;
        return Ok(vec![(source.into(), response.check()?.text()?)]);
    }
    kubectl::read_manifests(source)
}

pub fn apply(files: Vec<(String, String)>, namespace: &str) -> Result<()> {
    for (name, text) in files {
        kubectl::manifests(text).namespace(namespace).apply().with_context(|| format!("apply {name}"))?;
    }
    Ok(())
}
