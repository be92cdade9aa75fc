//! The calls on manifests besides a plain apply: their identities, an apply as a set, and a preview.

use garboard_effect::{Code, Manifests, ManifestsOp, Result, Value};
use serde_json::Value as Json;

use super::{kubectl, manifest_files};
use crate::instance::Guest;

pub async fn run(guest: &Guest, manifests: Manifests, op: ManifestsOp) -> Result<Json> {
    match op {
        ManifestsOp::Identities => {
            kubectl::preview::identities(guest, &in_the_clear(guest, manifests).await?).await
        }
        ManifestsOp::ApplyAs { set } => {
            kubectl::apply_as(guest, &in_the_clear(guest, manifests).await?, &set).await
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
            kubectl::preview::show(guest, &before, &after).await.map(|()| Json::Null)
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
