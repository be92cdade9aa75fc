//! The stages by which `apply` brings a live cluster to a higher `version`.

pub mod check;
mod command;
pub mod control_plane;
pub mod etcd;
pub mod node;

use garboard_cluster::prelude::*;

/// A key of this run: the control planes that kubeadm has yet to upgrade, in order.
pub const CONTROL_PLANES: &str = "upgrade/control-planes";

pub fn control_planes() -> Result<Vec<String>> {
    Ok(state::this_run().get_json(CONTROL_PLANES)?.unwrap_or_default())
}
