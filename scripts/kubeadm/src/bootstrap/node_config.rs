//! The documents that are about one node: its InitConfiguration or JoinConfiguration.

use std::time::Duration;

use garboard_cluster::{address::Own, control_plane::vip, prelude::*};

use super::{
    arguments::{self, V1BETA3},
    cluster_config, patches,
    traces::{KUBE_VIP, Traces},
};
use crate::Settings;

pub const INIT: &str = "InitConfiguration";
pub const KUBELET: &str = "KubeletConfiguration";

/// As Go reads it.
pub fn duration(time: impl Into<Duration>) -> String {
    format!("{}s", time.into().as_secs().max(1))
}

pub fn kubelet() -> Json {
    json!({ "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": KUBELET, "cgroupDriver": "systemd" })
}

/// Enough for a single phase on a control plane that has been set up.
pub fn for_phase(
    node: &Node,
    settings: &Settings,
    api_version: &str,
    (address, port): (String, u16),
) -> Json {
    json!({
        "apiVersion": api_version,
        "kind": INIT,
        "localAPIEndpoint": { "advertiseAddress": address, "bindPort": port },
        "nodeRegistration": { "name": node.kubernetes_name(), "criSocket": settings.cri_socket },
    })
}

/// What both kinds have, with the operator's own document of that kind over it.
pub fn new(kind: &str, node: &Node, own: &Own, settings: &Settings) -> Result<Json> {
    let kubeadm = &settings.kubeadm;
    let api_version = cluster_config::api_version(settings)?;
    let mut config = json!({
        "apiVersion": api_version,
        "kind": kind,
        "nodeRegistration": { "criSocket": settings.cri_socket },
    });
    if !patches::all(node, settings)?.is_empty() {
        put(&mut config, "/patches/directory", patches::FOLDER);
    }
    let times = &kubeadm.timeouts;
    let timeouts = match api_version {
        V1BETA3 if kind == INIT => Vec::new(),
        V1BETA3 => vec![("/discovery/timeout", times.discovery)],
        _ => vec![
            ("/timeouts/controlPlaneComponentHealthCheck", times.control_plane),
            ("/timeouts/kubeletHealthCheck", times.kubelet),
            ("/timeouts/kubernetesAPICall", times.api_call),
            ("/timeouts/etcdAPICall", times.etcd_call),
            ("/timeouts/tlsBootstrap", times.tls_bootstrap),
            ("/timeouts/discovery", times.discovery),
        ],
    };
    for (pointer, time) in timeouts.into_iter().filter_map(|(pointer, time)| Some((pointer, time?))) {
        put(&mut config, pointer, duration(time));
    }
    merge(&mut config, &cluster_config::own_document(settings, kind)?);
    // Later stages find the Node by this name.
    put(&mut config, "/nodeRegistration/name", node.kubernetes_name());

    let mut arguments = json!({});
    if own.is_elsewhere {
        report::warn(format!(
            "no interface of {} has {}, so its kubelet picks an address",
            node.name, own.ip
        ));
    } else {
        let second = own.other_family.filter(|_| settings.pod_cidr.contains(','));
        let both = second.map_or_else(|| own.ip.to_string(), |second| format!("{},{second}", own.ip));
        put(&mut arguments, "/node-ip", [both]);
    }
    merge(&mut arguments, &arguments::by_name(&config["nodeRegistration"]["kubeletExtraArgs"]));
    merge(&mut arguments, &cluster_config::by_name(&kubeadm.extra_args.kubelet).into());
    put(&mut config, "/nodeRegistration/kubeletExtraArgs", arguments::for_version(api_version, &arguments));
    Ok(config)
}

pub fn api_endpoint(own: &Own, settings: &Settings) -> Json {
    json!({ "advertiseAddress": own.ip.to_string(), "bindPort": settings.kubeadm.api_port })
}

/// `kubeconfig` is super-admin.conf during init, since admin.conf has no rights until kubeadm has
/// reached the API through this very address.
pub fn converge_vip(node: &Node, traces: &Traces, kubeconfig: &str, settings: &Settings) -> Result<()> {
    let port = settings.kubeadm.api_port;
    vip::converge(node, settings.vip.as_ref(), KUBE_VIP, traces.text(KUBE_VIP), kubeconfig, port)
}
