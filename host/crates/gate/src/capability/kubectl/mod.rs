//! The Kubernetes API, on top of plain requests, so that a recording can stand in for the server.

mod allocated;
mod api;
mod apply;
mod conceal;
mod discovery;
mod locate;
mod ownership;
pub mod publish;
pub mod read;
mod rebase;
mod revision;
pub mod wait;
mod warnings;
pub mod write;

use garboard_effect::{ANY, Code, Error, KubeChange, Permission, Result};

use crate::instance::Guest;

/// What a run keeps about its cluster.
#[derive(Default)]
pub struct Session {
    discovery: discovery::Discovery,
    claims: apply::Claims,
    warnings: warnings::Warnings,
    /// Set once the connection that an earlier run published has been looked for.
    restored: tokio::sync::OnceCell<()>,
}

pub async fn change(guest: &Guest, change: KubeChange) -> Result<bool> {
    match change {
        KubeChange::Apply(manifests) => apply::apply(guest, &manifests).await,
        KubeChange::Patch { objects, style, patch } => write::patch(guest, &objects, &style, patch).await,
        KubeChange::Delete(objects) => write::delete(guest, &objects).await,
        KubeChange::Evict { namespace, pod } => write::evict(guest, &namespace, &pod).await,
    }
}

pub fn check_namespace(guest: &Guest, namespace: &str) -> Result<()> {
    guest.workflow.grants.check_named(
        Permission::Kubectl,
        &format!("use the namespace {namespace}"),
        namespace,
    )
}

/// For what no list of namespaces and kinds could bound.
pub fn check_whole_cluster(guest: &Guest, attempt: &str) -> Result<()> {
    [Permission::Kubectl, Permission::ClusterKinds]
        .into_iter()
        .try_for_each(|key| guest.workflow.grants.check_named(key, attempt, ANY))
}

/// In a plan, a server that isn't there may be one that a withheld change would start.
pub fn not_yet(guest: &Guest, error: Error) -> Error {
    if error.code == Code::Unreachable && guest.has_withheld() {
        Error { code: Code::Withheld, ..error }
    } else {
        error
    }
}
