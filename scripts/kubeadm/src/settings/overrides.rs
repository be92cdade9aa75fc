//! The settings that `overrides` can't change for some nodes.

use garboard_cluster::prelude::*;

/// Stages that act once for the cluster see only `with`, so a node's own value would contradict them.
const WHOLE_CLUSTER: [&str; 30] = [
    "/version",
    "/cluster_name",
    "/endpoint",
    "/first_control_plane",
    "/pod_cidr",
    "/service_cidr",
    "/dns_domain",
    "/image_repository",
    "/vip/address",
    "/allow_no_workers",
    "/preflight/clock_skew",
    "/kubeadm/api_port",
    "/kubeadm/sans",
    "/kubeadm/extra_args/api_server",
    "/kubeadm/extra_args/controller_manager",
    "/kubeadm/extra_args/scheduler",
    "/kubeadm/extra_args/etcd",
    "/kubeadm/cluster_configuration",
    "/kubeadm/skip_phases",
    "/kubeadm/parallel_joins",
    "/kubeadm/etcd_upgrade",
    "/external_etcd",
    "/ca",
    "/loopback",
    "/cni",
    "/addons",
    "/helm",
    "/drain/nodes_at_once",
    "/backup",
    "/download",
];

pub fn check(problems: &mut Problems) {
    let mut found = Vec::new();
    for (selector, changed) in run::overridden() {
        let holds = |setting: &&str| format!("{changed}/").starts_with(&format!("{setting}/"));
        found.extend(WHOLE_CLUSTER.into_iter().find(holds).map(|setting| (selector.clone(), setting)));
    }
    found.dedup();
    for (selector, setting) in found {
        let key = setting.trim_start_matches('/').replace('/', ".");
        let is_argument = key.starts_with("kubeadm.extra_args");
        let other_way = if is_argument { ", or give that node `kubeadm.patches`" } else { "" };
        let text = format!("`overrides` sets `{key}` for {selector}, but it holds for the whole cluster");
        problems.add(setting, format!("{text}; move it to `with`{other_way}"));
    }
}
