use garboard_sdk::{Code, json};

use super::{assert_fails, assert_refused, blank, kubeadm_runs, live};
use crate::fake::kubeadm::{self as fake, API_SERVER, FATAL, KUBELET_CONFIG, KUBELET_FLAGS};

#[test]
fn settings_at_birth_need_no_restart() {
    let kubeadm = json!({
        "extra_args": { "api_server": { "v": 2 }, "etcd": { "snapshot-count": 5 }, "kubelet": { "v": 3 } },
        "kubelet_configuration": { "maxPods": 50 },
    });
    let mut bed = blank(&["cp-1", "cp-2", "wk-1"], json!({ "kubeadm": kubeadm, "probes": {} }));
    let outcome = bed.sweep("apply");
    assert!(!outcome.reports.iter().any(|report| report.starts_with("disrupt")), "{:?}", outcome.reports);
    let manifest = bed.node("cp-2").text(API_SERVER).unwrap();
    assert!(manifest.contains("--v=2") && manifest.contains(r#""failureThreshold":30"#), "{manifest}");
    assert!(bed.node("wk-1").text(KUBELET_CONFIG).unwrap().contains("maxPods"));
}

#[test]
fn an_argument_reaches_each_control_plane_and_leaves_again() {
    let mut bed = live(&["cp-1", "cp-2", "wk-1"], json!({}));
    let before = bed.node("cp-2").text(API_SERVER);
    bed.settings["kubeadm"]["extra_args"] = json!({ "api_server": { "v": 4 } });
    let both = ["cp-1", "cp-2"].map(|node| format!("{node}: kubeadm init phase control-plane all"));
    assert_eq!(kubeadm_runs(&bed.plan("apply").ok()), both);
    // It is made again until it is known to work, and writes the same manifests each time.
    for change in [
        "kubeadm init phase control-plane",
        "write /etc/kubernetes/garboard/previous",
        "remove /etc/kubernetes/garboard/previous",
    ] {
        bed.repeatable(change);
    }
    assert_eq!(kubeadm_runs(&bed.sweep("apply")), both);
    assert!(bed.node("cp-2").text(API_SERVER).unwrap().contains("--v=4"));
    assert_eq!(
        fake::cluster_config(&bed.world)["apiServer"]["extraArgs"],
        json!([{ "name": "v", "value": "4" }])
    );

    bed.settings["kubeadm"]["extra_args"] = json!({});
    bed.sweep("apply");
    assert_eq!(bed.node("cp-2").text(API_SERVER), before);
    assert_eq!(fake::cluster_config(&bed.world)["apiServer"]["extraArgs"], json!([]));
}

#[test]
fn a_later_proxy_reaches_the_control_plane() {
    let mut bed = live(&["cp-1", "wk-1"], json!({}));
    bed.settings["proxy"] = json!({ "https": "http://proxy.example.com:3128" });
    bed.apply().ok();
    assert!(bed.node("cp-1").text(API_SERVER).unwrap().contains("proxy.example.com"));
    bed.apply().assert_unchanged();
}

#[test]
fn a_change_that_breaks_a_control_plane_is_taken_back_and_goes_no_further() {
    let mut bed = live(&["cp-1", "cp-2", "wk-1"], json!({}));
    let before = bed.node("cp-1").text(API_SERVER);
    bed.settings["kubeadm"]["extra_args"] = json!({ "api_server": { FATAL: 1 } });
    let outcome = bed.apply();
    assert_fails(&outcome, &["the new kube-apiserver of cp-1", "back in place"]);
    assert_eq!(kubeadm_runs(&outcome).len(), 1);
    assert_eq!(bed.node("cp-1").text(API_SERVER), before);
    assert!(fake::cluster_config(&bed.world)["apiServer"]["extraArgs"].is_null());
}

#[test]
fn manifests_that_others_made_or_edited_are_replaced_only_with_consent() {
    let mut adopted =
        blank(&["cp-1", "wk-1"], json!({ "kubeadm": { "extra_args": { "api_server": { "v": 2 } } } }));
    let theirs = json!({ "apiServer": { "extraArgs": [{ "name": "v", "value": "2" }] } });
    fake::init_by_hand(&mut adopted.world, "cp-1", theirs);
    assert_eq!(kubeadm_runs(&adopted.apply().ok()), ["wk-1: kubeadm join"]);

    let mut edited = live(&["cp-1", "wk-1"], json!({}));
    let manifest = edited.node("cp-1").text(API_SERVER).unwrap();
    edited.node("cp-1").write(API_SERVER, manifest + "\n# edited\n");
    edited.apply().assert_unchanged();

    for mut bed in [adopted, edited] {
        bed.settings["kubeadm"]["extra_args"] = json!({ "api_server": { "v": 4 } });
        assert_refused(&mut bed, &["overwrite_manifests"]);
        assert_eq!(bed.apply().failure().code, Code::Waiting);
        bed.settings["kubeadm"]["overwrite_manifests"] = true.into();
        bed.apply().ok();
        assert!(bed.node("cp-1").text(API_SERVER).unwrap().contains("--v=4"));
    }
}

#[test]
fn what_cannot_change_is_reported() {
    let mut bed = live(&["cp-1", "wk-1"], json!({}));
    bed.settings["kubeadm"]["sans"] = json!(["api.example.com"]);
    bed.settings["image_repository"] = "mirror.example.com".into();
    let reports = bed.apply().assert_unchanged().reports.join("\n");
    assert!(
        reports.contains("without \"api.example.com\"") && reports.contains("imageRepository"),
        "{reports}"
    );
    bed.settings["kubeadm"]["extra_args"] = json!({ "api_server": { "etcd-prefix": "/other" } });
    assert_refused(&mut bed, &["etcd-prefix"]);
}

#[test]
fn the_kubelets_settings_arrive_and_leave_but_spelling_restarts_nothing() {
    let mut bed = live(&["cp-1", "wk-1"], json!({}));
    let flags = bed.node("wk-1").text(KUBELET_FLAGS);
    bed.settings["kubeadm"]["kubelet_configuration"] = json!({ "syncFrequency": "60s" });
    assert!(!bed.apply().ok().changed().iter().any(|change| change.contains("restart")));

    bed.settings["kubeadm"]["kubelet_configuration"] = json!({ "syncFrequency": "5s", "maxPods": 50 });
    bed.settings["kubeadm"]["extra_args"] = json!({ "kubelet": { "v": 3 } });
    assert!(bed.sweep("apply").changed().contains(&"wk-1: systemctl restart kubelet".into()));
    assert!(bed.node("wk-1").text(KUBELET_FLAGS).unwrap().contains("--node-ip=192.0.2.2 --v=3"));

    bed.settings["kubeadm"] = json!({});
    bed.sweep("apply");
    let config = bed.node("wk-1").text(KUBELET_CONFIG).unwrap();
    assert!(config.contains("1m0s") && !config.contains("maxPods"), "{config}");
    assert_eq!(bed.node("wk-1").text(KUBELET_FLAGS), flags);
}

#[test]
fn a_change_that_breaks_a_kubelet_is_taken_back() {
    let mut bed = live(&["cp-1", "wk-1"], json!({}));
    let before = bed.node("wk-1").text(KUBELET_CONFIG);
    bed.overrides.push((
        "wk-1".into(),
        json!({ "kubeadm": { "kubelet_configuration": { "featureGates": { FATAL: true } } } }),
    ));
    assert_fails(&bed.apply(), &["put back", "failed to run Kubelet"]);
    assert_eq!(bed.node("wk-1").text(KUBELET_CONFIG), before);
}

#[test]
fn bad_settings_come_in_one_report() {
    let kubeadm = json!({ "sans": ["a b"], "extra_args": { "etcd": { "--v": 1 } }, "init_command": ["x", "{{TOKEN}}"] });
    let settings =
        json!({ "endpoint": "https://api", "vip": { "address": "192.0.2.2" }, "kubeadm": kubeadm });
    let parts = ["HOST:PORT", "the address of wk-1", "`a b`", "without dashes", "can't fill in"];
    assert_refused(&mut blank(&["cp-1", "wk-1"], settings), &parts);
}

#[test]
fn settings_that_only_a_new_cluster_gets_are_warned_of() {
    let mut bed = live(&["cp-1", "wk-1"], json!({}));
    bed.secret("key", "the key of another authority");
    bed.settings["ca"] = json!({ "certificate": "another", "key": { "secret": "key" } });
    bed.settings["kubeadm"]["api_port"] = 7443.into();
    bed.settings["kubeadm"]["skip_phases"] = json!(["addon/kube-proxy"]);
    let reports = bed.apply().assert_unchanged().reports.join("\n");
    for part in ["listens on 6443", "its CA is not `ca`", "doesn't remove the DaemonSet kube-proxy"] {
        assert!(reports.contains(part), "{reports}");
    }
}
