//! The Kubernetes API, on top of plain requests, so that a recording can stand in for the server.

mod allocated;
mod api;
mod apply;
mod conceal;
mod discovery;
mod locate;
mod ownership;
pub mod preview;
pub mod publish;
pub mod read;
mod rebase;
mod revision;
pub mod wait;
mod warnings;
pub mod write;

use garboard_effect::{KubeChange, Result};

pub use self::api::not_yet;
pub use self::apply::apply_as;
use crate::instance::Guest;

pub async fn change(guest: &Guest, change: KubeChange) -> Result<bool> {
    match change {
        KubeChange::Apply(manifests) => apply::apply(guest, &manifests).await,
        KubeChange::Patch { objects, style, patch } => write::patch(guest, &objects, &style, patch).await,
        KubeChange::Delete(objects) => write::delete(guest, &objects).await,
        KubeChange::Evict { namespace, pod } => write::evict(guest, &namespace, &pod).await,
    }
}
