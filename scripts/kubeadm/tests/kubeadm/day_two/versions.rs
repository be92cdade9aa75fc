//! A live cluster on its way through the minors.

use garboard_sdk::{
    Json, json,
    testing::{Bed, Reply},
};

use super::{add_pod, assert_refused, choose, cluster, milestones};
use crate::{
    fake::{
        kubeadm::{self as fake, API_SERVER},
        machine::CONFIG,
    },
    prepare::add_bundle,
    versions::OPEN_FILES,
};

const ETCD: &str = "/etc/kubernetes/manifests/etcd.yaml";
const OLD_ETCD: &str = "/etc/kubernetes/garboard/etcd-before-patch.yaml";

/// Made anew, with these settings over the usual ones.
fn made_with(names: &[&str], settings: Json) -> Bed {
    let mut bed = cluster(names);
    bed.run("reset").ok();
    garboard_cluster::documents::merge(&mut bed.settings, &settings);
    bed.apply().ok();
    bed
}

fn edit(bed: &mut Bed, node: &str, path: &str, from: &str, to: &str) {
    let old = bed.node(node).text(path).unwrap();
    assert!(old.contains(from), "{old}");
    bed.node(node).write(path, old.replace(from, to)).mode = 0o600;
}

#[test]
fn an_old_containerd_is_replaced_in_the_drained_turn_wherever_the_run_is_cut() {
    let mut bed = made_with(&["cp-1", "wk-1"], json!({ "version": "1.34.3" }));
    add_pod(&mut bed, "web-1", "wk-1");
    bed.settings["version"] = "1.35.0".into();
    bed.plan("apply").ok();
    let steps =
        ["kubeadm upgrade apply", "evict", OPEN_FILES, "containerd.io containerd-", "restart kubelet"];
    let order = [
        "cp-1: kubeadm upgrade apply",
        &format!("cp-1: {OPEN_FILES}"),
        "cp-1: containerd.io containerd-",
        "cp-1: restart kubelet",
        "evict",
        &format!("wk-1: {OPEN_FILES}"),
        "wk-1: containerd.io containerd-",
        "wk-1: restart kubelet",
    ];
    bed.repeatable("save etcd");
    bed.repeatable("apt-mark");
    bed.repeatable("systemctl restart containerd");
    assert_eq!(milestones(&bed.sweep("apply"), &steps), order);
    assert_eq!(bed.node("wk-1").fact("package containerd.io"), "installed hold 1-1.1");
    assert!(bed.node("wk-1").text(OPEN_FILES).unwrap().ends_with("\n[Service]\nLimitNOFILE=1048576\n"));
}

#[test]
fn a_patch_upgrade_leaves_an_old_containerd_alone() {
    let mut made = made_with(&["cp-1", "wk-1"], json!({ "version": "1.35.1" }));
    for node in made.world.nodes.values_mut() {
        node.write("/usr/bin/containerd", "containerd github.com/containerd/containerd 1.7.24");
        node.remove(OPEN_FILES);
    }
    made.settings["version"] = "1.35.2".into();
    for settings in [
        json!({}),
        json!({ "containerd": { "source": "existing" } }),
        json!({ "preflight": { "any_os": true } }),
    ] {
        let mut bed = made.clone();
        garboard_cluster::documents::merge(&mut bed.settings, &settings);
        let steps = milestones(&bed.apply().ok(), &["containerd", "restart kubelet"]);
        assert_eq!(steps, ["cp-1: restart kubelet", "wk-1: restart kubelet"], "{settings}");
    }
}

#[test]
fn a_kubelet_that_was_installed_ahead_of_its_turn_still_gets_a_new_containerd() {
    let mut bed = made_with(&["cp-1", "wk-1"], json!({ "version": "1.34.3" }));
    bed.settings["version"] = "1.35.0".into();
    bed.node("wk-1").write("/usr/bin/kubelet", "v1.35.0");
    bed.apply().ok();
    assert_eq!(bed.node("wk-1").fact("package containerd.io"), "installed hold 1-1.1");
}

