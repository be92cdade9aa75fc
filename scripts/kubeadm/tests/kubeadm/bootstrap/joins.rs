use garboard_sdk::{json, testing::Reply};

use super::{assert_fails, assert_refused, blank, kubeadm_runs, live};
use crate::fake::kubeadm::{self as fake, KUBELET_CONF, KUBELET_FLAGS};

/// What openssl makes of the fake's CA.
const CA_HASH: &str = "sha256:2ad51d1fb6447e5ecf4db8def7572b942df1d02cbbfcd3e038c9676e5e8ac4ca";

#[test]
fn no_node_joins_before_rbac_has_settled() {
    let mut bed = blank(&["cp-1", "wk-1"], json!({}));
    bed.on_create("SubjectAccessReview", |review, world| {
        assert_eq!(review["spec"]["user"], "system:kube-scheduler");
        json!({ "status": { "allowed": world.now.as_secs() > 15 } })
    });
    let outcome = bed.apply();
    assert_fails(&outcome, &["the scheduler may not list pods"]);
    assert_eq!(kubeadm_runs(&outcome), ["cp-1: kubeadm init"]);
    assert_eq!(kubeadm_runs(&bed.apply().ok()), ["wk-1: kubeadm join"]);
}

#[test]
fn an_added_worker_joins_and_no_other_node_is_touched() {
    let mut bed = live(&["cp-1", "wk-1"], json!({}));
    bed.add_node("wk-2", []);
    assert_eq!(kubeadm_runs(&bed.plan("apply").ok()), ["wk-2: kubeadm join"]);
    let outcome = bed.sweep("apply");
    assert!(outcome.changes.iter().all(|change| change.node.as_deref().is_none_or(|node| node == "wk-2")));
    assert!(bed.node("wk-2").text(KUBELET_FLAGS).unwrap().contains("--node-ip=192.0.2.3"));
}

#[test]
fn a_failed_worker_stops_no_other_and_is_tried_again() {
    let mut bed = blank(&["cp-1", "wk-1", "wk-2", "wk-3"], json!({}));
    bed.node("wk-1").set("fails at", "kubelet-start");
    bed.node("wk-2").set("fails at", "preflight");
    let outcome = bed.apply();
    let failed: Vec<_> =
        outcome.stages.iter().filter(|it| it.result.is_err()).map(|it| it.to_string()).collect();
    assert_eq!(failed, ["join-workers on wk-1", "join-workers on wk-2"]);
    assert!(bed.node("wk-3").exists(KUBELET_CONF));
    assert_eq!(bed.world.cluster.all("Secret").count(), 0);
    bed.node("wk-1").set("fails at", ());
    bed.node("wk-2").set("fails at", ());
    assert_eq!(kubeadm_runs(&bed.sweep("apply")), ["wk-1: kubeadm join", "wk-2: kubeadm join"]);
}

#[test]
fn a_broken_worker_is_reported_with_what_mends_it() {
    let start = live(&["cp-1", "wk-1"], json!({}));
    let reset = "--nodes wk-1` wipes it";
    let mut bed = start.clone();
    bed.node("wk-1").remove(KUBELET_CONF);
    assert_refused(&mut bed, &["half joined", reset]);
    let mut bed = start.clone();
    bed.node("wk-1").set("kubelet down", true);
    assert_refused(&mut bed, &["the kubelet of wk-1", reset, "failed to run Kubelet"]);
    let mut bed = start.clone();
    bed.node("wk-1").write("/etc/kubernetes/pki/ca.crt", "another");
    assert_refused(&mut bed, &["another cluster", reset]);
}

#[test]
fn a_join_that_exits_well_and_leaves_nothing_fails() {
    let mut bed = blank(&["cp-1", "wk-1"], json!({}));
    bed.on(["kubeadm", "join"], |_| Reply::ok());
    assert_fails(&bed.apply(), &["left no /etc/kubernetes/kubelet.conf"]);
}

#[test]
fn a_learner_is_promoted_before_the_next_control_plane_joins() {
    let mut bed = blank(&["cp-1", "cp-2", "cp-3", "wk-1"], json!({}));
    bed.node("cp-2").set("stays a learner", true);
    bed.sweep("apply");
    let members = fake::members(&mut bed.world);
    assert!(members.len() == 3 && members.iter().all(|member| member["isLearner"].is_null()));
}

