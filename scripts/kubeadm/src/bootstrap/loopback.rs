//! A control plane's own kubeconfigs, on a node that can't reach its own address.

use garboard_sdk::prelude::*;

use super::{
    address,
    traces::{ADMIN_CONF, CONTROLLER_MANAGER_CONF, KUBELET_CONF, SCHEDULER_CONF, SUPER_ADMIN_CONF, Traces},
};
use crate::Settings;

pub const FOLLOW_UP: &str = "loopback";

const POINT: &str = r#"set -e
server=$1
shift
for file; do
    cluster=$(kubectl --kubeconfig "$file" config view -o 'jsonpath={.clusters[0].name}')
    kubectl --kubeconfig "$file" config set-cluster "$cluster" --server "$server"
done"#;

/// The kubelet ends a static pod whose manifest is hidden, and looks at least every 20 seconds.
const RESTART: &str = r#"set -e
cd /etc/kubernetes/manifests
systemctl restart kubelet
for pod in kube-controller-manager kube-scheduler; do
    [ ! -e "$pod.yaml" ] || mv "$pod.yaml" ".$pod.yaml"
done
sleep 30
for pod in kube-controller-manager kube-scheduler; do
    mv ".$pod.yaml" "$pod.yaml"
done"#;

pub fn url(settings: &Settings) -> String {
    address::url("127.0.0.1", settings.bootstrap.kubeadm.api_port)
}

/// The change that points them at 127.0.0.1, if any points elsewhere.
pub fn point_kubeconfigs(node: &Node, traces: &Traces, settings: &Settings) -> Option<Command> {
    let url = url(settings);
    let all = [ADMIN_CONF, SUPER_ADMIN_CONF, KUBELET_CONF, CONTROLLER_MANAGER_CONF, SCHEDULER_CONF];
    let others: Vec<_> =
        all.into_iter().filter(|path| traces.server_of(path).is_some_and(|server| server != url)).collect();
    let command = node.change_sh(POINT).arg(url).args(&others).sudo().label("point kubeconfigs at loopback");
    (!others.is_empty()).then_some(command)
}

/// For a running control plane, as after a join or an upgrade.
pub fn converge(node: &Node, traces: &Traces, settings: &Settings) -> Result<()> {
    if let Some(command) = point_kubeconfigs(node, traces, settings) {
        command.owes(FOLLOW_UP).run()?;
    }
    if node.is_owed(FOLLOW_UP)? {
        care::disrupt(node)?;
        node.change_sh(RESTART).sudo().label("restart the kubeconfigs' users").settles(FOLLOW_UP).run()?;
    }
    Ok(())
}
