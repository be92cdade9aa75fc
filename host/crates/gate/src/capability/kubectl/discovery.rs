//! The kinds that the server has, and those that this run defines.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use garboard_effect::{Code, Error, Objects, Result};
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::api::{self, segment};
use crate::instance::Guest;

/// How long to look for the kind of a definition that this run has just applied.
const NEW_KIND_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a server may still judge objects by a definition's earlier schema.
const SETTLING: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Resource {
    pub plural: String,
    pub namespaced: bool,
}

/// By API version and kind.
pub type Kinds = HashMap<(String, String), Resource>;

#[derive(Default)]
pub struct Discovery {
    served: Mutex<Kinds>,
    /// What the definitions that this run has applied, or planned, will serve.
    defined: Mutex<Kinds>,
    /// When this run changed a kind's definition.
    changed: Mutex<HashMap<(String, String), Instant>>,
    /// Many objects may wait for one new kind. They take turns to ask for it.
    waiting: tokio::sync::Mutex<()>,
}

pub fn key(objects: &Objects) -> (String, String) {
    (objects.api_version.clone(), objects.kind.clone())
}

impl Discovery {
    pub fn forget(&self) {
        self.served.lock().clear();
    }

    pub fn served(&self, objects: &Objects) -> Option<Resource> {
        self.served.lock().get(&key(objects)).cloned()
    }

    pub fn defined(&self, objects: &Objects) -> Option<Resource> {
        self.defined.lock().get(&key(objects)).cloned()
    }

    pub fn note_definition(&self, object: &Json, has_changed: bool) {
        for (key, resource) in defined_by(object) {
            self.changed.lock().extend(has_changed.then(|| (key.clone(), Instant::now())));
            self.defined.lock().insert(key, resource);
        }
    }

    pub fn is_settling(&self, objects: &Objects) -> bool {
        self.changed.lock().get(&key(objects)).is_some_and(|at| at.elapsed() < SETTLING)
    }
}

/// Empty unless the object is a CustomResourceDefinition.
pub fn defined_by(object: &Json) -> Kinds {
    let (spec, text) = (&object["spec"], |json: &Json| json.as_str().unwrap_or_default().to_owned());
    let versions = spec["versions"].as_array().filter(|_| object["kind"] == "CustomResourceDefinition");
    let kind = |version: &Json| {
        let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
        let (plural, namespaced) = (text(&spec["names"]["plural"]), spec["scope"] == "Namespaced");
        ((api_version, text(&spec["names"]["kind"])), Resource { plural, namespaced })
    };
    versions.into_iter().flatten().filter(|version| version["served"] == true).map(kind).collect()
}

pub fn root(api_version: &str) -> Result<String> {
    Ok(match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
        None => format!("/api/{}", segment(api_version)?),
    })
}

async fn ask(guest: &Guest, api_version: &str) -> Result<()> {
    let listed = api::get(guest, root(api_version)?).await?.unwrap_or_default();
    for entry in listed["resources"].as_array().into_iter().flatten() {
        let plural = entry["name"].as_str().filter(|name| !name.contains('/'));
        if let Some((plural, kind)) = plural.zip(entry["kind"].as_str()) {
            let resource = Resource { plural: plural.to_owned(), namespaced: entry["namespaced"] == true };
            guest.gate.kube.discovery.served.lock().insert((api_version.into(), kind.into()), resource);
        }
    }
    Ok(())
}

/// Asks about all kinds that aren't known yet, side by side. Gives the failures, by API version.
pub async fn ask_about<'a>(guest: &Guest, all: impl Iterator<Item = &'a Objects>) -> HashMap<String, Error> {
    let unknown = all.filter(|objects| guest.gate.kube.discovery.served(objects).is_none());
    let versions: BTreeSet<_> = unknown.map(|objects| objects.api_version.clone()).collect();
    let asks = versions.into_iter().map(|version| async move {
        let failure = ask(guest, &version).await.err()?;
        Some((version, failure))
    });
    futures::future::join_all(asks).await.into_iter().flatten().collect()
}

/// The resource, and whether the server has it.
pub async fn discover(guest: &Guest, objects: &Objects) -> Result<(Resource, bool)> {
    let (discovery, started) = (&guest.gate.kube.discovery, Instant::now());
    let defined = discovery.defined(objects);
    let is_coming = defined.is_some() && guest.gate.plan.is_none() && discovery.served(objects).is_none();
    let _turn = if is_coming { Some(discovery.waiting.lock().await) } else { None };
    loop {
        if discovery.served(objects).is_none() {
            ask(guest, &objects.api_version).await?;
        }
        match (discovery.served(objects), &defined) {
            (Some(resource), _) => return Ok((resource, true)),
            (None, Some(resource)) if !is_coming => return Ok((resource.clone(), false)),
            (None, Some(_)) if started.elapsed() < NEW_KIND_TIMEOUT => {
                let pause =
                    (started.elapsed() / 2).clamp(Duration::from_millis(10), Duration::from_millis(500));
                tokio::time::sleep(pause).await;
            }
            (None, _) => return Err(no_such_kind(objects)),
        }
    }
}

pub fn no_such_kind(Objects { api_version, kind, .. }: &Objects) -> Error {
    Code::NotFound.with(format!(
        "the cluster has no kind {kind} in {api_version}; check the spelling, or apply its definition first"
    ))
}
