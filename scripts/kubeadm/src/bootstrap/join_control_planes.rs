//! Joining a control plane. The stage ends once its etcd member votes and its API server answers.

use garboard_cluster::{control_plane::detour, prelude::*};

use super::{
    cluster_config,
    connect::{self, Cluster},
    discover, hand_edits,
    join::{self, FOLLOW_UP, Join},
    kubelet, loopback, named_files, node_config, records, stacked_etcd,
    traces::{ADMIN_CONF, KUBELET_CONF, Traces},
};
use crate::Settings;

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    join::announce(node, "control plane", settings)?;
    if run::is_plan() && !matches!(discover::found(settings)?, Discovery::Live(_)) {
        return Ok(());
    }
    let cluster = connect::cluster(settings)?;
    let is_unfinished = node.is_owed(FOLLOW_UP)?;
    if cluster.live.serving.contains(&node.name) && !is_unfinished && !node.is_owed(detour::FOLLOW_UP)? {
        return Ok(());
    }
    let mut traces = Traces::of(node)?;
    join::refuse_stranger(node, &traces, &cluster)?;
    if is_unfinished || !traces.is_control_plane() || !traces.has(KUBELET_CONF) {
        if !join(node, &traces, &cluster, settings)? {
            return Ok(());
        }
        traces = join::confirm(node)?;
    }
    let (ip, _) = traces.advertised()?;
    detour::close(node, &ip)?;
    let explain = |error| kubelet::explain(node, "It stays a member of the cluster", error);
    if !cluster.has_external_etcd() {
        stacked_etcd::of(&cluster)?.wait_for_voter(node, &ip, settings.patience().wait).map_err(explain)?;
    }
    health::wait_for_api(node, &traces.api_url()?, settings.patience()).map_err(explain)?;
    if settings.loopback {
        loopback::converge(node, &traces, settings)?;
    }
    node_config::converge_vip(node, &traces, ADMIN_CONF, settings)?;
    kubelet::wait(node, &traces, settings).map_err(explain)
}

fn join(node: &Node, traces: &Traces, cluster: &Cluster, settings: &Settings) -> Result<bool> {
    ensure!(
        traces.is_control_plane() || !traces.has(KUBELET_CONF),
        "{} has joined as a worker, but the inventory has it as a control plane. {}",
        node.name,
        join::rejoin_hint(node)
    );
    let is_resumed = join::is_resumed(node, traces, settings)?;
    ensure!(
        cluster.config["controlPlaneEndpoint"].as_str().is_some_and(|endpoint| !endpoint.is_empty()),
        "the cluster was made without a controlPlaneEndpoint, so kubeadm can't add {} as a control plane",
        node.name
    );
    let own = address::of_control_plane(node, settings.vip())?;
    let ip = own.ip.to_string();
    let other = cluster.live.node()?;
    let live = Traces::of(&other)?;
    hand_edits::refuse_join(node, &live, cluster, settings)?;
    if !cluster.has_external_etcd() {
        traces.refuse_foreign_etcd_data(node)?;
        stacked_etcd::make_room(node, &ip, is_resumed, cluster, settings)?;
    }
    named_files::copy(cluster, &live, node)?;
    // kubeadm makes the manifests from the cluster's configuration, which may be behind the settings.
    let (fields, _) = cluster_config::split_asked(settings)?;
    let fields = if cluster.has(&fields) { fields } else { Json::Null };
    if !traces.has(KUBELET_CONF) {
        let record = records::ControlPlane::new(fields, node, settings)?;
        records::write(node, records::CONTROL_PLANE, &record)?;
    }
    if cluster.host == ip || cluster.host == node.cluster_address {
        let (host, port) = live.advertised()?;
        detour::open(node, (&ip, cluster.port), &other, &address::with_port(&host, port))?;
    } else if settings.loopback && loopback::join_dials_own_address(cluster, settings) {
        let port = settings.kubeadm.api_port;
        let loopback = if own.ip.is_ipv4() { "127.0.0.1" } else { "::1" };
        detour::open(node, (&ip, port), node, &address::with_port(loopback, port))?;
    }
    Join { node, own: &own, traces, cluster, settings }.run()
}
