use garboard_sdk::{
    Code, json,
    testing::{HttpReply, Reply},
};

use super::{assert_fails, assert_refused, blank, kubeadm_runs, live};
use crate::fake::kubeadm::{self as fake, KUBELET_CONF};

#[test]
fn blank_nodes_become_a_cluster_wherever_the_run_is_cut() {
    let mut bed = blank(&["cp-1", "cp-2", "wk-1"], json!({}));
    assert_eq!(kubeadm_runs(&bed.plan("apply").ok()), ["cp-1: kubeadm init"]);
    let outcome = bed.sweep("apply");
    assert_eq!(
        kubeadm_runs(&outcome),
        [
            "cp-1: kubeadm init",
            "cp-1: kubeadm init phase upload-certs",
            "cp-2: kubeadm join",
            "wk-1: kubeadm join"
        ]
    );
    assert_eq!(fake::cluster_config(&bed.world)["controlPlaneEndpoint"], "192.0.2.1:6443");
    assert_eq!(bed.world.cluster.all("Secret").count(), 0);
    bed.plan("apply").assert_unchanged();
    let trips = bed.apply().assert_unchanged().round_trips;
    assert!(trips.values().all(|trips| *trips <= 9), "{trips:?}");
}

#[test]
fn the_preferred_control_plane_is_initialised() {
    let mut bed = blank(&["cp-1", "cp-2", "wk-1"], json!({ "first_control_plane": "cp-2" }));
    assert_eq!(kubeadm_runs(&bed.apply().ok())[0], "cp-2: kubeadm init");
}

#[test]
fn a_control_plane_that_gives_no_answer_is_never_taken_for_blank() {
    let start = blank(&["cp-1", "cp-2", "wk-1"], json!({}));
    for only in [start.only.clone(), vec!["init"]] {
        let mut bed = start.clone();
        (bed.only, bed.chosen) = (only, Some(vec!["cp-1".into()]));
        bed.node("cp-2").unreachable = true;
        assert_refused(&mut bed, &["cp-2", "none is initialised"]);
    }
    for reply in [Reply::error(Code::Timeout), Reply::error(Code::Unknown), Reply::fail(255, "")] {
        let mut bed = start.clone();
        bed.on_label("look for kubeadm's files", move |_| reply.clone());
        assert_refused(&mut bed, &["none is initialised"]);
    }
}

#[test]
fn a_cluster_that_is_down_is_reported_with_evidence() {
    let mut bed = live(&["cp-1", "wk-1"], json!({}));
    bed.node("cp-1").set("api down", true);
    assert_refused(&mut bed, &["The cluster is down", "failed to run Kubelet"]);
}

#[test]
fn leftovers_on_any_node_stop_an_init() {
    let mut bed = blank(&["cp-1", "cp-2", "wk-1"], json!({}));
    bed.node("cp-2").write("/var/lib/etcd/member/wal", "");
    assert_refused(&mut bed, &["cp-2 has data in /var/lib/etcd/member", "set `external_etcd`"]);
    for (node, path) in [("cp-2", "/etc/kubernetes/manifests/etcd.yaml"), ("wk-1", KUBELET_CONF)] {
        let mut bed = blank(&["cp-1", "cp-2", "wk-1"], json!({}));
        bed.node(node).write(path, "");
        assert_refused(&mut bed, &[&format!("`garboard run reset --nodes {node}`")]);
    }
}

#[test]
fn an_api_server_at_the_endpoint_stops_an_init() {
    let mut bed = blank(&["cp-1", "wk-1"], json!({ "endpoint": "api.example.com" }));
    bed.on_http("GET", "https://api.example.com:6443/livez", |_| HttpReply::new(200, "ok"));
    assert_refused(&mut bed, &["an API server answers at https://api.example.com:6443"]);
}

