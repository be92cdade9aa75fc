//! Asking the server which kinds it has.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use garboard_effect::{Code, Error, Objects, Result};
use tokio::time::Instant;

use super::api::{self, segment};
use crate::cluster_cache::Resource;
use crate::instance::Guest;

/// How long to look for the kind of a definition that this run has just applied.
const NEW_KIND_TIMEOUT: Duration = Duration::from_secs(30);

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
            guest.run.kube.discovery.served.lock().insert((api_version.into(), kind.into()), resource);
        }
    }
    Ok(())
}

/// Asks about all kinds that aren't known yet, side by side. Gives the failures, by API version.
pub async fn ask_about<'a>(guest: &Guest, all: impl Iterator<Item = &'a Objects>) -> HashMap<String, Error> {
    let unknown = all.filter(|objects| guest.run.kube.discovery.served(objects).is_none());
    let unknown = unknown.inspect(|objects| guest.run.world.note_kind(&objects.api_version, &objects.kind));
    let versions: BTreeSet<_> = unknown.map(|objects| objects.api_version.clone()).collect();
    let asks = versions.into_iter().map(|version| async move {
        let failure = ask(guest, &version).await.err()?;
        Some((version, failure))
    });
    futures::future::join_all(asks).await.into_iter().flatten().collect()
}

/// The resource, and whether the server has it.
pub async fn discover(guest: &Guest, objects: &Objects) -> Result<(Resource, bool)> {
    let (discovery, started) = (&guest.run.kube.discovery, Instant::now());
    let defined = discovery.defined(objects);
    let is_coming = defined.is_some() && guest.run.plan.is_none() && discovery.served(objects).is_none();
    let _turn = if is_coming { Some(discovery.waiting.lock().await) } else { None };
    loop {
        if discovery.served(objects).is_none() {
            guest.run.world.note_kind(&objects.api_version, &objects.kind);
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
