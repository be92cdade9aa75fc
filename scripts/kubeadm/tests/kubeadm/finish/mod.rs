//! The stages from `cni` on, each alone on a cluster whose nodes have joined.

mod addons;
mod check;
mod cilium;
mod fitness;
mod guards;
mod kubeconfig;
mod network;
mod nodes;
mod vxlan;

use garboard_sdk::{Json, json, testing::Bed};

use crate::fake;

const KEY: &str = "Y2xpZW50LWtleS1kYXRh";

/// cp-1 and wk-1, registered and with no network yet.
fn joined(stages: &[&'static str], mut settings: Json) -> Bed {
    settings["version"] = "1.34.3".into();
    let mut bed = Bed::new(garboard_kubeadm::workflow, settings);
    fake::kubeadm::install(&mut bed);
    fake::network::install(&mut bed);
    bed.only = stages.to_vec();
    bed.add_node("cp-1", ["control-plane"]);
    fake::kubeadm::init_by_hand(&mut bed.world, "cp-1", json!({ "controlPlaneEndpoint": "192.0.2.1:6443" }));
    bed.add_node("wk-1", ["worker"]);
    register(&mut bed, "cp-1");
    register(&mut bed, "wk-1");
    bed
}

fn register(bed: &mut Bed, name: &str) {
    let mut object = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name } });
    if name.starts_with("cp-") {
        let role = "node-role.kubernetes.io/control-plane";
        object["metadata"]["labels"] = json!({ role: "" });
        object["spec"]["taints"] = json!([{ "key": role, "effect": "NoSchedule" }]);
    }
    bed.world.cluster.insert(object);
    fake::network::register(&mut bed.world);
}
