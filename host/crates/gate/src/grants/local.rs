//! `read` and `write`: files and folders on the operator's machine.
//!
//! Paths are judged after their symlinks are resolved, and then opened through the granted folder
//! with cap-std, so a link that is swapped in between still can't lead out.

use std::path::{Component, Path, PathBuf};

use garboard_effect::{Code, Permission, Result};
use garboard_environment::{Environment, SecretSource};

use super::Grants;
use crate::fleet::STATE_FOLDER;

/// A path that a workflow may use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalPath {
    /// An existing folder, which the path can't be made to leave.
    pub root: PathBuf,
    /// Absolute, and inside `root`.
    pub full: PathBuf,
    /// As the guest wrote it.
    pub written: String,
}

impl Grants {
    /// Leave to write includes leave to read.
    pub fn check_local(
        &self,
        environment: &Environment,
        path: &str,
        writing: bool,
        follow: bool,
    ) -> Result<LocalPath> {
        let locate = |path: &str, follow| resolved(&absolute(&environment.folder, path), follow);
        let full = locate(path, follow);
        // The host's own files are never part of a folder's grant: only naming one grants it.
        let is_guarded = guarded(environment, writing)
            .iter()
            .any(|guarded| full.starts_with(guarded) || (!follow && writing && guarded.starts_with(&full)))
            || full.components().any(|step| step.as_os_str().eq_ignore_ascii_case(STATE_FOLDER));
        let covers = |entry: &str| {
            locate(entry, follow) == full || !is_guarded && full.starts_with(locate(entry, true))
        };
        let check = |key, verb| {
            self.check(key, &format!("{verb} {path} on this machine"), path, covers).map(|()| key)
        };
        let key = match writing {
            true => check(Permission::Write, "write")?,
            false => check(Permission::Read, "read")
                .or_else(|denial| check(Permission::Write, "").or(Err(denial)))?,
        };
        if is_guarded && self.limiting_entries(key).is_none() {
            let reason = "holds the environment's own secrets, state or settings; only a grant that names it reaches it";
            return Err(Code::Denied.with(format!("{path} {reason}")));
        }
        let granted = self.limiting_entries(key).into_iter().flatten().map(|entry| locate(entry, true));
        let deepest = granted
            .filter(|root| full.starts_with(root) && *root != full)
            .max_by_key(|root| root.as_os_str().len());
        let start = deepest.as_deref().or(full.parent()).unwrap_or(&full);
        let root = start.ancestors().find(|folder| folder.is_dir()).unwrap_or(start).to_owned();
        Ok(LocalPath { root, full, written: path.to_owned() })
    }
}

fn guarded(environment: &Environment, writing: bool) -> Vec<PathBuf> {
    let secrets = environment.secrets.values().filter_map(|source| match source {
        SecretSource::File(path) => Some(path.clone()),
        _ => None,
    });
    let mut paths: Vec<_> = secrets.chain(environment.kubernetes.kubeconfig.clone()).collect();
    paths.extend(environment.nodes.iter().flat_map(|node| environment.ssh(&node.name).key));
    if writing {
        paths.extend(environment.file.file_name().map(|name| environment.folder.join(name)));
    }
    paths.sort();
    paths.dedup();
    paths.iter().map(|path| resolved(path, true)).collect()
}

fn absolute(folder: &Path, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// Like `canonicalize`, for a path whose end may not exist. Unless `follow`, the last name is kept.
fn resolved(path: &Path, follow: bool) -> PathBuf {
    let mut done = PathBuf::new();
    let mut steps = path.components().peekable();
    while let Some(step) = steps.next() {
        if step == Component::ParentDir {
            done.pop();
            continue;
        }
        done.push(step);
        if (follow || steps.peek().is_some())
            && let Ok(real) = done.canonicalize()
        {
            done = real;
        }
    }
    done
}
