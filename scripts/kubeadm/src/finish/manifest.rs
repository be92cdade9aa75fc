//! Manifests from a file, a folder or a URL.

use garboard_sdk::prelude::*;

pub fn read_local(path: &str) -> Result<String> {
    let missing =
        || Code::Invalid.with(format!("{path} does not exist; paths start at the environment file"));
    Ok(File::local(path).read_text()?.ok_or_else(missing)?.trim_start_matches('\u{feff}').to_owned())
}

/// Each file's name and text. A folder gives its YAML and JSON files, by name.
pub fn load(source: &str) -> Result<Vec<(String, String)>> {
    if source.starts_with("https://") || source.starts_with("http://") {
        let response = http::get(source).follow_redirects().send()?;
        return Ok(vec![(source.into(), response.check()?.text()?)]);
    }
    let folder = File::local(source);
    if !folder.stat()?.is_some_and(|found| found.kind == FileKind::Directory) {
        return Ok(vec![(source.into(), read_local(source)?)]);
    }
    let mut names = folder.entries()?.unwrap_or_default();
    names.retain(|name| {
        !name.starts_with('.')
            && [".yaml", ".yml", ".json"].iter().any(|end| name.to_lowercase().ends_with(end))
    });
    ensure!(!names.is_empty(), Code::Invalid, "the folder {source} has no .yaml, .yml or .json file");
    let paths = names.iter().map(|name| format!("{}/{name}", source.trim_end_matches('/')));
    paths.map(|path| read_local(&path).map(|text| (path, text))).collect()
}

pub fn apply(files: Vec<(String, String)>, namespace: &str) -> Result<()> {
    for (name, text) in files {
        kubectl::manifests(text).namespace(namespace).apply().with_context(|| format!("apply {name}"))?;
    }
    Ok(())
}
