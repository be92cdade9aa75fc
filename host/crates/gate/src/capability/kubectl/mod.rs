//! The Kubernetes API, on top of plain requests, so that a recording can stand in for the server.

mod allocated;
mod api;
mod apply;
mod conceal;
mod discovery;
mod locate;
mod ownership;
mod preview;
pub mod publish;
pub mod read;
mod rebase;
mod revision;
pub mod wait;
mod warnings;
pub mod write;

use garboard_effect::{Code, KubeChange, Manifests, ManifestsOp, Result, Value};
use serde_json::Value as Json;

pub use self::api::not_yet;
use super::manifest_files;
use crate::instance::Guest;

pub async fn change(guest: &Guest, change: KubeChange) -> Result<bool> {
    match change {
        KubeChange::Apply(manifests) => apply::apply(guest, &manifests).await,
        KubeChange::Patch { objects, style, patch } => write::patch(guest, &objects, &style, patch).await,
        KubeChange::Delete(objects) => write::delete(guest, &objects).await,
        KubeChange::Evict { namespace, pod } => write::evict(guest, &namespace, &pod).await,
    }
}

pub async fn with_manifests(guest: &Guest, manifests: Manifests, op: ManifestsOp) -> Result<Json> {
    match op {
        ManifestsOp::Identities => preview::identities(guest, &in_the_clear(guest, manifests).await?).await,
        ManifestsOp::ApplyAs { set } => {
            apply::apply_as(guest, &in_the_clear(guest, manifests).await?, &set).await
        }
        // Recordings and scenarios hold no rendered objects.
        ManifestsOp::Preview { .. }
            if !guest.run.is_plan()
                || guest.run.vault().has_stand_ins()
                || guest.run.world.is_simulated() =>
        {
            Ok(Json::Null)
        }
        ManifestsOp::Preview { before } => {
            let (before, after) = (in_the_clear(guest, before).await?, in_the_clear(guest, manifests).await?);
            preview::show(guest, &before, &after).await.map(|()| Json::Null)
        }
    }
}

/// Reads the files. The objects' names will reach the guest or the state, so they can't be a secret's.
async fn in_the_clear(guest: &Guest, mut manifests: Manifests) -> Result<Manifests> {
    if manifests.files.iter().any(|file| matches!(file.text, Value::Secret(_))) {
        return Err(
            Code::Invalid.with("manifests that are a secret's text can only be applied, and as no set")
        );
    }
    manifest_files::read(guest, &mut manifests).await?;
    Ok(manifests)
}
