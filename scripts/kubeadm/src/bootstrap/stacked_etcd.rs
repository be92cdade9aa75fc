//! The etcd that kubeadm runs on each control plane.

use garboard_cluster::{
    etcd::{
        ClientFiles, Etcd,
        quorum::{self, Quorum},
    },
    prelude::*,
};

use super::{connect::Cluster, traces::Traces};
use crate::{Settings, settings::kubeadm::Component};

pub const CLIENT: ClientFiles = ClientFiles {
    ca: "/etc/kubernetes/pki/etcd/ca.crt",
    certificate: "/etc/kubernetes/pki/apiserver-etcd-client.crt",
    key: "/etc/kubernetes/pki/apiserver-etcd-client.key",
};

pub fn of(cluster: &Cluster) -> Result<Etcd> {
    Etcd::on(cluster.live.node()?, &CLIENT)
}

/// It has no members if the cluster's etcd is external.
pub fn quorum(cluster: &Cluster, settings: &Settings) -> Result<Quorum> {
    if cluster.has_external_etcd() {
        Ok(Quorum::default())
    } else {
        seen_from(cluster.live.node()?, settings)
    }
}

/// For a control plane that is to go down whole, which may run a member of an external etcd too.
pub fn refuse_outage(node: &Node, cluster: &Cluster, settings: &Settings) -> Result<()> {
    if !cluster.has_external_etcd() {
        return quorum(cluster, settings)?.refuse_outage(node);
    }
    let pod = Traces::of(node)?.pod(Component::KubeApiserver)?;
    let flag = |name| static_pod::flag(&pod, name).unwrap_or_default();
    let external = &cluster.config["etcd"]["external"];
    let endpoints: Vec<_> = json::items(&external["endpoints"]).iter().map(json::text).collect();
    let files = ClientFiles {
        ca: flag("etcd-cafile"),
        certificate: flag("etcd-certfile"),
        key: flag("etcd-keyfile"),
    };
    if files.key.is_empty() {
        return Ok(());
    }
    Quorum::around(node, &endpoints, &files, settings.patience().probe)?
        .map_or(Ok(()), |it| it.refuse_outage(node))
}

pub fn seen_from(control_plane: Node, settings: &Settings) -> Result<Quorum> {
    Quorum::of(&Etcd::on(control_plane, &CLIENT)?, settings.patience().probe)
}

/// Until the node's API server answers, and its member is a healthy voter.
pub fn wait_for_control_plane(
    node: &Node,
    traces: &Traces,
    cluster: &Cluster,
    settings: &Settings,
) -> Result<()> {
    health::wait_for_api(node, &traces.api_url()?, settings.patience())?;
    quorum::wait_for_member(node, settings.patience().wait, || quorum(cluster, settings))
}

pub fn make_room(
    node: &Node,
    ip: &str,
    has_data: bool,
    cluster: &Cluster,
    settings: &Settings,
) -> Result<()> {
    of(cluster)?.make_room(node, ip, has_data, settings.patience().wait, |id| {
        format!(
            "kubectl -n kube-system exec etcd-{} -- etcdctl --cacert {} \
             --cert /etc/kubernetes/pki/etcd/server.crt --key /etc/kubernetes/pki/etcd/server.key \
             member remove {id:x}",
            cluster.live.node.to_lowercase(),
            CLIENT.ca
        )
    })
}
