//! The stages `suspend-flux` and `resume-flux`.

use std::time::UNIX_EPOCH;

use garboard_sdk::{json::text, kubectl::Objects, prelude::*};

use crate::{Settings, api, survey::Survey};

/// An annotation, whose value says whose the suspension is.
const MARK: &str = "garboard/suspended-v1";
const OURS: &str = "ours";
const THEIRS: &str = "theirs";

/// Flux reconciles an object whenever this changes.
const REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";

/// Kustomizations come first: one that still runs would undo the others' suspension.
const SUSPENDED: [&str; 2] =
    ["kustomizations.kustomize.toolkit.fluxcd.io", "helmreleases.helm.toolkit.fluxcd.io"];
const SOURCES: &str = "gitrepositories.source.toolkit.fluxcd.io";

/// Each object of a kind, in the version that the cluster stores. None if it lacks the kind.
fn all(definition: &str) -> Result<Vec<(Objects, Json)>> {
    let definitions = kubectl::objects("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let Some(found) = definitions.name(definition).get()? else { return Ok(Vec::new()) };
    let spec = &found["spec"];
    let stored = json::items(&spec["versions"]).iter().find(|version| version["storage"] == true);
    let version = text(&stored.with_context(|| format!("{definition} stores no version"))?["name"]);
    let kind = kubectl::objects(&format!("{}/{version}", text(&spec["group"])), text(&spec["names"]["kind"]));
    let named = |item: Json| {
        let metadata = &item["metadata"];
        (kind.clone().namespace(text(&metadata["namespace"])).name(text(&metadata["name"])), item)
    };
    Ok(kind.items()?.into_iter().map(named).collect())
}

fn mark(object: &Json) -> Option<&str> {
    object["metadata"]["annotations"][MARK].as_str()
}

fn is_suspended(object: &Json) -> bool {
    object["spec"]["suspend"] == true
}

/// An object that has been deleted meanwhile needs nothing.
fn edit(objects: &[(Objects, Json)], patch_for: impl Fn(&Json) -> Option<Json>) -> Result<()> {
    for (object, _) in objects.iter().filter(|(_, listed)| patch_for(listed).is_some()) {
        unless_missing(object.edit(&patch_for))?;
    }
    Ok(())
}

pub fn suspend(settings: &Settings) -> Result<()> {
    if !settings.flux.suspend || !Survey::get(settings)?.has_api {
        return Ok(());
    }
    let patch_for = |object: &Json| match (is_suspended(object), mark(object)) {
        (true, Some(_)) => None,
        (true, None) => Some(json!({ "metadata": { "annotations": { MARK: THEIRS } } })),
        (false, _) => {
            Some(json!({ "metadata": { "annotations": { MARK: OURS } }, "spec": { "suspend": true } }))
        }
    };
    SUSPENDED.into_iter().try_for_each(|kind| edit(&all(kind)?, patch_for))
}

pub fn resume(settings: &Settings) -> Result<()> {
    let is_due =
        |object: &Json| mark(object) == Some(OURS) || settings.flux.resume_all && is_suspended(object);
    let list =
        || SUSPENDED.into_iter().rev().map(all).collect::<Result<Vec<_>>>().map(|kinds| kinds.concat());
    let (objects, now) =
        (api::patiently("the API", settings, list)?, UNIX_EPOCH.elapsed()?.as_secs().to_string());
    // Before the marks go, so that a run that is cut off still asks.
    if objects.iter().any(|(_, object)| is_due(object)) {
        match fetch_sources(&now) {
            Err(error) if error.code != Code::Stopped => {
                report::warn(format!("Flux fetches Git in its own time: {error}"))
            }
            asked => asked?,
        }
    }
    let patch_for = |object: &Json| match mark(object) {
        _ if is_due(object) => Some(json!({
            "metadata": { "annotations": { MARK: null, REQUESTED_AT: now } }, "spec": { "suspend": null },
        })),
        Some(_) => Some(json!({ "metadata": { "annotations": { MARK: null } } })),
        None => None,
    };
    api::patiently("Flux's objects to be resumed", settings, || edit(&objects, patch_for))
}

fn fetch_sources(now: &str) -> Result<()> {
    let patch = json!({ "metadata": { "annotations": { REQUESTED_AT: now } } });
    let sources = all(SOURCES)?;
    let asked: Vec<_> =
        sources.iter().filter(|(_, it)| !is_suspended(it)).map(|(it, _)| it.merge_patch(&patch)).collect();
    asked.into_iter().try_for_each(|asked| asked.map(drop))
}
