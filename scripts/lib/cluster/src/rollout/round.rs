//! The actions `restart`, `reboot` and `stop`. `unit` is always the one that runs the kubelet.
//!
//! A round's keys in the state say what each node's boot id, or its unit's invocation id, was before its turn. So a run that was cut
//! off leaves alone the nodes that are seen to have a new one.

use std::time::{Duration, UNIX_EPOCH};

use garboard_operations::system::{
    reboot::{boot_id, wait_for_boot},
    service::{Service, State, Unit},
};
use garboard_sdk::{drain, operations::Call, systemd::systemctl};

use super::Drain;
use crate::{prelude::*, rollout};

/// After this long, a cut-off round is begun afresh.
const LONGEST_ROUND: Duration = mins(24 * 60);

/// With no node, the key of the round's start. Each choice of nodes has a round of its own.
fn key(node: &str) -> String {
    let chosen = run::chosen().map(|names| documents::digest(names.join(",")));
    format!("round-v1/{}/{}/{node}", run::action(), chosen.as_deref().unwrap_or("all"))
}

/// What changes when the node has had its turn.
fn run_id(node: &Node, unit: &str) -> Result<String> {
    if run::action() == "reboot" {
        return boot_id(node);
    }
    node.observe(["systemctl", "show", "--property=InvocationID", unit]).sudo().timeout(mins(1)).text()
}

fn has_had_turn(node: &Node, unit: &str) -> Result<bool> {
    state::durable().get_text(&key(&node.name))?.map_or(Ok(false), |before| Ok(before != run_id(node, unit)?))
}

pub fn pick(unit: &str, own: &Drain) -> Result<()> {
    let (store, now) = (state::durable(), UNIX_EPOCH.elapsed()?.as_secs());
    if store.get_json::<u64>(&key(""))?.is_none_or(|start| now.abs_diff(start) > LONGEST_ROUND.as_secs()) {
        forget()?;
    }
    let objects = NodeObject::all()?;
    let (mut nodes, mut problems) = (Vec::new(), Vec::new());
    for node in roles::chosen()? {
        let Some(object) = objects.iter().find(|object| object.is(&node)) else {
            problems.push(format!("{} has not joined; apply, or leave it out by `--nodes`", node.name));
            continue;
        };
        if object.has_annotation(&drain::mark(&rollout::purpose())) {
            nodes.insert(0, node);
        } else if has_had_turn(&node, unit)? {
            report::note(format!("{} had its turn in a run that was cut off", node.name));
        } else {
            problems.extend(rollout::obstacles(&node, own)?);
            nodes.push(node);
        }
    }
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    store.get_or_make(&key(""), || Ok(now.to_string()))?;
    state::this_run().set_json(rollout::NODES, &roles::names(&nodes))
}

pub fn forget() -> Result<()> {
    // The start's key sorts first and goes first, which makes the others stale.
    state::durable().keys(&key(""))?.iter().try_for_each(|key| state::durable().delete(key))
}

/// The node's id from before its turn, and whether it still has that.
fn id_before(node: &Node, unit: &str) -> Result<(String, bool)> {
    let now = run_id(node, unit)?;
    let before = state::durable().get_or_make(&key(&node.name), || Ok(&now))?.into_text()?;
    let is_same = before == now;
    Ok((before, is_same))
}

pub fn restart(node: &Node, unit: &str, command: Command, timeout: TimeSpan) -> Result<()> {
    if !id_before(node, unit)?.1 {
        return Ok(());
    }
    let heartbeat = || {
        NodeObject::once_registered(node, timeout).map(|it| it.ready_condition()["lastHeartbeatTime"].clone())
    };
    let earlier = heartbeat()?;
    let explain = |error| health::explain(node, unit, "It stays cordoned", error);

    if command.run().map_err(explain)?.is_withheld() {
        return Ok(());
    }
    // Until then, the Node is Ready only by the old kubelet's word.
    let wait = Wait::new(format!("the kubelet of {} to report", node.name), timeout);
    wait.every(secs(2)).until(|| Ok(heartbeat()? != earlier)).map_err(explain)
}

pub fn reboot(node: &Node, unit: &str, timeout: TimeSpan) -> Result<()> {
    let (before, is_same) = id_before(node, unit)?;
    if is_same && systemctl(node, ["reboot"]).ends_connection().run()?.is_withheld() {
        return Ok(());
    }
    let now = wait_for_boot(node, &before, timeout)?;
    let wait = Wait::new(format!("{} to report after its boot", node.name), timeout).every(secs(3));
    let reported = wait.through_errors().until(|| {
        let object = kubectl::node(node).get_as::<NodeObject>()?.unwrap_or_default();
        Ok(object.status.node_info["bootID"] == now)
    });
    reported.map_err(|error| health::explain(node, unit, "It stays cordoned", error))
}

pub fn stop(node: &Node, unit: &str) -> Result<()> {
    let call = Call::on(node).sudo();
    let found = Unit::look(&call, unit)?;
    if found.is_enabled() || !found.is_stopped() {
        ensure!(
            node.observe(["test", "-w", "/etc/systemd/system"]).sudo().succeeds()?,
            "/etc/systemd/system is read-only on {}, as on NixOS, so {unit} would start again at the next boot. \
             Disable it in the system's own configuration",
            node.name
        );
        let off = Service {
            name: unit.into(),
            state: Some(State::Stopped),
            enabled: Some(false),
            ..Service::default()
        };
        found.converge(&call, &off)?;
    }
    Ok(())
}
