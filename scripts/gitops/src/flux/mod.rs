//! Flux: its files in Git, its objects in the cluster, and the stage that brings the two together.

pub mod cluster;
mod credentials;
pub mod delivery;
pub mod files;
pub mod flags;
mod install;
mod stored_versions;

use garboard_sdk::prelude::*;

use self::{cluster::Sync, install::Install};
use crate::{sealed, settings::Settings};

/// Flux refuses a whole revision if one of its Secrets has no namespace yet, and so would never reach the
/// Kustomization or chart that makes it.
fn make_namespaces(settings: &Settings) -> Result<()> {
    for name in sealed::namespaces_in_root(settings)?.into_iter().chain([&settings.flux.namespace]) {
        if kubectl::objects("v1", "Namespace").name(name).get()?.is_none() {
            kubectl::apply(
                &json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } }),
            )?;
        }
    }
    Ok(())
}

/// The patch in Git can't do this for a running Flux, which refuses every revision with an encrypted Secret
/// until it decrypts.
fn start_decrypting(settings: &Settings) -> Result<()> {
    let decryption = json!({ "provider": "sops", "secretRef": { "name": settings.flux.age_secret } });
    cluster::root(&settings.flux).merge_patch(&json!({ "spec": { "decryption": decryption } })).map(drop)
}

pub fn run(settings: &Settings) -> Result<()> {
    let live = Sync::in_cluster(&settings.flux)?;
    live.check(settings)?;
    let install = Install::decide(settings, &live)?;

    make_namespaces(settings)?;
    credentials::write_age_key(settings)?;
    credentials::write_pull_secret(&settings.flux)?;
    let mut has_new_login = false;
    for source in live.source.iter().chain(&install.source_in_git) {
        has_new_login |= credentials::write_git_login(settings, source)?;
    }
    if live.root.is_some() {
        start_decrypting(settings)?;
    }
    install.carry_out(settings)?;
    delivery::wait_for_root(settings, has_new_login)?;
    cluster::note_running()?;
    cluster::wait_for_controllers(&settings.flux)
}
