//! `apply`: local manifests.

use garboard_sdk::prelude::*;

use crate::settings::Step;

pub fn converge(step: &Step, paths: &[String]) -> Result<()> {
    // Everything is read first, so that a missing file leaves the cluster as it was.
    let mut texts = Vec::new();
    for path in paths {
        for path in manifests_at(path)? {
            let text = File::local(&path).read()?.ok_or_else(|| missing(&path))?;
            texts.push((path, text));
        }
    }
    for (path, text) in texts {
        let mut manifests = kubectl::manifests(text);
        if let Some(namespace) = &step.namespace {
            manifests = manifests.namespace(namespace);
        }
        manifests.apply().context(path)?;
    }
    Ok(())
}

/// The file itself, or a folder's manifests in the order of their names.
fn manifests_at(path: &str) -> Result<Vec<String>> {
    let place = File::local(path);
    let is_folder = place.stat()?.ok_or_else(|| missing(path))?.kind == FileKind::Directory;
    if !is_folder && !path.ends_with('/') {
        return Ok(vec![path.to_owned()]);
    }
    let names = place.entries()?.unwrap_or_default();
    let folder = path.trim_end_matches('/');
    let paths: Vec<_> =
        names.iter().filter(|name| is_manifest(name)).map(|name| format!("{folder}/{name}")).collect();
    ensure!(!paths.is_empty(), Code::NotFound, "the folder {path} has no .yaml, .yml or .json file");
    Ok(paths)
}

fn is_manifest(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    !name.starts_with('.') && [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending))
}

fn missing(path: &str) -> Error {
    Code::NotFound.with(format!("{path} does not exist; paths are relative to the environment file"))
}
