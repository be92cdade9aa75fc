use garboard_sdk::{
    json,
    testing::{HttpReply, Reply},
};

use super::{add_pod, assert_refused, cluster, milestones, node_object};

#[test]
fn reboots_and_restarts_take_one_drained_node_at_a_time_wherever_they_are_cut() {
    for (action, step) in
        [("reboot", "systemctl reboot"), ("restart", "systemctl restart containerd kubelet")]
    {
        let mut bed = cluster(&["cp-1", "wk-1"]);
        add_pod(&mut bed, "web-1", "wk-1");
        let steps = ["patch Node cp-1", "patch Node wk-1", "evict", step];
        let [on_cp, on_wk] = ["cp-1", "wk-1"].map(|name| format!("{name}: {step}"));
        let order = [steps[0], &on_cp, steps[0], steps[1], "evict", &on_wk, steps[1]];
        assert_eq!(milestones(&bed.plan(action).ok(), &steps), order);
        bed.recurring();
        assert_eq!(milestones(&bed.sweep(action), &steps), order);
        assert!(bed.world.durable.is_empty());
    }
}

#[test]
fn no_pod_is_evicted_until_the_controller_manager_leads() {
    for (action, version) in [("reboot", "1.33.4"), ("restart", "1.33.4"), ("apply", "1.34.3")] {
        let mut bed = cluster(&["cp-1", "wk-1"]);
        bed.settings["version"] = version.into();
        add_pod(&mut bed, "web-1", "cp-1");
        let name = "kube-controller-manager";
        let metadata = json!({ "namespace": "kube-system", "name": name });
        let lease = json!({ "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata });
        bed.world.cluster.insert(lease);
        assert_eq!(milestones(&bed.plan(action).ok(), &["evict"]), ["evict"]);

        let outcome = bed.run(action);
        assert!(outcome.failure().message.contains("kube-controller-manager to renew its Lease"));
        assert_eq!(milestones(&outcome, &["patch Node", "evict"]), [""; 0]);

        bed.controller(move |world| {
            let now = world.random(12);
            world.cluster.get_mut("Lease", "kube-system", name).unwrap()["spec"]["renewTime"] = now.into();
        });
        assert_eq!(milestones(&bed.run(action).ok(), &["evict"]), ["evict"]);
    }
}

#[test]
fn a_round_that_stopped_goes_on_without_a_second_reboot() {
    let mut bed = cluster(&["cp-1", "wk-1", "wk-2"]);
    bed.node("wk-1").remove("/etc/cni/net.d");
    let outcome = bed.run("reboot");
    assert!(outcome.failure().message.contains("wk-1 to be Ready"));
    assert_eq!(node_object(&mut bed, "wk-1")["spec"]["unschedulable"], true);
    bed.node("wk-1").write("/etc/cni/net.d/10-mended.conflist", "");
    bed.chosen = Some(vec!["cp-1".into()]);
    assert_eq!(milestones(&bed.run("reboot").ok(), &["reboot"]), ["cp-1: reboot"]);
    bed.chosen = None;
    assert_eq!(milestones(&bed.run("reboot").ok(), &["reboot"]), ["wk-2: reboot"]);
    assert!(node_object(&mut bed, "wk-1")["spec"]["unschedulable"].is_null());
    assert_eq!(milestones(&bed.run("reboot").ok(), &["reboot"]).len(), 3);
}

#[test]
fn no_control_plane_goes_down_while_etcd_needs_it() {
    let mut bed = cluster(&["cp-1", "cp-2", "cp-3"]);
    bed.node("cp-3").set("etcd alarm", true);
    for action in ["reboot", "restart", "renew-certs"] {
        let outcome = bed.run(action);
        assert!(outcome.failure().message.contains("with cp-1 down, etcd would lose its quorum"));
        assert_eq!(outcome.changed(), [""; 0]);
    }
}

#[test]
fn renewed_certificates_count_only_once_they_are_served() {
    let mut bed = cluster(&["cp-1", "cp-2", "wk-1"]);
    let mut stuck = bed.clone();
    stuck.node("cp-1").set("keeps its certificate", true);
    let outcome = stuck.run("renew-certs");
    assert!(outcome.failure().message.contains("cp-1 to serve its new apiserver.crt"));
    assert_eq!(milestones(&outcome, &["certs renew"]), ["cp-1: certs renew"]);

    let mut stopped = bed.clone();
    stopped.node("cp-1").set("kubelet down", true);
    assert!(stopped.run("renew-certs").changes.is_empty());

    let mut down = bed.clone();
    ["cp-1", "cp-2"].iter().for_each(|name| down.node(name).set("api down", true));
    assert_eq!(milestones(&down.run("renew-certs").ok(), &["certs renew"]).len(), 2);

    assert_eq!(milestones(&bed.plan("renew-certs").ok(), &["certs renew"]).len(), 2);
    bed.every_run("renew the certificates");
    bed.sweep("renew-certs");
}

#[test]
fn status_shows_what_can_be_seen_and_warns_of_near_ends() {
    let mut bed = cluster(&["cp-1", "cp-2", "cp-3", "wk-1"]);
    bed.node("cp-3").unreachable = true;
    crate::fake::network::register(&mut bed.world);
    bed.world.nodes.remove("wk-1");
    let reports = bed.run("status").assert_unchanged().reports.join("\n");
    for row in [
        "cp-1 | control-plane | Ready | 1.33.4 | 1.33.4 | voter | 2",
        "cp-3 | control-plane | NotReady | 1.33.4 |  | unhealthy | unknown",
        "wk-1 | not in the inventory | Ready",
    ] {
        assert!(reports.contains(row), "{reports}");
    }
    assert!(!reports.contains("ca.crt ends"));

    bed.settings["certificate_warning"] = "73000d".into();
    ["cp-1", "cp-2"].iter().for_each(|name| bed.node(name).set("api down", true));
    let outcome = bed.run("status");
    assert!(outcome.failure().message.contains("no control plane serves the API"), "{}", outcome.failure());
    let reports = outcome.reports.join("\n");
    assert!(
        reports.contains("ca.crt ends on 2") && reports.contains("cp-1 | control-plane | unknown"),
        "{reports}"
    );
}

#[test]
fn stopped_kubelets_are_started_by_the_next_apply() {
    let mut bed = cluster(&["cp-1", "wk-1"]);
    assert_eq!(bed.plan("stop").ok().changes.len(), 2);
    bed.sweep("stop");
    bed.overrides.push(("wk-1".into(), json!({ "packages": "existing" })));
    assert_eq!(milestones(&bed.apply().ok(), &["enable kubelet --now"]).len(), 2);
}

#[test]
fn the_join_command_is_only_in_a_private_file() {
    let mut bed = cluster(&["cp-1"]);
    assert_refused(&mut bed, "join-command", "would never be Ready");
    bed.node("cp-1").remove("/etc/cni/net.d");
    bed.node("cp-1").write("/etc/cni/net.d/10-calico.conflist", "");
    bed.plan("join-command").ok();
    bed.recurring();
    bed.sweep("join-command");
    let file = &bed.world.operator.files["join-command"];
    let line = String::from_utf8_lossy(&file.content);
    assert!(
        line.starts_with("kubeadm join ") && line.contains("192.0.2.1:6443") && line.contains(" --token ")
    );
    assert_eq!(file.mode, 0o600);
    bed.settings["join_command"] = json!({ "lifetime": "25h" });
    assert_refused(&mut bed, "join-command", "at most a day");
}

#[test]
fn a_bundle_is_fetched_once_wherever_the_run_is_cut() {
    // The digest of no bytes.
    const EMPTY: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    let mut bed = cluster(&["cp-1"]);
    assert_refused(&mut bed, "bundle", "set `bundle`");
    bed.settings["bundle"] = "bundle".into();
    bed.settings["download"] =
        json!({ "architectures": ["amd64", "arm64"], "images": ["registry.k8s.io/pause:3.10"] });
    bed.on_http("GET", "https://dl.k8s.io/release/v1.33.4/bin/linux/", |_| HttpReply::new(200, EMPTY));
    bed.on_program(["curl"], |call| {
        let path = call.option("--output").unwrap();
        call.node().write(&path, "");
        Reply::ok()
    });
    bed.on_program(["skopeo"], |call| {
        let path = format!("{}/{}", call.cwd.unwrap(), call.argv.last().unwrap().split(':').nth(1).unwrap());
        call.node().write(&path, "an image");
        Reply::ok()
    });
    assert_eq!(milestones(&bed.plan("bundle").ok(), &["curl", "skopeo"]).len(), 8);
    ["curl", "skopeo"].iter().for_each(|program| bed.repeatable(program));
    bed.sweep("bundle");
    assert_eq!(bed.world.operator.text("bundle/arm64/SHA256SUMS").unwrap().lines().count(), 4);

    bed.settings["download"]["images"] = json!(["r.example:5000/etcd:3.6.5-0"]);
    bed.settings["kubeadm"]["etcd_upgrade"] = json!({ "through": "3.5.32-0" });
    assert_eq!(milestones(&bed.run("bundle").ok(), &["//r.example:5000/etcd:3.5.32-0"]).len(), 2);
}

#[test]
fn a_changed_setting_restarts_no_member_of_etcd_while_another_is_unhealthy() {
    let mut bed = cluster(&["cp-1", "cp-2", "cp-3"]);
    bed.settings["kubeadm"]["extra_args"]["etcd"]["snapshot-count"] = 5000.into();
    bed.node("cp-3").set("etcd alarm", true);
    assert_refused(&mut bed, "apply", "with cp-1 down, etcd would lose its quorum");
    bed.node("cp-3").set("etcd alarm", false);
    bed.apply().ok();
}

#[test]
fn a_kubelet_that_can_not_be_disabled_is_not_stopped() {
    let mut bed = cluster(&["cp-1"]);
    bed.node("cp-1").set("read-only /etc", true);
    assert_refused(&mut bed, "stop", "would start again at the next boot");
}
