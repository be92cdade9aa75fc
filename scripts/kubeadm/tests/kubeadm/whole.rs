//! Every stage together, with only `version` set.

use garboard_sdk::{Json, json, testing::Bed};

use crate::fake::{self, printed};

pub fn bare(mut settings: Json) -> Bed {
    settings["version"] = "1.34.3".into();
    let mut bed = Bed::new(garboard_kubeadm::workflow, settings);
    bed.add_node("cp-1", ["control-plane"]);
    bed.add_node("wk-1", ["worker"]);
    bed.world.cluster.unreachable = true;
    fake::machine::install(&mut bed);
    fake::kubeadm::install(&mut bed);
    fake::network::install(&mut bed);
    bed
}

#[test]
fn a_plan_on_bare_machines_succeeds_and_shows_the_init() {
    let changes = bare(json!({})).plan("apply").ok().changed();
    assert!(changes.iter().any(|change| change.starts_with("cp-1: kubeadm init")), "{changes:#?}");
}

#[test]
fn bare_machines_become_ready_nodes_wherever_the_run_is_cut() {
    let mut bed = bare(json!({}));
    bed.sweep("apply");
    let ready =
        bed.world.cluster.all("Node").filter(|node| node["status"]["conditions"][0]["status"] == "True");
    assert_eq!(ready.count(), 2);
}

#[test]
fn a_converged_cluster_is_left_in_peace_within_thirty_round_trips() {
    let mut bed = bare(json!({}));
    bed.apply().ok();
    bed.plan("apply").assert_unchanged();
    let trips = bed.apply().assert_unchanged().round_trips;
    assert!(trips.values().all(|trips| *trips <= 30), "{trips:?}");
}

#[test]
fn more_nodes_ask_no_more_of_a_converged_cluster() {
    let requests = |workers: usize| {
        let mut bed = bare(json!({}));
        for number in 2..=workers {
            bed.add_node(&format!("wk-{number}"), ["worker"]);
        }
        bed.apply().ok();
        bed.apply().assert_unchanged().api_requests
    };
    assert_eq!(requests(1), requests(12));
}

#[test]
fn a_plan_on_bare_machines_blames_only_the_missing_cluster() {
    let outcome = bare(json!({})).plan("apply").ok();
    let later = outcome
        .stages
        .iter()
        .filter(|run| ["registered", "network", "nodes", "ready"].contains(&&*run.stage));
    let reasons: Vec<_> = later.map(|run| run.result.clone().unwrap_err().message).collect();
    assert_eq!(reasons, ["the cluster exists once cp-1 is initialised"; 7]);
}

#[test]
fn a_control_plane_with_a_real_ones_files_and_objects_is_adopted_without_a_change() {
    let mut bed = bare(json!({}));
    bed.world.nodes.remove("wk-1");
    bed.settings = json!({ "version": "1.33.4", "allow_no_workers": true, "cni": "existing" });
    bed.settings["nodes"] = json!({ "schedulable_control_planes": false });
    bed.apply();
    let address = bed.node("cp-1").info.cluster_address.clone();
    let node = bed.node("cp-1");
    node.remove("/etc/kubernetes/garboard");
    node.write("/etc/cni/net.d/10-pods.conflist", "");
    for (name, text) in printed::MANIFESTS {
        node.write(&format!("/etc/kubernetes/manifests/{name}.yaml"), printed::at(&address, text));
    }
    node.write(fake::kubeadm::KUBELET_CONFIG, printed::KUBELET_CONFIG);
    node.write(fake::kubeadm::KUBELET_FLAGS, printed::at(&address, printed::KUBELET_FLAGS));
    for sample in [printed::CONFIG_MAP, printed::NODE] {
        let mut object = printed::json(&address, sample);
        object["metadata"]["annotations"]
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !key.starts_with("garboard"));
        bed.world.cluster.insert(object);
    }
    bed.apply().assert_unchanged();
}
