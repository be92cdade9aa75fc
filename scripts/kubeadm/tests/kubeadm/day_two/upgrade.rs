use garboard_sdk::{json, testing::Bed};

use super::{add_pod, assert_refused, choose, cluster, milestones, node_object};
use crate::fake::kubeadm::{self as fake, API_SERVER};

const STEPS: [&str; 6] = [
    "snapshot save",
    "kubeadm upgrade apply",
    "kubeadm upgrade node",
    "evict",
    "restart kubelet",
    "kubeadm join",
];

fn raised(names: &[&str]) -> Bed {
    let mut bed = cluster(names);
    bed.settings["version"] = "1.34.3".into();
    bed
}

#[test]
fn a_snapshot_comes_first_then_all_control_planes_then_drained_kubelets_then_new_nodes() {
    let mut bed = raised(&["cp-1", "cp-2", "wk-1"]);
    add_pod(&mut bed, "web-1", "wk-1");
    bed.add_node("wk-2", ["worker"]);
    let order = [
        "cp-1: snapshot save",
        "cp-1: kubeadm upgrade apply",
        "cp-2: kubeadm upgrade node",
        "cp-1: restart kubelet",
        "cp-2: restart kubelet",
        "evict",
        "wk-1: kubeadm upgrade node",
        "wk-1: restart kubelet",
        "wk-2: kubeadm join",
    ];
    assert_eq!(milestones(&bed.plan("apply").ok(), &STEPS)[..3], order[..3]);
    assert_eq!(milestones(&bed.apply().ok(), &STEPS), order);
    for node in bed.world.cluster.all("Node") {
        assert_eq!(node["status"]["nodeInfo"]["kubeletVersion"], "v1.34.3");
        assert!(node["spec"]["unschedulable"].is_null());
    }
    bed.plan("apply").assert_unchanged();
}

#[test]
fn an_upgrade_is_finished_wherever_it_is_cut() {
    let mut bed = raised(&["cp-1", "cp-2", "wk-1"]);
    add_pod(&mut bed, "web-1", "wk-1");
    node_object(&mut bed, "cp-2")["spec"]["unschedulable"] = true.into();
    // A snapshot is taken afresh until the upgrade has begun.
    bed.repeatable("save etcd");
    bed.sweep("apply");
    assert_eq!(fake::cluster_config(&bed.world)["kubernetesVersion"], "v1.34.3");
    assert_eq!(node_object(&mut bed, "cp-2")["spec"]["unschedulable"], true);
}

#[test]
fn what_forbids_an_upgrade_stops_it_before_any_change() {
    let start = raised(&["cp-1", "cp-2", "cp-3", "wk-1"]);
    type Trouble = fn(&mut Bed);
    let cases: [(Trouble, &str); 11] = [
        (|bed| node_object(bed, "wk-1")["status"]["conditions"] = json!([]), "wk-1 is not Ready"),
        (
            |bed| {
                bed.node("wk-1").write(fake::KUBELET_CONFIG, "maxPods: 250\nresolvConf: /run/own").mode =
                    0o644
            },
            "wk-1 would lose its own maxPods in",
        ),
        (|bed| bed.settings["version"] = "1.32.9".into(), "it is at 1.33.4, and can't be downgraded"),
        (|bed| bed.settings["version"] = "1.33.3".into(), "can't be downgraded"),
        (|bed| bed.settings["version"] = "1.35.0".into(), "no minor can be skipped; go to a 1.34 first"),
        (|bed| bed.node("cp-3").set("etcd alarm", true), "etcd's member cp-3 is unhealthy: ALARM NOSPACE"),
        (|bed| bed.node("cp-2").set("api down", true), "cp-2 doesn't serve the API"),
        (
            |bed| node_object(bed, "wk-1")["status"]["nodeInfo"]["kubeletVersion"] = "v1.30.1".into(),
            "3 minors behind",
        ),
        (|bed| bed.settings["probes"] = json!({}), "apply those at the old `version` first"),
        (
            |bed| {
                let edited = bed.node("cp-2").text(API_SERVER).unwrap() + " ";
                bed.node("cp-2").write(API_SERVER, edited);
            },
            "the manifests of cp-2 were made or edited by other means",
        ),
        (
            |bed| {
                add_pod(bed, "cache", "wk-1");
                bed.world.cluster.get_mut("Pod", "shop", "cache").unwrap()["spec"]["volumes"] =
                    json!([{ "emptyDir": {} }]);
            },
            "shop/cache on wk-1 has local data in an emptyDir; move it, or set `drain.delete_local_data`",
        ),
    ];
    for (trouble, reason) in cases {
        let mut bed = start.clone();
        trouble(&mut bed);
        assert_refused(&mut bed, "apply", reason);
    }
}

#[test]
fn no_kubelet_gets_ahead_of_an_api_server() {
    let mut bed = raised(&["cp-1", "wk-1"]);
    choose(&mut bed, &["wk-1"]);
    assert_refused(&mut bed, "apply", "the API server of cp-1 is at 1.33.4");

    bed.add_node("wk-2", ["worker"]);
    choose(&mut bed, &["wk-2"]);
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("the cluster is at 1.33.4, not 1.34.3"));
    assert!(milestones(&outcome, &STEPS).is_empty());
}