#[test]
fn a_failed_control_plane_stops_the_next_and_its_join_is_carried_on() {
    let last_phases = "join phase control-plane-join all";
    for (phase, again) in
        [("kubelet-start", "join"), ("cri-socket", last_phases), ("control-plane-join", last_phases)]
    {
        let mut bed = blank(&["cp-1", "cp-2", "cp-3", "wk-1"], json!({}));
        bed.node("cp-2").set("fails at", phase);
        assert_eq!(kubeadm_runs(&bed.apply()).last().unwrap(), "cp-2: kubeadm join");
        bed.node("cp-2").set("fails at", ());
        assert_eq!(kubeadm_runs(&bed.apply().ok())[1], format!("cp-2: kubeadm {again}"));
        let annotations = &bed.world.cluster.get("Node", "", "cp-2").unwrap()["metadata"]["annotations"];
        assert_eq!(annotations[fake::CRI_SOCKET], "unix:///run/containerd/containerd.sock");
        bed.apply().assert_unchanged();
    }
}

#[test]
fn only_the_nodes_own_unstarted_learner_is_removed() {
    let start = live(&["cp-1", "wk-1"], json!({}));
    let with_learner = |address: &str| {
        let mut bed = start.clone();
        bed.add_node("cp-2", []);
        let learner =
            json!({ "ID": "255", "peerURLs": [format!("https://{address}:2380")], "isLearner": true });
        fake::members(&mut bed.world).push(learner);
        bed
    };
    assert_refused(&mut with_learner("192.0.2.31"), &["has not finished joining", "member remove ff"]);
    let mut bed = with_learner("192.0.2.3");
    bed.sweep("apply");
    assert_eq!(fake::members(&mut bed.world).len(), 2);
}

#[test]
fn ignored_checks_reach_init_and_joins() {
    for (setting, flag) in [(json!(["NumCPU", "Mem"]), "=NumCPU,Mem"), (json!(["Mem", "all"]), "=all")] {
        let outcome =
            blank(&["cp-1", "wk-1"], json!({ "kubeadm": { "ignore_preflight": setting } })).apply().ok();
        let flag = format!("--ignore-preflight-errors{flag}");
        assert_eq!(outcome.changed().iter().filter(|change| change.ends_with(&flag)).count(), 2);
    }
}

#[test]
fn a_sites_own_programs_take_kubeadms_place() {
    let commands = json!({
        "init_command": ["site-init", "{{CONFIG}}", "--name={{NAME}}"],
        "join_command": ["site-join", "{{ENDPOINT}}", "{{TOKEN_FILE}}", "{{CA_HASH}}"],
    });
    let mut bed = blank(&["cp-1", "wk-1"], json!({ "kubeadm": commands }));
    bed.on(["site-init", "{{CONFIG}}", "--name=cp-1"], fake::init);
    bed.on(["site-join", "192.0.2.1:6443", "{{TOKEN_FILE}}", CA_HASH], |call| {
        assert_eq!(call.scratch_files["TOKEN_FILE"].len(), 23);
        fake::join(call)
    });
    assert_eq!(kubeadm_runs(&bed.sweep("apply")), [""; 0]);
    assert!(bed.node("wk-1").exists(KUBELET_CONF));
}

#[test]
fn a_token_as_an_argument_needs_consent_and_is_put_in_on_the_node() {
    let mut bed =
        blank(&["cp-1", "wk-1"], json!({ "kubeadm": { "join_command": ["site-join", "{{TOKEN}}"] } }));
    assert_refused(&mut bed, &["secrets_in_arguments"]);
    bed.settings["kubeadm"]["secrets_in_arguments"] = true.into();
    bed.on(["sh", "-c", r#"exec "${1}" "$(cat "$TOKEN_FILE")""#, "sh", "site-join"], fake::join);
    bed.apply().ok();
}

#[test]
fn a_name_is_resolved_on_the_node_and_never_to_the_virtual_ip() {
    let mut bed = blank(&["cp-1", "wk-1"], json!({ "vip": { "address": "192.0.2.100" } }));
    let node = bed.node("cp-1");
    node.info.cluster_address = "cp-1.example.com".into();
    node.set("resolves to", "127.0.1.1 STREAM\n192.0.2.100 STREAM\n192.0.2.1 STREAM\n");
    node.set("eth1", "192.0.2.9");
    assert_refused(&mut bed, &["no interface of cp-1 has the address 192.0.2.1;"]);
    bed.node("cp-1").set("eth1", "192.0.2.1");
    bed.apply().ok();
    assert!(bed.node("cp-1").text(KUBELET_FLAGS).unwrap().contains("--node-ip=192.0.2.1\""));
}