#[test]
fn mirrors_that_the_new_containerd_cant_load_stop_the_upgrade_before_the_control_plane() {
    let mut bed = made_with(&["cp-1", "wk-1"], json!({ "version": "1.34.3" }));
    let mirrors =
        "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry.mirrors.'docker.io']\nendpoint = []";
    bed.node("wk-1").write(CONFIG, mirrors);
    bed.settings["version"] = "1.35.0".into();

    // What Docker offers is known only once its repository is added.
    let outcome = bed.clone().apply();
    assert!(outcome.failure().message.contains("containerd.io 2.2.0, whose CRI"), "{}", outcome.failure());
    assert_eq!(milestones(&outcome, &["kubeadm upgrade", "apt-get install"]), [""; 0]);

    bed.node("wk-1").set("stock containerd", "2.2.1-0ubuntu1");
    assert_refused(&mut bed, "apply", "move them into `containerd.registries`");
    bed.node("wk-1").set("stock containerd", "2.2.2-0ubuntu1");
    bed.apply().ok();
    assert_eq!(bed.node("wk-1").text(CONFIG).unwrap(), mirrors);
}

#[test]
fn a_member_with_no_config_doesnt_adopt_that_of_dockers_package() {
    let mut bed = cluster(&["cp-1"]);
    bed.node("cp-1").remove(CONFIG);
    bed.apply().assert_unchanged();
    bed.settings["containerd"] = json!({ "source": "docker" });
    ["apt-mark", "systemctl restart containerd"].iter().for_each(|again| bed.repeatable(again));
    bed.sweep("apply");
    let config = bed.node("cp-1").text(CONFIG).unwrap();
    assert!(config.contains("SystemdCgroup = true") && !config.contains("disabled_plugins"), "{config}");
}

#[test]
fn a_repository_without_a_new_containerd_stops_the_upgrade_before_the_control_plane() {
    let mut bed = made_with(&["cp-1", "wk-1"], json!({ "version": "1.34.3" }));
    bed.settings["version"] = "1.35.0".into();
    bed.on(["apt-cache", "policy"], |_| Reply::out("  Candidate: 1.7.24-1\n"));
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("set `apt.docker.url`"), "{}", outcome.failure());
    assert_eq!(milestones(&outcome, &["kubeadm upgrade", "apt-get install"]), [""; 0]);
}

#[test]
fn another_source_of_containerd_waits_for_a_drain() {
    let mut bed = cluster(&["cp-1", "wk-1"]);
    add_pod(&mut bed, "web-1", "wk-1");
    bed.overrides.push(("wk-1".into(), json!({ "containerd": { "source": "docker" } })));
    let steps = ["evict", "apt-get install", "kubeadm upgrade"];
    assert_eq!(milestones(&bed.run("prepare").ok(), &steps), [""; 0]);
    assert_eq!(milestones(&bed.apply().ok(), &steps), ["evict", "wk-1: apt-get install"]);
    bed.apply().assert_unchanged();
}

#[test]
fn an_upgrade_needs_no_dpkg_but_a_new_enough_containerd() {
    let mut bed = cluster(&["cp-1", "wk-1"]);
    bed.settings["packages"] = "existing".into();
    bed.settings["preflight"] = json!({ "any_os": true });
    bed.skip = vec!["prepare"];
    let raise = |bed: &mut Bed, version: &str| {
        bed.settings["version"] = version.into();
        for node in bed.world.nodes.values_mut() {
            node.set("no dpkg", true);
            for name in ["kubeadm", "kubelet", "kubectl"] {
                node.write(&format!("/usr/bin/{name}"), format!("v{version}"));
            }
        }
        bed.apply()
    };
    assert_eq!(milestones(&raise(&mut bed, "1.34.3").ok(), &["kubeadm upgrade"]).len(), 2);
    let outcome = raise(&mut bed, "1.35.0");
    assert!(outcome.failure().message.contains("wk-1 has containerd 1.7.24; give it 1.7.28 or later"));
    assert_eq!(milestones(&outcome, &["kubeadm upgrade"]), [""; 0]);
}