#[test]
fn control_planes_of_two_clusters_are_refused() {
    let mut bed = live(&["cp-1", "cp-2", "wk-1"], json!({}));
    bed.node("cp-2").write("/etc/kubernetes/pki/ca.crt", "another");
    assert_refused(&mut bed, &["different clusters"]);
}

#[test]
fn an_init_that_failed_is_carried_on() {
    let mut bed = blank(&["cp-1", "wk-1"], json!({}));
    bed.node("cp-1").set("fails at", "wait-control-plane");
    assert_fails(&bed.apply(), &["carries this init on", "failed to run Kubelet"]);
    bed.node("cp-1").set("fails at", ());
    assert_eq!(kubeadm_runs(&bed.sweep("apply")), ["cp-1: kubeadm init", "wk-1: kubeadm join"]);
}

#[test]
fn an_init_whose_answer_was_lost_is_not_run_again() {
    let mut bed = blank(&["cp-1", "wk-1"], json!({}));
    bed.on(["kubeadm", "init"], |call| {
        let _ = fake::init(call);
        Reply::error(Code::Unknown)
    });
    assert_eq!(bed.apply().failure().code, Code::Unknown);
    assert_eq!(kubeadm_runs(&bed.apply().ok()), ["wk-1: kubeadm join"]);
}

#[test]
fn an_init_that_exits_well_but_serves_nothing_fails() {
    let mut bed = blank(&["cp-1", "wk-1"], json!({}));
    bed.node("cp-1").set("api down", true);
    assert_fails(&bed.apply(), &["gave up waiting for the API server"]);
}

#[test]
fn a_cluster_made_by_hand_is_adopted_with_its_own_values() {
    let mut bed = blank(&["cp-1", "wk-1"], json!({}));
    let theirs = json!({
        "clusterName": "old",
        "kubernetesVersion": "v1.34.3",
        "networking": { "podSubnet": "172.20.0.0/16", "serviceSubnet": "172.21.0.0/16" },
    });
    fake::init_by_hand(&mut bed.world, "cp-1", theirs);
    let outcome = bed.apply().ok();
    assert!(outcome.changes.iter().all(|change| change.stage == "join-workers"), "{:?}", outcome.changed());
    assert!(
        bed.node("wk-1").text("/etc/kubernetes/garboard/discovery.conf").unwrap().contains("192.0.2.1:6443")
    );

    for (key, value) in [("cluster_name", "new"), ("pod_cidr", "10.1.0.0/16")] {
        let mut bed = bed.clone();
        bed.settings[key] = value.into();
        assert_refused(&mut bed, &["contradicts the settings", value]);
    }
    bed.add_node("cp-2", []);
    assert_refused(&mut bed, &["without a controlPlaneEndpoint"]);
}

#[test]
fn with_the_first_control_plane_dead_the_cluster_is_used_through_another() {
    let mut bed = live(&["cp-1", "cp-2", "wk-1"], json!({ "vip": { "address": "192.0.2.100" } }));
    bed.node("cp-1").unreachable = true;
    bed.add_node("wk-2", []);
    bed.chosen = Some(vec!["wk-2".into()]);
    assert_eq!(kubeadm_runs(&bed.apply().ok()), ["wk-2: kubeadm join"]);
    let published = bed.world.cluster.published.unwrap();
    assert!(published.starts_with("# via: cp-2\n# server: https://192.0.2.2:6443\n"), "{published}");
}

#[test]
fn a_wiped_first_control_plane_is_joined_and_never_initialised() {
    let mut bed = live(&["cp-1", "cp-2", "cp-3", "wk-1"], json!({ "vip": { "address": "192.0.2.100" } }));
    bed.node("cp-1").files.clear();
    assert_refused(&mut bed, &["etcd still has a member", "garboard run rejoin --nodes cp-1"]);
    fake::members(&mut bed.world).remove(0);
    assert_eq!(
        kubeadm_runs(&bed.apply().ok()),
        ["cp-2: kubeadm init phase upload-certs", "cp-1: kubeadm join"]
    );
}
