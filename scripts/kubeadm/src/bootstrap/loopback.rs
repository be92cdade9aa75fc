//! A control plane's own kubeconfigs, on a node that can't reach its own address.

use garboard_cluster::prelude::*;

use super::{
    connect::Cluster,
    traces::{ADMIN_CONF, CONTROLLER_MANAGER_CONF, KUBELET_CONF, SCHEDULER_CONF, SUPER_ADMIN_CONF, Traces},
};
use crate::Settings;

pub const FOLLOW_UP: &str = "loopback";

pub fn url(settings: &Settings) -> String {
    address::url("127.0.0.1", settings.kubeadm.api_port)
}

/// Whether a joining control plane's kubelet asks for its certificate at the node's own address.
pub fn join_dials_own_address(cluster: &Cluster, settings: &Settings) -> bool {
    let gate = cluster.config["featureGates"][releases::KUBELET_LOCAL_MODE].as_bool();
    releases::has_retired(settings.version, releases::KUBELET_LOCAL_MODE)
        || gate.unwrap_or(releases::of(settings.version).has_kubelet_local_mode())
}

/// The change that points them at 127.0.0.1, if any points elsewhere.
pub fn point_kubeconfigs(node: &Node, traces: &Traces, settings: &Settings) -> Option<Command> {
    let url = url(settings);
    let all = [ADMIN_CONF, SUPER_ADMIN_CONF, KUBELET_CONF, CONTROLLER_MANAGER_CONF, SCHEDULER_CONF];
    let others: Vec<_> =
        all.into_iter().filter(|path| traces.server_of(path).is_some_and(|server| server != url)).collect();
    let command = node.change_sh(sh!("loopback_point.sh")).arg(url).args(&others).sudo();
    (!others.is_empty()).then(|| command.label("point kubeconfigs at loopback"))
}

/// For a running control plane, as after a join or an upgrade.
pub fn converge(node: &Node, traces: &Traces, settings: &Settings) -> Result<()> {
    if let Some(command) = point_kubeconfigs(node, traces, settings) {
        command.owes(FOLLOW_UP).run()?;
    }
    if node.is_owed(FOLLOW_UP)? {
        care::disrupt(node)?;
        let restart = node.change_sh(sh!("loopback_restart.sh")).sudo().settles(FOLLOW_UP);
        restart.label("restart the kubeconfigs' users").run()?;
    }
    Ok(())
}
