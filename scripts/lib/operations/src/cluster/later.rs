//! What later steps will apply. An object that moves to one of them must outlive the step that it leaves.

use std::{cell::RefCell, collections::BTreeSet};

use garboard_sdk::kubectl::{Identity, Manifests};

use super::{apply, kustomize, objects};
use crate::prelude::*;

type Lookahead = Box<dyn Fn() -> Result<Vec<Manifests>>>;

thread_local! {
    static LATER: RefCell<Option<Lookahead>> = const { RefCell::new(None) };
}

/// Runs `work`, which prunes nothing that the manifests of `later` hold. That is asked only if an object has left.
pub fn sparing<T>(later: impl Fn() -> Result<Vec<Manifests>> + 'static, work: impl FnOnce() -> T) -> T {
    let outer = LATER.replace(Some(Box::new(later)));
    let result = work();
    LATER.set(outer);
    result
}

/// What a bundled operation would apply. `None` for one that applies no manifests, and for arguments that are yet
/// to be rendered.
pub fn manifests_of(operation: &str, arguments: &Json) -> Option<Result<Manifests>> {
    Some(match operation {
        "apply" => apply::manifests(&apply::Apply::deserialize(arguments).ok()?),
        "objects" => Ok(objects::manifests(&objects::Objects::deserialize(arguments).ok()?)),
        "kustomize" => kustomize::manifests(&kustomize::Kustomize::deserialize(arguments).ok()?),
        _ => return None,
    })
}

/// Leaves out what later steps apply, and the namespaces that those are in.
pub(super) fn without_theirs(mut left: Vec<Identity>) -> Result<Vec<Identity>> {
    if left.is_empty() {
        return Ok(left);
    }
    let mut theirs = BTreeSet::new();
    for manifests in LATER.with_borrow(|later| later.as_ref().map_or(Ok(Vec::new()), |later| later()))? {
        for one in manifests.identities()? {
            theirs.extend(one.namespace.iter().map(|namespace| format!("/Namespace {namespace}")));
            theirs.insert(key(&one));
        }
    }
    left.retain(|one| !theirs.contains(&key(one)));
    Ok(left)
}

/// The same in every version of the API.
fn key(one: &Identity) -> String {
    format!("{}/{one}", one.api_version.split_once('/').map_or("", |(group, _)| group))
}