#[test]
fn a_failed_upgrade_stops_there_and_keeps_its_first_snapshot() {
    let mut bed = raised(&["cp-1", "cp-2", "wk-1"]);
    bed.node("cp-2").set("fails at", "upgrade");
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("the next apply carries on"));
    assert_eq!(milestones(&outcome, &STEPS).last().unwrap(), "cp-2: kubeadm upgrade node");

    let mut growing = bed.clone();
    growing.add_node("wk-2", ["worker"]);
    choose(&mut growing, &["wk-2"]);
    assert!(growing.apply().failure().message.contains("the API server of cp-2 is at 1.33.4"));

    bed.settings["version"] = "1.34.4".into();
    assert_refused(&mut bed, "apply", "its upgrade from 1.33.4 to 1.34.3 is unfinished");
    bed.settings["version"] = "1.34.3".into();
    bed.node("cp-2").set("fails at", json!(null));
    assert_eq!(milestones(&bed.apply().ok(), &STEPS)[0], "cp-2: kubeadm upgrade node");
}

#[test]
fn a_budget_that_blocks_is_named_and_only_our_cordon_is_undone() {
    for was_cordoned in [false, true] {
        let mut bed = raised(&["cp-1", "wk-1"]);
        add_pod(&mut bed, "web-1", "wk-1");
        bed.world.cluster.insert(json!({
            "kind": "PodDisruptionBudget",
            "metadata": { "namespace": "shop", "name": "keep-web" },
            "spec": { "selector": { "matchLabels": { "app": "web" } } },
            "status": { "disruptionsAllowed": 0 },
        }));
        node_object(&mut bed, "wk-1")["spec"]["unschedulable"] = was_cordoned.into();
        let outcome = bed.apply();
        assert!(
            outcome.failure().message.contains("The disruption budget keep-web"),
            "{}",
            outcome.failure()
        );
        assert_eq!(node_object(&mut bed, "wk-1")["spec"]["unschedulable"] == true, was_cordoned);
        assert_eq!(bed.node("wk-1").text("/usr/bin/kubelet").unwrap(), "v1.33.4");
    }
}

#[test]
fn the_real_kubeadm_takes_an_upgrades_configs() {
    let mut bed = cluster(&["cp-1", "cp-2"]);
    bed.run("reset").ok();
    bed.settings["version"] = "1.32.2".into();
    bed.settings["probes"] = json!({});
    bed.settings["kubeadm"]["skip_phases"] = json!(["addon/kube-proxy"]);
    bed.settings["kubeadm"]["timeouts"] =
        json!({ "control_plane": "20m", "api_call": "2m", "etcd_call": "3m" });
    super::bring_up(&mut bed);
    for version in ["1.32.3", "1.33.4", "1.34.3"] {
        bed.settings["version"] = version.into();
        bed.on(["kubeadm", "upgrade"], move |call| {
            let config = &call.scratch_files["CONFIG"];
            assert!(
                ["patches", "addon/kube-proxy", "upgradeManifests"].iter().all(|part| config.contains(part))
            );
            assert_eq!(crate::bootstrap::real_kubeadm::validate(version, config), Ok(()), "{config}");
            crate::fake::day_two::upgrade(call)
        });
        assert_eq!(milestones(&bed.apply().ok(), &["kubeadm upgrade"]).len(), 2);
    }
}

#[test]
fn an_adopted_cluster_is_upgraded_once_its_manifests_may_be_replaced() {
    let mut bed = raised(&["cp-1", "wk-1"]);
    bed.node("cp-1").remove("/etc/kubernetes/garboard");
    assert_refused(&mut bed, "apply", "set `kubeadm.overwrite_manifests`");
    bed.settings["kubeadm"]["overwrite_manifests"] = true.into();
    bed.settings["backup"] = json!({ "recipients": ["age1operator"] });
    let steps = ["snapshot save", "write backups/test_", "kubeadm upgrade apply"];
    assert_eq!(
        milestones(&bed.apply().ok(), &steps),
        ["cp-1: snapshot save", steps[1], "cp-1: kubeadm upgrade apply"]
    );
}

#[test]
fn versions_before_1_31_get_v1beta3_and_upgrade_by_flags() {
    let mut bed = cluster(&["cp-1"]);
    bed.run("reset").ok();
    bed.settings["version"] = "1.29.9".into();
    bed.settings["probes"] = json!({});
    bed.apply().ok();
    assert_eq!(fake::cluster_config(&bed.world)["apiVersion"], "kubeadm.k8s.io/v1beta3");
    bed.settings["version"] = "1.30.5".into();
    bed.settings["backup"] = json!({ "before_upgrade": false });
    let changes = bed.plan("apply").ok().changed();
    let upgrade = "cp-1: kubeadm upgrade apply v1.30.5 --patches=/etc/kubernetes/garboard/patches --yes";
    assert!(changes.contains(&upgrade.into()) && !changes.concat().contains("snapshot"), "{changes:#?}");
}

#[test]
fn batches_are_the_hosts_to_cut_unless_the_settings_limit_them() {
    let batch = |bed: &mut Bed| {
        let groups = bed.stages("apply").unwrap()["rolling"].take();
        groups.as_array().unwrap().iter().find(|it| it["group"] == "rollout").unwrap()["batch"].clone()
    };
    let mut bed = raised(&["cp-1", "wk-1"]);
    assert_eq!(batch(&mut bed), 256);
    bed.settings["drain"]["nodes_at_once"] = 2.into();
    assert_eq!(batch(&mut bed), 2);
}

#[test]
fn a_dead_control_plane_that_is_left_out_is_reported_as_etcds_trouble() {
    let mut bed = raised(&["cp-1", "cp-2", "cp-3"]);
    bed.node("cp-3").unreachable = true;
    // The kit has no `--skip-unreachable`, with which `preflight` would pass.
    bed.only = vec!["upgrade-check"];
    assert_refused(&mut bed, "apply", "etcd's member cp-3 doesn't answer");
}
