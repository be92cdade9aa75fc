//! `read` and `write`: files and folders on the operator's machine.
//!
//! Paths are judged after their symlinks are resolved, and then opened through the granted folder
//! with cap-std, so a link that is swapped in between still can't lead out.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use garboard_effect::{Code, Permission, Result};
use garboard_environment::{Environment, ModuleSource, SecretSource};
use parking_lot::Mutex;

use super::Grants;
use crate::context::RunContext;
use crate::machine::{OperatorMachine, STATE_FOLDER};
use crate::world::LocalPath;

const GUARDED: &str = "holds the environment's own secrets, state or settings";

/// Where the granted and the guarded paths lead. A guest that walks a folder asks thousands of times, so
/// these are resolved once, and again after each change that it makes. The path that it asks for is
/// resolved every time.
#[derive(Default)]
pub struct ResolvedRules {
    /// By whether they are guarded against writing.
    guarded: Mutex<[Option<Arc<[PathBuf]>>; 2]>,
    /// By whether a symlink at the end is followed, and by the grant's text.
    granted: Mutex<[HashMap<String, Arc<Path>>; 2]>,
}

impl ResolvedRules {
    pub fn forget(&self) {
        *self.guarded.lock() = Default::default();
        *self.granted.lock() = Default::default();
    }

    fn guarded(&self, context: &RunContext, writing: bool) -> Arc<[PathBuf]> {
        let resolve = || guarded(&*context.machine, context.environment(), writing).into();
        self.guarded.lock()[usize::from(writing)].get_or_insert_with(resolve).clone()
    }

    fn granted(&self, context: &RunContext, entry: &str, follow: bool) -> Arc<Path> {
        let known = &mut self.granted.lock()[usize::from(follow)];
        if let Some(path) = known.get(entry) {
            return path.clone();
        }
        known.entry(entry.to_owned()).or_insert(locate(context, entry, follow).into()).clone()
    }
}

impl Grants {
    /// Leave to write includes leave to read.
    pub fn check_local(
        &self,
        context: &RunContext,
        rules: &ResolvedRules,
        path: &str,
        writing: bool,
        follow: bool,
    ) -> Result<LocalPath> {
        let (full, guarded) = (locate(context, path, follow), rules.guarded(context, writing));
        let granted = |entry: &str, follow| rules.granted(context, entry, follow);
        if !follow && writing && guarded.iter().any(|guarded| guarded.starts_with(&full) && *guarded != full)
        {
            return Err(Code::Denied.with(format!("{path} {GUARDED}, so it is never removed or replaced")));
        }
        // The host's own files are never part of a folder's grant: only naming one grants it.
        let is_guarded = guarded.iter().any(|guarded| full.starts_with(guarded))
            || full.components().any(|step| step.as_os_str().eq_ignore_ascii_case(STATE_FOLDER));
        let remark = if is_guarded { format!(", which {GUARDED}") } else { String::new() };
        let covers = |entry: &str| {
            *granted(entry, follow) == *full || !is_guarded && full.starts_with(granted(entry, true))
        };
        let check = |key, verb| {
            self.check(key, &format!("{verb} {path} on this machine{remark}"), path, covers).map(|()| key)
        };
        let key = match writing {
            true => check(Permission::Write, "write")?,
            false => check(Permission::Read, "read")
                .or_else(|denial| check(Permission::Write, "").or(Err(denial)))?,
        };
        if is_guarded && self.limiting_entries(key).is_none() {
            return Err(Code::Denied.with(format!("{path} {GUARDED}; only a grant that names it reaches it")));
        }
        let roots = self.limiting_entries(key).into_iter().flatten().map(|entry| granted(entry, true));
        let deepest = roots
            .filter(|root| full.starts_with(root) && **root != *full)
            .max_by_key(|root| root.as_os_str().len());
        let start = deepest.as_deref().or(full.parent()).unwrap_or(&full);
        let root =
            start.ancestors().find(|folder| context.machine.is_folder(folder)).unwrap_or(start).to_owned();
        Ok(LocalPath { root, full, written: path.to_owned() })
    }
}

/// Nothing may read what holds a credential, or write what decides what a later run does.
fn guarded(machine: &dyn OperatorMachine, environment: &Environment, writing: bool) -> Vec<PathBuf> {
    let mut paths: Vec<_> = environment.kubernetes.kubeconfig.iter().cloned().collect();
    let mut settings = environment.bases.clone();
    settings.extend(environment.file.file_name().map(|name| environment.folder.join(name)));
    for source in environment.secrets.values() {
        match source {
            SecretSource::File(path) => paths.push(path.clone()),
            SecretSource::Sops { file, .. } => settings.push(file.clone()),
            SecretSource::Command(argv) => settings.extend(
                argv.first().filter(|name| name.contains('/')).map(|name| environment.folder.join(name)),
            ),
            SecretSource::Env(_) => {}
        }
    }
    for ssh in environment.nodes.iter().map(|node| environment.ssh(&node.name)) {
        paths.extend(ssh.key);
        settings.extend(ssh.config.into_iter().chain(ssh.known_hosts));
    }
    for workflow in &environment.workflows {
        if let ModuleSource::Path(module) = &workflow.source {
            settings.push(module.clone());
        }
    }
    let inventory = environment.resolved().get("inventory");
    settings.extend(inventory.and_then(|tree| Some(absolute(machine, tree.at.folder(), tree.as_str()?))));
    paths.extend(settings.into_iter().filter(|_| writing));
    paths.sort();
    paths.dedup();
    // Where one is a symlink, both the link and its target count.
    paths.iter().flat_map(|path| [resolved(machine, path, true), resolved(machine, path, false)]).collect()
}

fn locate(context: &RunContext, path: &str, follow: bool) -> PathBuf {
    let machine = &*context.machine;
    resolved(machine, &absolute(machine, &context.environment().folder, path), follow)
}

fn absolute(machine: &dyn OperatorMachine, folder: &Path, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), machine.home_folder()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// Like `canonicalize`, for a path whose end may not exist. Unless `follow`, the last name is kept.
fn resolved(machine: &dyn OperatorMachine, path: &Path, follow: bool) -> PathBuf {
    // Most paths exist, and one pass over such a path is several times quicker than one for each step.
    let whole = match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !follow => machine.canonicalize(folder).map(|folder| folder.join(name)),
        _ => machine.canonicalize(path),
    };
    if let Some(whole) = whole {
        return whole;
    }
    let mut done = PathBuf::new();
    let mut steps = path.components().peekable();
    while let Some(step) = steps.next() {
        if step == Component::ParentDir {
            done.pop();
            continue;
        }
        done.push(step);
        if (follow || steps.peek().is_some())
            && let Some(real) = machine.canonicalize(&done)
        {
            done = real;
        }
    }
    done
}
