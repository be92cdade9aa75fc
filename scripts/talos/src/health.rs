//! Changing a live node so that a bad change goes no further than that node.

use std::collections::BTreeMap;

use garboard_cluster::version::Version;
use garboard_sdk::{json::text, prelude::*};

use crate::{
    Settings, configure, drain, etcd,
    talosctl::{self, Found},
};

/// What is wrong with a node: the name of each check that fails, and why.
type Faults = BTreeMap<String, String>;

const SILENT: &str = "no answer";
const BLANK: &str = "no config";
const API_SERVER: &str = "kube-apiserver";

const LOOK_EVERY_SECONDS: u64 = 5;

pub fn is_healthy(settings: &Settings, node: &Node) -> Result<bool> {
    Ok(faults(settings, node, None)?.is_empty())
}

/// Takes the node's place within the disruption limits, and notes that it is being changed. The control planes
/// in `unmade` have no VM yet.
pub fn before_change(settings: &Settings, node: &Node, unmade: &[String]) -> Result<()> {
    care::disrupt(node)?;
    let own = faults(settings, node, None)?;
    // The host's limit can't count a control plane that is down for a reason of its own.
    let mut others = inventory::control_planes()?;
    others
        .retain(|other| node.is_control_plane() && other.name != node.name && !unmade.contains(&other.name));
    for other in others.iter().filter(|_| !own.contains_key(BLANK)) {
        let what = format!("{} to be up before {} is changed", other.name, node.name);
        let waited = talosctl::patiently(settings, what).until(|| {
            let mut theirs = faults(settings, other, None)?;
            theirs.remove(BLANK);
            let new = beyond(&theirs, &own);
            Ok(Look::when(new.is_empty(), new))
        });
        waited.map_err(|error| {
            advise(
                error,
                &format!("If the change is what {0} needs, run with `--nodes {0}` first", other.name),
            )
        })?;
    }
    // The note of a change that broke the node stays, since it says how the node was before.
    if state::durable().get(&key(&run::stage(), node))?.is_none() {
        state::durable().set_json(&key(&run::stage(), node), &Vec::from_iter(own.keys()))?;
    }
    Ok(())
}

/// If the node has a change noted, from this run or an earlier one, waits until it has stayed as healthy as it
/// was for `settle`. Talos goes on reporting the old pods as ready for a while, so one look proves nothing.
/// A node that was drained then takes pods again.
pub fn after_change(settings: &Settings, node: &Node, api_version: Option<Version>) -> Result<()> {
    let key = key(&run::stage(), node);
    let Some(before) = state::durable().get_json::<Vec<String>>(&key)? else {
        return drain::undo(settings, node);
    };
    care::disrupt(node)?;
    let mut before: Faults = before.into_iter().map(|name| (name, String::new())).collect();
    if before.contains_key(SILENT) {
        before.insert(BLANK.into(), String::new());
    }
    let (needed, mut good_looks) = (settings.settle.0.as_secs().div_ceil(LOOK_EVERY_SECONDS), 0);
    let wait = Wait::new(format!("{} to be healthy after its change", node.name), longest_wait(settings));
    let waited = wait.every(secs(LOOK_EVERY_SECONDS)).until(|| {
        let new = beyond(&faults(settings, node, api_version)?, &before);
        good_looks = if new.is_empty() { good_looks + 1 } else { 0 };
        let seen = if new.is_empty() { "it is, but not yet for as long as `settle`".into() } else { new };
        Ok(Look::when(good_looks > needed, seen))
    });
    waited.map_err(|error| {
        advise(error, "The rollout stops here; correct or undo the change, and apply again")
    })?;
    drain::undo(settings, node)?;
    state::durable().delete(&key)
}

/// Whether that stage has changed the node, and not yet seen it healthy.
pub fn is_unsettled(stage: &str, node: &Node) -> Result<bool> {
    Ok(state::durable().get(&key(stage, node))?.is_some())
}

/// For a node that is installed anew.
pub fn forget_change(node: &Node) -> Result<()> {
    if is_unsettled(&run::stage(), node)? {
        state::durable().delete(&key(&run::stage(), node))
    } else {
        Ok(())
    }
}

pub fn longest_wait(settings: &Settings) -> std::time::Duration {
    settings.timeout.0.saturating_add(settings.settle.0.saturating_mul(2))
}

fn key(stage: &str, node: &Node) -> String {
    // Either stage may undo or finish what the other did to a config.
    let stage = if stage == configure::API_STAGE { configure::CONTROL_PLANES_STAGE } else { stage };
    format!("unsettled/{stage}/{}", node.name)
}

fn advise(mut error: Error, advice: &str) -> Error {
    if error.code == Code::Timeout {
        error.message += &format!(". {advice}");
    }
    error
}

/// The faults that are not among `accepted`, as text. Silence is never accepted.
fn beyond(faults: &Faults, accepted: &Faults) -> String {
    let new = faults.iter().filter(|(name, _)| *name == SILENT || !accepted.contains_key(*name));
    new.map(|(name, why)| format!("{name}: {why}")).collect::<Vec<_>>().join("; ")
}

fn faults(settings: &Settings, node: &Node, api_version: Option<Version>) -> Result<Faults> {
    let mut faults = match talosctl::find(settings, node)? {
        Found::Configured { unmet } => unmet,
        Found::Maintenance => return Ok([(BLANK.into(), "it is in maintenance mode".into())].into()),
        Found::NotUp(why) => return Ok([(SILENT.into(), why)].into()),
        Found::Locked => return Err(talosctl::locked_out(settings, node)),
    };
    if node.is_control_plane() {
        let checks = [
            ("etcd", etcd::require_healthy(settings, node)),
            (API_SERVER, api_server(settings, node, api_version)),
        ];
        for (name, result) in checks {
            match result {
                Err(error) if error.may_pass() => drop(faults.insert(name.into(), error.message)),
                other => other?,
            }
        }
    }
    Ok(faults)
}

/// Talos's own check of the static pods passes while there are none.
fn api_server(settings: &Settings, node: &Node, wanted: Option<Version>) -> Result<()> {
    let listing = talosctl::observe(settings, node, &["get", "podstatus", "--output", "json"]).text()?;
    for pod in serde_json::Deserializer::from_str(&listing).into_iter::<Json>() {
        let pod = pod?;
        let containers = json::items(&pod["spec"]["containerStatuses"]);
        let Some(server) = containers.iter().find(|container| container["name"] == API_SERVER) else {
            continue;
        };
        ensure!(server["ready"] == true, "it is not ready: {}", server["state"]);
        if let (Some(running), Some(wanted)) = (Version::of_image(text(&server["image"])), wanted) {
            ensure!(running == wanted, "it still runs {running}");
        }
        return Ok(());
    }
    bail!("its pod does not run")
}