#[test]
fn etcd_crosses_a_minor_only_from_a_late_patch() {
    let mut bed = cluster(&["cp-1", "cp-2", "cp-3"]);
    bed.settings["version"] = "1.34.3".into();
    bed.settings["kubeadm"]["etcd_upgrade"] = Json::Null;
    assert_refused(&mut bed, "apply", "Set `kubeadm.etcd_upgrade: { through: 3.5.32-0 }`");
    bed.settings["kubeadm"]["etcd_upgrade"] = json!({ "through": "3.5.26-0" });
    assert_refused(&mut bed, "apply", "names `3.5.26-0`");
    bed.settings["kubeadm"]["etcd_upgrade"] = json!({ "through": "3.5.32-0" });
    choose(&mut bed, &["cp-1"]);
    assert_refused(&mut bed, "apply", "add cp-2 to `--nodes`");
    bed.chosen = None;

    let mut failing = bed.clone();
    let old = failing.node("cp-1").text(ETCD);
    failing.settings["kubeadm"]["etcd_upgrade"]["through"] = format!("3.5.32-{}", fake::FATAL).into();
    assert!(failing.apply().failure().message.contains("etcd's old manifest is back in place"));
    assert_eq!(failing.node("cp-1").text(ETCD), old);

    bed.plan("apply").ok();
    bed.on(["kubeadm", "upgrade", "apply"], |call| {
        assert!(call.world.nodes.values().all(|node| node.text(ETCD).unwrap().contains("/etcd:3.5.32-0")));
        crate::fake::day_two::upgrade(call)
    });
    assert_eq!(milestones(&bed.apply().ok(), &["images pull"]).len(), 3);
    bed.apply().assert_unchanged();
}

#[test]
fn the_gate_of_loopback_goes_with_the_upgrade_and_a_detour_stands_in() {
    let settings = json!({ "version": "1.34.3", "loopback": true, "endpoint": "192.0.2.1" });
    let mut bed = made_with(&["cp-1"], settings);
    let gate =
        |bed: &Bed| fake::cluster_config(&bed.world)["featureGates"]["ControlPlaneKubeletLocalMode"].take();
    assert_eq!(gate(&bed), false);
    bed.settings["version"] = "1.35.0".into();
    bed.apply().ok();
    assert_eq!(gate(&bed), Json::Null);

    bed.add_node("cp-2", ["control-plane"]);
    let steps = ["-j DNAT", "kubeadm join", "-X GARBOARD-DETOUR"];
    let outcome = bed.apply().ok();
    assert_eq!(milestones(&outcome, &steps), steps.map(|step| format!("cp-2: {step}")));
    assert_eq!(milestones(&outcome, &["192.0.2.2 6443 127.0.0.1:6443"]).len(), 1);
}

#[test]
fn kube_vip_starts_at_1_28_and_an_upgrade_restarts_it() {
    let mut bed = cluster(&["cp-1"]);
    bed.run("reset").ok();
    bed.settings["vip"] = json!({ "address": "192.0.2.100" });
    let mut oldest = bed.clone();
    oldest.settings["version"] = "1.28.15".into();
    oldest.on(["kubeadm", "init"], |call| {
        assert!(
            !call.node().text("/etc/kubernetes/manifests/kube-vip.yaml").unwrap().contains("super-admin")
        );
        fake::init(call)
    });
    oldest.apply().ok();

    bed.apply().ok();
    bed.settings["version"] = "1.33.5".into();
    let steps = ["kubeadm upgrade", "restart kubelet", "end_containers kube-vip"];
    let (mut bad_kubelet, mut bad_vip) = (bed.clone(), bed.clone());
    bad_kubelet.on(["systemctl", "restart", "kubelet"], |call| {
        call.node().set("kubelet down", true);
        Reply::ok()
    });
    let outcome = bad_kubelet.apply();
    assert!(outcome.failure().message.contains("the kubelet of cp-1"), "{}", outcome.failure());
    assert_eq!(milestones(&outcome, &steps[2..]), [""; 0]);
    bad_vip.on_label("look for a static pod's process", |_| Reply::ok());
    assert!(bad_vip.apply().failure().message.contains("kube-vip to run again on cp-1"));

    assert_eq!(milestones(&bed.apply().ok(), &steps), steps.map(|step| format!("cp-1: {step}")));
}

