use garboard_sdk::testing::Bed;

use super::{add_pod, assert_refused, choose, cluster, milestones};
use crate::fake::{kubeadm as fake, network};

const STEPS: [&str; 6] = ["evict", "member/remove", "{{SCRIPT}} wipe", "delete Node", "DNAT", "kubeadm join"];

fn members(bed: &mut Bed) -> Vec<String> {
    fake::members(&mut bed.world).iter().map(|member| member["name"].as_str().unwrap().into()).collect()
}

fn kill(bed: &mut Bed, name: &str) {
    bed.node(name).unreachable = true;
    network::register(&mut bed.world);
}

#[test]
fn a_live_control_plane_is_drained_leaves_etcd_and_is_wiped_wherever_the_run_is_cut() {
    let mut bed = cluster(&["cp-1", "cp-2", "cp-3"]);
    add_pod(&mut bed, "web-1", "cp-2");
    choose(&mut bed, &["cp-2"]);
    let order = ["evict", "member/remove", "cp-2: {{SCRIPT}} wipe", "delete Node"];
    assert_eq!(milestones(&bed.plan("remove-node").ok(), &STEPS), order);
    assert_eq!(milestones(&bed.sweep("remove-node"), &STEPS), order);
    assert_eq!(members(&mut bed), ["cp-1", "cp-3"]);
}

#[test]
fn the_dead_first_control_plane_is_removed_and_a_blank_one_joins_at_the_endpoint() {
    let mut bed = cluster(&["cp-1", "cp-2", "cp-3"]);
    kill(&mut bed, "cp-1");
    choose(&mut bed, &["cp-1"]);
    let outcome = bed.sweep("remove-node");
    assert_eq!(milestones(&outcome, &STEPS), ["member/remove", "delete Node"]);
    assert!(
        outcome.reports.iter().any(|line| line.contains("the cluster's endpoint is the address of cp-1"))
    );

    // Once it is back, it is no member, and so may be reset.
    bed.node("cp-1").unreachable = false;
    bed.run("reset").ok();
    bed.chosen = None;
    bed.repeatable("lead the endpoint to another control plane");
    bed.settings["first_control_plane"] = "cp-2".into();
    bed.skip =
        vec!["survey", "preflight", "upgrade-check", "prepare", "cni", "nodes", "kubeconfig", "verify"];
    assert_eq!(milestones(&bed.sweep("apply"), &STEPS), ["cp-1: DNAT", "cp-1: kubeadm join"]);
    assert_eq!(members(&mut bed), ["cp-2", "cp-3", "cp-1"]);
    assert!(bed.node("cp-1").fact("detour").is_null());
}

#[test]
fn the_live_machine_that_is_the_endpoint_is_not_removed() {
    let mut bed = cluster(&["cp-1", "cp-2", "cp-3"]);
    choose(&mut bed, &["cp-1"]);
    assert_refused(&mut bed, "remove-node", "without it no worker would reach the API");
}

#[test]
fn a_removal_that_would_lose_the_quorum_or_the_cluster_is_refused() {
    let mut bed = cluster(&["cp-1", "cp-2", "cp-3"]);
    choose(&mut bed, &["cp-1", "cp-2", "cp-3"]);
    assert_refused(&mut bed, "remove-node", "no other control plane would be left");
    kill(&mut bed, "cp-3");
    choose(&mut bed, &["cp-2"]);
    assert_refused(&mut bed, "remove-node", "without cp-2, etcd would lose its quorum: 1 of 2 voters");

    choose(&mut bed, &["cp-2", "cp-3"]);
    let outcome = bed.run("remove-node").ok();
    assert_eq!(
        outcome.order().iter().find(|run| run.starts_with("leave-etcd")).unwrap(),
        "leave-etcd on cp-3"
    );
    assert_eq!(members(&mut bed), ["cp-1"]);
}

#[test]
fn members_are_matched_by_their_whole_name_and_address() {
    let mut bed = cluster(&["cp-1", "cp-2"]);
    let long = &mut bed.add_node("cp-21", ["control-plane"]).info;
    (long.address, long.cluster_address) = ("192.0.2.21".into(), "192.0.2.21".into());
    bed.apply().ok();
    choose(&mut bed, &["cp-2"]);

    let mut mixed_up = bed.clone();
    mixed_up.node("cp-2").info.cluster_address = "192.0.2.21".into();
    mixed_up.node("cp-21").info.cluster_address = "192.0.2.2".into();
    assert_refused(&mut mixed_up, "remove-node", "the name of one node and the address of another");

    bed.run("remove-node").ok();
    assert_eq!(members(&mut bed), ["cp-1", "cp-21"]);
}

#[test]
fn rejoin_mends_a_half_joined_worker_and_touches_no_other() {
    let mut bed = cluster(&["cp-1", "wk-1", "wk-2"]);
    bed.node("wk-1").remove(fake::KUBELET_CONF);
    assert!(bed.apply().failure().message.contains("`garboard run rejoin --nodes wk-1`"));
    choose(&mut bed, &["wk-1"]);
    bed.plan("rejoin").ok();
    // A run that finds the node partly joined wipes and joins it again.
    bed.recurring();
    for again in [
        "wipe Kubernetes' containers",
        "delete Node wk-1",
        "write /etc/",
        "kubeadm join",
        "delete Secret kube-system/bootstrap-token-",
        "set the pods' routes and rules",
        "start the bridge's unit",
        "patch Node wk-1",
    ] {
        bed.repeatable(again);
    }
    bed.skip = vec!["survey", "preflight", "prepare"];
    let outcome = bed.sweep("rejoin");
    assert_eq!(milestones(&outcome, &STEPS), ["wk-1: {{SCRIPT}} wipe", "delete Node", "wk-1: kubeadm join"]);
    assert!(outcome.changes.iter().all(|change| change.node.as_deref().is_none_or(|node| node == "wk-1")));

    bed.skip.clear();
    choose(&mut bed, &["wk-1", "wk-2"]);
    assert_refused(&mut bed, "rejoin", "rejoin them one at a time");
    choose(&mut bed, &["wk-1"]);
    bed.node("wk-1").unreachable = true;
    assert_refused(&mut bed, "remove-node", "the cluster says that it is alive");
    assert_refused(&mut bed, "rejoin", "wk-1 is unreachable");
    bed.refuses_consent = true;
    assert!(bed.run("remove-node").failure().message.contains("consent"));
}

#[test]
fn a_member_whose_manifest_was_moved_aside_is_wiped_whole_and_joins_again() {
    let mut bed = cluster(&["cp-1", "cp-2", "cp-3"]);
    bed.node("cp-2").remove("/etc/kubernetes/manifests/etcd.yaml");
    bed.node("cp-2").write("/var/lib/etcd/member/damaged", "");
    choose(&mut bed, &["cp-2"]);
    bed.run("rejoin").ok();
    assert!(!bed.node("cp-2").exists("/var/lib/etcd/member/damaged"));
}
