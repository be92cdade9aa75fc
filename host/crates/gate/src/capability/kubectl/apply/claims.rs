//! Which stages and files of a run have applied each object.
//!
//! Under one field manager, the second to apply an object would remove the fields of the first. So each
//! gets its own, and only an apply from the same place replaces an earlier one.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use garboard_effect::{Gate, Result};
use garboard_state::format::{Document, decode, encode};
use garboard_state::{HOST, Stored};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::bundle::Manifest;
use crate::instance::Guest;

const KEY: &str = "shared-objects";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Source {
    stage: String,
    file: Option<String>,
}

/// The sources of each object that has several, in the order of their field managers. It is kept in the
/// state for runs that leave stages out, and so can't count them.
#[derive(Default, Serialize, Deserialize)]
struct Shared {
    objects: BTreeMap<String, Vec<Source>>,
}

impl Document for Shared {
    const FORMAT: u32 = 1;
}

#[derive(Clone, Default)]
pub struct Claim {
    /// Of the field manager, from 1.
    pub number: usize,
    /// What that manager applied before in this run.
    pub replaces: Option<Arc<str>>,
}

/// A source, and its latest manifest in this run.
type Slot = (Source, Option<Arc<str>>);

/// By workflow and object.
#[derive(Default)]
pub struct Claims(Mutex<HashMap<String, Vec<Slot>>>);

/// Gives each manifest its claim.
pub async fn claim(guest: &Guest, manifests: &mut [Manifest]) -> Result<()> {
    let gate = &guest.gate;
    if gate.is_plan() && guest.has_every_stage {
        gate.kube.claims.claim(guest, manifests, &mut Shared::default());
        return Ok(());
    }
    let mut values = gate.values().await?;
    let stored = values.get(HOST, KEY).map(|stored| decode(stored.bytes())).transpose();
    let (location, hint) = ("the stored list of shared objects", "delete `shared-objects` from values.json");
    let mut shared: Shared = stored.map_err(|unreadable| unreadable.at(location, hint))?.unwrap_or_default();
    gate.kube.claims.claim(guest, manifests, &mut shared);
    if shared.objects.is_empty() {
        return Ok(());
    }
    gate.store(&mut values, HOST, KEY, Some(Stored::Plain(encode(&shared)?))).await
}

impl Claims {
    fn claim(&self, guest: &Guest, manifests: &mut [Manifest], shared: &mut Shared) {
        let mut all = self.0.lock();
        for manifest in manifests {
            let source =
                Source { stage: guest.task.stage.clone(), file: manifest.file.as_deref().map(String::from) };
            // A name from a secret's text stays out of the state.
            let key = crate::sha256(format!("{} {}", guest.workflow.id, manifest.identity()).as_bytes());
            let slots = all.entry(key.clone()).or_insert_with(|| {
                let earlier = shared.objects.get(&key).filter(|_| !guest.has_every_stage);
                earlier.into_iter().flatten().map(|source| (source.clone(), None)).collect()
            });
            let is_renamed = |(its, manifest): &Slot| manifest.is_none() && its.stage == source.stage;
            let known = slots
                .iter()
                .position(|(its, _)| *its == source)
                .or_else(|| slots.iter().position(is_renamed));
            let index = known.unwrap_or(slots.len());
            slots.extend(known.is_none().then(|| (source.clone(), None)));
            manifest.claim =
                Claim { number: index + 1, replaces: slots[index].1.replace(manifest.text.clone()) };

            if slots.len() > 1 || shared.objects.contains_key(&key) {
                // Later stages of this run may still come.
                let sources = shared.objects.entry(key).or_default();
                let later = sources.split_off(slots.len().min(sources.len()));
                *sources = slots.iter().map(|(source, _)| source.clone()).chain(later).collect();
            }
        }
    }
}
