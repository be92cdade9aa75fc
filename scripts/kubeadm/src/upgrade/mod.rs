//! The stages by which `apply` brings a live cluster to a higher `version`.

pub mod check;
pub mod control_plane;
pub mod node;
mod program;

use garboard_sdk::prelude::*;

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
