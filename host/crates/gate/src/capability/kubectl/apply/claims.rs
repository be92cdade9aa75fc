//! Which stages and files of a run have applied each object.
//!
//! Under one field manager, the second to apply an object would remove the fields of the first. So each
//! gets its own, and only an apply from the same place replaces an earlier one.

use std::collections::BTreeMap;

use garboard_effect::Result;
use garboard_state::format::{Document, decode, encode};
use garboard_state::{HOST, Stored};
use serde::{Deserialize, Serialize};

use super::bundle::{Claim, Manifest};
use crate::cluster_cache::{Applied, Source};
use crate::instance::Guest;

const KEY: &str = "shared-objects";

/// The sources of each object that has several, in the order of their field managers. It is kept in the
/// state for runs that leave stages out, and so can't count them.
#[derive(Default, Serialize, Deserialize)]
struct Shared {
    objects: BTreeMap<String, Vec<Source>>,
}

impl Document for Shared {
    const FORMAT: u32 = 1;
}

/// Gives each manifest its claim.
pub async fn claim(guest: &Guest, manifests: &mut [Manifest]) -> Result<()> {
    let run = &guest.run;
    if run.is_plan() && guest.has_every_stage {
        assign(guest, manifests, &mut Shared::default());
        return Ok(());
    }
    let mut values = run.values().await?;
    let stored = values.get(HOST, KEY).map(|stored| decode(stored.bytes())).transpose();
    let (location, hint) = ("the stored list of shared objects", "delete `shared-objects` from values.json");
    let mut shared: Shared = stored.map_err(|unreadable| unreadable.at(location, hint))?.unwrap_or_default();
    assign(guest, manifests, &mut shared);
    if shared.objects.is_empty() {
        return Ok(());
    }
    run.store(&mut values, HOST, KEY, Some(Stored::Plain(encode(&shared)?))).await
}

fn assign(guest: &Guest, manifests: &mut [Manifest], shared: &mut Shared) {
    let mut all = guest.run.kube.claims.lock();
    for manifest in manifests {
        let source =
            Source { stage: guest.task.stage.clone(), file: manifest.file.as_deref().map(String::from) };
        let key = key(&guest.workflow.id, &manifest.identity());
        let applied = all.entry(key.clone()).or_insert_with(|| {
            let earlier = shared.objects.get(&key).filter(|_| !guest.has_every_stage);
            earlier.into_iter().flatten().map(|source| (source.clone(), None)).collect()
        });
        let is_renamed = |(its, manifest): &Applied| manifest.is_none() && its.stage == source.stage;
        let known = applied
            .iter()
            .position(|(its, _)| *its == source)
            .or_else(|| applied.iter().position(is_renamed));
        let index = known.unwrap_or(applied.len());
        applied.extend(known.is_none().then(|| (source.clone(), None)));
        manifest.claim =
            Claim { number: index + 1, replaces: applied[index].1.replace(manifest.text.clone()) };

        if applied.len() > 1 || shared.objects.contains_key(&key) {
            // Later stages of this run may still come.
            let sources = shared.objects.entry(key).or_default();
            let later = sources.split_off(applied.len().min(sources.len()));
            *sources = applied.iter().map(|(source, _)| source.clone()).chain(later).collect();
        }
    }
}

/// A name from a secret's text stays out of the state.
fn key(workflow: &str, identity: &str) -> String {
    garboard_shell::sha256(format!("{workflow} {identity}").as_bytes())
}

/// Whether any workflow has applied the object so far in this run.
pub fn is_claimed(guest: &Guest, identity: &str) -> bool {
    let keys: Vec<_> = guest.run.workflows.lock().keys().map(|workflow| key(workflow, identity)).collect();
    keys.iter().any(|key| guest.run.kube.claims.lock().contains_key(key))
}
