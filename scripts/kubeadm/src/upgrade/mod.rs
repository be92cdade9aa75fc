//! The stages by which `apply` brings a live cluster to a higher `version`.

pub mod check;
pub mod control_plane;
pub mod node;
mod program;

use garboard_sdk::prelude::*;

use crate::{
    bootstrap::settings::Component,
    node_object::{NodeObject, items, text},
    version::Version,
};

/// A key of this run: the control planes that kubeadm has yet to upgrade, in order.
pub const CONTROL_PLANES: &str = "upgrade/control-planes";
/// Of its cordons.
pub const PURPOSE: &str = "upgrade";

/// Each is owed on a control plane from the start of that kubeadm command until its success.
pub const APPLY: &str = "upgrade-apply";
pub const NODE: &str = "upgrade-node";

pub fn is_unfinished(node: &Node) -> Result<bool> {
    Ok(node.is_owed(APPLY)? || node.is_owed(NODE)?)
}

fn control_planes() -> Result<Vec<String>> {
    Ok(state::this_run().get_json(CONTROL_PLANES)?.unwrap_or_default())
}

/// Each by its Node, whether or not the inventory has that. A deleted Node's pods linger for a minute.
fn api_servers() -> Result<Vec<(String, Version)>> {
    let label = format!("component={},tier=control-plane", Component::KubeApiserver.name());
    let pods = kubectl::objects("v1", "Pod").namespace("kube-system").labels(label).items()?;
    let of = |pod: &Json| {
        let image = text(&items(&pod["spec"]["containers"]).first()?["image"]);
        Some((text(&pod["spec"]["nodeName"]).into(), Version::of_image(image)?))
    };
    let nodes = NodeObject::all()?;
    let has_node = |(name, _): &(String, Version)| nodes.iter().any(|node| node.metadata.name == *name);
    Ok(pods.iter().filter_map(of).filter(has_node).collect())
}
