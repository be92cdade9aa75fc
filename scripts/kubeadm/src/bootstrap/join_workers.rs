//! Joining a worker, or seeing that it has joined.

use garboard_cluster::prelude::*;

use super::{
    connect,
    join::{self, Join},
    kubelet,
    traces::{KUBELET_CONF, KUBELET_CONFIG, Traces},
};
use crate::Settings;

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    join::announce(node, "worker", settings)?;
    let cluster = connect::cluster(settings)?;
    let mut traces = Traces::of(node)?;
    join::refuse_stranger(node, &traces, &cluster)?;
    ensure!(
        !traces.is_control_plane(),
        "{} runs a control plane, but the inventory has it as a worker; put it in the group `control-plane`",
        node.name
    );
    if !traces.has(KUBELET_CONF) {
        join::is_resumed(node, &traces, settings)?;
        let own = address::own(node, settings.vip())?;
        if !(Join { node, own: &own, traces: &traces, cluster: &cluster, settings }).run()? {
            return Ok(());
        }
        traces = join::confirm(node)?;
    }
    ensure!(
        traces.has(KUBELET_CONFIG),
        "{} is half joined: it has no {KUBELET_CONFIG}. {}",
        node.name,
        join::rejoin_hint(node)
    );
    kubelet::wait(node, &traces, settings)
        .map_err(|error| kubelet::explain(node, &join::rejoin_hint(node), error))
}
