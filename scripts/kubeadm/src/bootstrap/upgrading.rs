//! How a node shows an upgrade that was cut off.

use garboard_cluster::prelude::*;

/// Each is owed on a control plane from the start of that kubeadm command until its success.
pub const APPLY: &str = "upgrade-apply";
pub const NODE: &str = "upgrade-node";

pub fn is_unfinished(node: &Node) -> Result<bool> {
    Ok(node.is_owed(APPLY)? || node.is_owed(NODE)?)
}
