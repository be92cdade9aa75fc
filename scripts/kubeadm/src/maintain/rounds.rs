//! kubeadm's part in taking a node out of service and putting it back.

use garboard_cluster::{
    prelude::*,
    rollout::{self, round},
    verify,
};

use crate::{
    Settings,
    bootstrap::{connect, kubelet, stacked_etcd, traces::Traces},
    settings::UNIT,
};

pub fn drain(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = connect::cluster(settings)?;
    if node.is_control_plane() {
        stacked_etcd::refuse_outage(node, &cluster, settings)?;
    }
    rollout::drain(node, &settings.drain, settings.patience().wait)
}

pub fn restart(node: &Node, settings: &Settings) -> Result<()> {
    let label = "restart containerd, the kubelet and the control plane";
    let command = static_pod::change(node, label, sh!("restart.sh"), settings.socket());
    round::restart(node, UNIT, command, settings.ready_timeout)
}

pub fn uncordon(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = connect::cluster(settings)?;
    if node.is_control_plane() {
        stacked_etcd::wait_for_control_plane(node, &Traces::of(node)?, &cluster, settings)
            .map_err(|error| kubelet::explain(node, "It stays cordoned", error))?;
    }
    verify::ready(node, UNIT, settings.cni.as_ref(), settings.ready_timeout)?;
    rollout::of(node, &settings.drain).uncordon().map(drop)
}