#[test]
fn a_new_node_gets_the_live_clusters_pause_image_and_its_ranges_past_the_proxy() {
    let own = json!({ "kubeadm": { "cluster_configuration": { "imageRepository": "r.example/k8s" } } });
    let mut bed = made_with(&["cp-1"], own);
    assert!(bed.node("cp-1").text(CONFIG).unwrap().contains("r.example/k8s/pause:"));

    bed.settings["kubeadm"]["cluster_configuration"] = json!({});
    edit(&mut bed, "cp-1", API_SERVER, "registry.k8s.io/", "r.example/k8s/");
    edit(&mut bed, "cp-1", API_SERVER, "--secure-port=6443", "--service-cluster-ip-range=172.20.0.0/16");
    bed.add_node("wk-1", ["worker"]);
    bed.settings["proxy"] = json!({ "http": "http://proxy:3128" });
    bed.run("prepare").ok();
    for name in ["cp-1", "wk-1"] {
        let node = bed.node(name);
        assert!(node.text(CONFIG).unwrap().contains("r.example/k8s/pause:"), "{name}");
        let unit = node.text("/etc/systemd/system/containerd.service.d/garboard-proxy.conf").unwrap();
        assert!(unit.contains(",172.20.0.0/16,"), "{unit}");
    }
}

#[test]
fn a_later_minor_can_be_looked_at_and_backed_up_but_not_changed() {
    let mut bed = cluster(&["cp-1", "wk-1"]);
    bed.settings["version"] = "1.39.0".into();
    bed.settings["backup"] = json!({ "recipients": ["age1operator"] });
    for action in ["apply", "reset", "reboot"] {
        assert_refused(&mut bed, action, "knows Kubernetes up to 1.38");
    }
    bed.run("status").ok();
    assert_eq!(milestones(&bed.run("backup").ok(), &["snapshot save"]), ["cp-1: snapshot save"]);
}

#[test]
fn etcds_step_to_a_late_patch_is_finished_wherever_it_is_cut() {
    let mut bed = cluster(&["cp-1", "cp-2"]);
    bed.settings["version"] = "1.34.3".into();
    bed.settings["kubeadm"]["etcd_upgrade"] = json!({ "through": "3.5.32-0" });
    // A snapshot is taken afresh until an API server has moved, and so would name either image.
    bed.settings["backup"] = json!({ "before_upgrade": false });
    bed.repeatable("kubeadm config images pull");
    ["write", "remove"].iter().for_each(|verb| bed.repeatable(&format!("{verb} {OLD_ETCD}")));
    assert_eq!(milestones(&bed.sweep("apply"), &["images pull"]), ["cp-1: images pull", "cp-2: images pull"]);
}

#[test]
fn with_a_bundle_etcd_is_stopped_only_for_an_image_that_the_node_has() {
    let mut bed = cluster(&["cp-1"]);
    bed.settings["version"] = "1.34.3".into();
    bed.settings["bundle"] = "bundle".into();
    bed.settings["kubeadm"]["etcd_upgrade"] = json!({ "through": "3.5.32-0" });
    add_bundle(&mut bed, "1.34.3");
    bed.plan("apply").ok();
    let outcome = bed.apply();
    assert!(
        outcome.failure().message.contains("lacks registry.k8s.io/etcd:3.5.32-0"),
        "{}",
        outcome.failure()
    );
    assert_eq!(milestones(&outcome, &[ETCD]), [""; 0]);
    bed.node("cp-1").set("image registry.k8s.io/etcd:3.5.32-0", "");
    bed.apply().ok();
}

