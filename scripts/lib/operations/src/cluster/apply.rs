//! `apply`: local manifests.

use garboard_sdk::kubectl::Manifests;

use super::{
    require,
    set::{self, Applied},
};
use crate::prelude::*;

/// It ends a loop of symlinks.
const DEEPEST_FOLDER: usize = 32;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "paths"))]
pub struct Apply {
    /// Manifests: files, or folders of .yaml, .yml and .json files.
    #[schemars(extend("x-local" = "path"))]
    pub paths: OneOrMany<String>,
    /// Takes the folders below a folder too.
    #[serde(default)]
    pub recursive: bool,
    /// For objects that name none [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// Fields that are set when their object is created, then left as the cluster has them: `[KIND[/NAME]:]/json/pointer`.
    #[serde(default)]
    pub ignore_fields: Vec<String>,
    /// Deletes the objects that have left the set.
    #[serde(default)]
    pub prune: bool,
    /// The name under which the workflow remembers these objects [the stage's].
    #[schemars(extend("minLength" = 1))]
    pub set: Option<String>,
}

pub fn check(apply: &Apply) -> Result<()> {
    require(!apply.paths.is_empty(), "/paths", "`apply` lists no file")?;
    require(apply.paths.iter().all(|path| !path.is_empty()), "/paths", "a path is empty")
}

pub fn run(call: &Call, apply: &Apply) -> Result<Applied> {
    set::converge(&manifests(apply)?, &set::name(call, apply.set.as_deref()), apply.prune)
}

/// Only their paths: the host reads the files.
pub fn manifests(apply: &Apply) -> Result<Manifests> {
    let mut paths = Vec::new();
    for path in &apply.paths {
        let before = paths.len();
        if apply.recursive {
            add_files_below(path, 0, &mut paths)?;
        }
        // A file, or a path for which the host has a refusal.
        if paths.len() == before {
            paths.push(path.clone());
        }
    }
    Ok(set::placed(kubectl::local_manifests(paths), apply.namespace.as_deref(), &apply.ignore_fields))
}

/// Gives false if the path is no folder. Hidden files and folders are left out.
fn add_files_below(path: &str, depth: usize, found: &mut Vec<String>) -> Result<bool> {
    ensure!(
        depth <= DEEPEST_FOLDER,
        Code::Limit,
        "{path} is more than {DEEPEST_FOLDER} folders deep; look for a loop of symlinks"
    );
    let place = File::local(path);
    let names = match place.stat()?.map(|it| it.kind) {
        Some(FileKind::Directory) => place.entries()?,
        Some(FileKind::Symlink) => match place.entries() {
            // It leads to a file.
            Err(_) if place.sha256().is_ok() => None,
            // A missing target may be a folder whose objects would be pruned.
            names => {
                Some(names?.ok_or_else(|| Code::Invalid.with(format!("the symlink {path} leads nowhere")))?)
            }
        },
        _ => None,
    };
    let Some(names) = names else { return Ok(false) };
    for name in names.iter().filter(|name| !name.starts_with('.')) {
        let inner = format!("{}/{name}", path.trim_end_matches('/'));
        let is_manifest = [".yaml", ".yml", ".json"].iter().any(|end| name.to_lowercase().ends_with(end));
        if !add_files_below(&inner, depth + 1, found)? && is_manifest {
            found.push(inner);
        }
    }
    Ok(true)
}
