//! The stages that act on Node objects.

use garboard_cluster::ready::{self, Until};
use garboard_sdk::{drain, prelude::*};

use crate::{Settings, api, survey::Survey};

pub const PURPOSE: &str = "shutdown";

/// An annotation, set once every node is drained.
const DRAINED: &str = "garboard/drained-v1";

pub fn is_drained(object: &Json) -> bool {
    object["spec"]["unschedulable"] == true && object["metadata"]["annotations"].get(DRAINED).is_some()
}

/// A node that has gone needs nothing.
pub fn note_drained(node: &Node, is_so: bool) -> Result<()> {
    let patch_for = |object: &Json| {
        let differs = object["metadata"]["annotations"].get(DRAINED).is_some() != is_so;
        differs.then(|| json!({ "metadata": { "annotations": { DRAINED: is_so.then_some("true") } } }))
    };
    unless_missing(kubectl::node(node).edit(patch_for)).map(drop)
}

fn has_our_mark(object: &Json) -> bool {
    object["metadata"]["annotations"].get(drain::mark(PURPOSE)).is_some()
}

pub fn takes_pods(object: &Json) -> bool {
    object["spec"]["unschedulable"] != true
        && json::items(&object["spec"]["taints"]).iter().all(|taint| taint["effect"] == "PreferNoSchedule")
        && json::condition(object, "Ready")["status"] == "True"
}

pub fn cordon(node: &Node, settings: &Settings) -> Result<()> {
    if !Survey::get(settings)?.to_drain.contains(&node.name) {
        return Ok(());
    }
    note_drained(node, false)?;
    drain::node(node.kubernetes_name(), PURPOSE).cordon()
}

pub fn wait_until_ready(node: &Node, settings: &Settings) -> Result<()> {
    let (found, before) =
        api::patiently("the API", settings, || Ok((kubectl::node(node).get()?, ready::heartbeat(node)?)))?;
    let Some(found) = found else { return Ok(()) };
    let stale = before.filter(|_| has_our_mark(&found) && !run::is_plan());
    ready::wait(node, stale.map_or(Until::Ready, Until::ReadySince), settings.timeout, secs(3).into())
}

pub fn uncordon(node: &Node, settings: &Settings) -> Result<()> {
    api::patiently("the API", settings, || {
        note_drained(node, false)?;
        unless_missing(drain::node(node.kubernetes_name(), PURPOSE).uncordon()).map(drop)
    })
}