#[test]
fn a_lone_etcd_that_a_cut_off_run_left_down_gets_its_old_manifest_back() {
    let mut bed = cluster(&["cp-1"]);
    bed.settings["version"] = "1.34.3".into();
    bed.settings["kubeadm"]["etcd_upgrade"] = json!({ "through": format!("3.5.32-{}", fake::FATAL) });
    bed.controller(|world| {
        let node = world.node("cp-1");
        let is_down = node.text(ETCD).unwrap().contains(fake::FATAL);
        node.unreachable = is_down && node.fact("is back").is_null();
        node.set("api down", is_down.then_some(true));
        world.cluster.unreachable = is_down;
    });
    bed.apply().failure();
    let node = bed.node("cp-1");
    assert!(node.text(ETCD).unwrap().contains(fake::FATAL));
    node.set("is back", true);
    node.unreachable = false;

    // Data that a later minor may have opened never goes back to an earlier one.
    let mut moved_on = bed.clone();
    edit(&mut moved_on, "cp-1", ETCD, "etcd:3.5.32", "etcd:3.6.5");
    assert_eq!(milestones(&moved_on.apply(), &[ETCD]), [""; 0]);

    bed.settings["kubeadm"]["etcd_upgrade"]["through"] = "3.5.32-0".into();
    assert_eq!(milestones(&bed.apply().ok(), &[ETCD]).len(), 2);
    assert!(!bed.node("cp-1").exists(OLD_ETCD));
}

#[test]
fn behind_a_proxy_a_new_node_restarts_no_other_or_is_refused() {
    let mut bed = made_with(&["cp-1", "wk-1"], json!({ "proxy": { "http": "http://proxy:3128" } }));
    bed.add_node("wk-2", ["worker"]);
    let outcome = bed.apply().ok();
    assert_eq!(
        milestones(&outcome, &["restart containerd", "garboard-proxy.conf", "patches/"])
            .iter()
            .find(|it| !it.starts_with("wk-2")),
        None
    );
    assert!(!outcome.reports.iter().any(|line| line.starts_with("disrupt")), "{:?}", outcome.reports);

    bed.add_node("wk-3", ["worker"]).info.cluster_address = "198.51.100.7".into();
    assert_refused(&mut bed, "apply", "Add a range such as 198.51.100.0/24 to `proxy.no_proxy`");
    bed.settings["proxy"]["no_proxy"] = json!(["198.51.0.0/16"]);
    bed.apply().ok();
    assert!(bed.node("cp-1").text(API_SERVER).unwrap().contains("198.51.0.0/16"));
    bed.apply().assert_unchanged();
}

#[test]
fn nodes_that_a_live_control_plane_exempts_one_by_one_stay_so() {
    let mut bed = made_with(&["cp-1", "wk-1"], json!({ "proxy": { "http": "http://proxy:3128" } }));
    for node in bed.world.nodes.values_mut() {
        for path in Vec::from_iter(node.files.keys().cloned()) {
            if let Some(text) = node.text(&path).filter(|text| text.contains("192.0.2.0/24,")) {
                node.write(&path, text.replace("192.0.2.0/24,", "192.0.2.1,192.0.2.2,"));
            }
        }
    }
    bed.plan("prepare").assert_unchanged();
    bed.add_node("wk-2", ["worker"]);
    assert_refused(&mut bed, "apply", "Add a range such as 192.0.2.0/24");
}

#[test]
fn objects_that_the_next_minor_has_dropped_stop_an_upgrade() {
    let mut bed = made_with(&["cp-1"], json!({ "version": "1.36.2" }));
    bed.settings["version"] = "1.37.1".into();
    let (version, metadata) = ("scheduling.k8s.io/v1alpha2", json!({ "namespace": "ml", "name": "train" }));
    bed.world.cluster.insert(json!({ "apiVersion": version, "kind": "Workload", "metadata": metadata }));
    assert_refused(&mut bed, "apply", "has no Workload of scheduling.k8s.io/v1alpha2");
    bed.world.cluster.remove("Workload", "ml", "train");
    bed.plan("apply").ok();
}
