use std::collections::BTreeMap;

use garboard_sdk::{Json, json};

use super::{assert_refused, bring_up, choose, cluster, milestones};
use crate::{fake::machine::place_containerd, versions::OPEN_FILES};

#[test]
fn after_a_reset_that_is_cut_anywhere_apply_makes_a_new_cluster() {
    let mut bed = cluster(&["cp-1", "cp-2", "wk-1"]);
    assert_eq!(bed.plan("reset").ok().changes.len(), 3);
    bed.sweep("reset");
    let joins = milestones(&bring_up(&mut bed), &["kubeadm init --", "kubeadm join", "apt-get"]);
    assert_eq!(joins, ["cp-1: kubeadm init --", "cp-2: kubeadm join", "wk-1: kubeadm join"]);
}

#[test]
fn a_member_of_a_cluster_that_lives_on_is_not_reset() {
    let mut bed = cluster(&["cp-1", "cp-2", "wk-1"]);
    for name in ["cp-2", "wk-1"] {
        choose(&mut bed, &[name]);
        assert_refused(&mut bed, "reset", &format!("`remove-node --nodes {name}` takes it out"));
    }
    bed.node("cp-1").unreachable = true;
    assert_refused(&mut bed, "reset", "see whether the cluster lives on");
}

#[test]
fn uninstall_takes_back_what_was_added_and_no_more_wherever_it_is_cut() {
    let mut bed = cluster(&["cp-1"]);
    let worker = bed.add_node("wk-1", ["worker"]);
    worker.write("/etc/fstab", "# /old none swap sw\n/swapfile none swap sw 0 0\n");
    worker.write("/etc/hosts", "127.0.0.1 localhost\n");
    worker.write("/etc/hostname", "wk-1\n");
    worker.set("package socat", "installed install 1");
    let bare = worker.files.clone();
    bed.apply().ok();
    bed.node("wk-1").set("needs curl", "monitoring-agent");

    bed.plan("uninstall").ok();
    let outcome = bed.sweep("uninstall");
    assert!(outcome.reports.contains(&"note: the package curl stays, since others need it".into()));
    let packages = |facts: &BTreeMap<String, Json>| -> Vec<_> {
        facts.keys().filter(|fact| fact.starts_with("package ")).cloned().collect()
    };
    assert_eq!(packages(&bed.node("wk-1").facts), ["package curl", "package socat"]);

    bed.node("wk-1").facts.remove("needs curl");
    bed.sweep("uninstall");
    assert_eq!(packages(&bed.node("wk-1").facts), ["package socat"]);
    assert_eq!(bed.node("wk-1").files, bare);
}

#[test]
fn uninstall_takes_back_only_our_own_hold_and_limit_of_open_files() {
    let mut bed = cluster(&["cp-1"]);
    let before = [("wk-1", "installed install 1"), ("wk-2", "installed hold 1")];
    for (name, package) in before {
        let node = bed.add_node(name, ["worker"]);
        place_containerd(node, "1.7.24", "version = 2");
        node.set("package containerd", package);
    }
    bed.add_node("wk-3", ["worker"]).set("stock containerd", "2.2.1-1");
    bed.apply().ok();
    assert_eq!(bed.node("wk-1").fact("package containerd"), "installed hold 1");
    assert!(bed.node("wk-3").exists(OPEN_FILES));
    bed.sweep("uninstall");
    for (name, package) in before {
        assert_eq!(bed.node(name).fact("package containerd"), package, "{name}");
    }
    assert!(!bed.node("wk-3").exists(OPEN_FILES));
}

#[test]
fn reinstall_ends_with_a_cluster_and_prepare_with_none() {
    let mut bed = cluster(&["cp-1"]);
    let steps = ["{{SCRIPT}} wipe", "apt-get purge", "kubeadm=1.33.4", "kubeadm init --"];
    bed.plan("reinstall").ok();
    // A run that was cut off is begun again: what it had installed is removed, and installed once more.
    bed.recurring();
    let removal = ["wipe Kubernetes' containers", "systemctl disable", "apt-get purge", "remove /"];
    let packages =
        ["apt-get install", "apt-mark hold", "write /etc/", "mkdir /opt/cni/bin", "ln -s -t /opt/cni/bin"];
    let start = ["systemctl enable kubelet", "systemctl restart containerd", "kubeadm init", "delete Secret"];
    removal.iter().chain(&packages).chain(&start).for_each(|again| bed.repeatable(again));
    bed.skip = vec!["survey", "preflight", "cni", "nodes", "kubeconfig", "verify"];
    assert_eq!(
        milestones(&bed.clone().sweep("reinstall"), &steps),
        steps.map(|step| format!("cp-1: {step}"))
    );

    let mut bed = cluster(&["cp-1"]);
    bed.run("uninstall").ok();
    bed.plan("prepare").ok();
    assert_eq!(milestones(&bed.sweep("prepare"), &steps), ["cp-1: kubeadm=1.33.4"]);
}

#[test]
fn a_new_cluster_of_several_control_planes_gets_no_single_machine_as_its_endpoint() {
    let mut bed = cluster(&["cp-1", "cp-2"]);
    bed.apply().assert_unchanged();
    assert_refused(&mut bed, "reinstall", "the address of the first of them as its endpoint");
    bed.run("reset").ok();
    assert_refused(&mut bed, "apply", "Set `vip`");
    bed.settings["endpoint"] = "192.0.2.2:6443".into();
    assert_refused(&mut bed, "apply", "the address of cp-2 as its endpoint");
    bed.settings.as_object_mut().unwrap().remove("endpoint");
    bed.settings["vip"] = json!({ "address": "192.0.2.100" });
    bed.apply().ok();
}
