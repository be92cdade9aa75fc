//! Taking a node's pods off it before it restarts. Neither Proxmox nor a reboot by Talos does that.

use garboard_cluster::{health::patiently, ready};
use garboard_sdk::{drain, json::text, prelude::*};

use crate::{Settings, cilium, health, kubeconfig};

/// Refuses a node whose pods couldn't be moved. It only looks.
pub fn check(settings: &Settings, node: &Node) -> Result<()> {
    name_to_drain(settings, node).map(drop)
}

pub fn run(settings: &Settings, node: &Node) -> Result<()> {
    let Some(name) = name_to_drain(settings, node)? else { return Ok(()) };
    state::durable().set(&key(node), &name)?;
    of(settings, &name).run()
}

/// Puts the node back in service, if this run or an earlier one has drained it.
pub fn undo(settings: &Settings, node: &Node) -> Result<()> {
    let Some(name) = state::durable().get_text(&key(node))? else { return Ok(()) };
    kubeconfig::connect(settings)?;
    // The cluster's address may not have moved to a control plane that is up yet.
    patiently("the API server", settings.timeout).until(|| kubectl::server_info("/readyz").map(|_| true))?;
    unless_missing(of(settings, &name).uncordon())?;
    state::durable().delete(&key(node))
}

/// `None` for a node that isn't Ready, which could end no pod, and whose restart may be what fixes it.
fn name_to_drain(settings: &Settings, node: &Node) -> Result<Option<String>> {
    if !settings.drain.enabled {
        return Ok(None);
    }
    let objects = match kubeconfig::connect(settings).and_then(|()| kubectl::objects("v1", "Node").items()) {
        Err(error) if error.may_pass() && !health::is_healthy(settings, node)? => return Ok(None),
        listed => listed.with_context(|| {
            format!("{} must be drained before it restarts, unless you set `drain.enabled: false`", node.name)
        })?,
    };
    let is_ready = |object: &&Json| ready::why_not(json::condition(object, "Ready")).is_none();
    let object = objects.iter().find(|object| cilium::is_object_of(node, object)).filter(is_ready);
    let Some(name) = object.map(|object| text(&object["metadata"]["name"])) else { return Ok(None) };
    let obstacles = of(settings, name).obstacles()?;
    ensure!(
        obstacles.is_empty(),
        "{} must be drained before it restarts, but {}. Move those pods, or set `drain.delete_local_data` or \
         `drain.delete_unmanaged`",
        node.name,
        obstacles.join("; ")
    );
    Ok(Some(name.into()))
}

fn of(settings: &Settings, name: &str) -> drain::Drain {
    drain::node(name, "talos-restart")
        .timeout(settings.drain.timeout)
        .delete_local_data(settings.drain.delete_local_data)
        .delete_unmanaged(settings.drain.delete_unmanaged)
}

fn key(node: &Node) -> String {
    format!("drained/{}", node.name)
}
