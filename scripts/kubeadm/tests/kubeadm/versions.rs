//! What goes with a version of Kubernetes on a new node, and the settings that are refused early.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Reply},
};

use crate::{
    fake::machine::{CONFIG, place_containerd},
    prepare::{count, file, join, worker},
};

const SOURCE: &str = "/etc/apt/sources.list.d/garboard-kubernetes.sources";
pub const OPEN_FILES: &str = "/etc/systemd/system/containerd.service.d/00-garboard-open-files.conf";

#[track_caller]
fn assert_refused(bed: &mut Bed, parts: &[&str]) {
    let outcome = bed.apply();
    let report = &outcome.failure().message;
    assert!(parts.iter().all(|part| report.contains(part)), "{report}");
    assert_eq!(outcome.changed(), [""; 0]);
}

#[test]
fn a_new_node_gets_a_held_containerd_that_goes_with_its_version() {
    for (version, stock, package) in [
        ("1.34.3", "1.6.20~ds1-1+b1", "containerd"),
        ("1.35.0", "1.7.24~ds1-6", "containerd.io"),
        ("1.37.1", "2.2.1-0ubuntu1~24.04.2", "containerd"),
        ("1.38.0", "1.7.24~ds1-6", "containerd.io"),
    ] {
        let mut bed = worker(json!({ "version": version }));
        bed.node("wk-1").set("stock containerd", stock);
        assert_eq!(
            count(&bed.plan("apply").ok(), "garboard-docker.sources"),
            usize::from(package != "containerd")
        );
        bed.apply().ok();
        assert_eq!(bed.node("wk-1").fact(&format!("package {package}")), "installed hold 1-1.1", "{version}");
        assert_eq!(bed.node("wk-1").exists(OPEN_FILES), version != "1.34.3", "{version}");
        bed.apply().assert_unchanged();
    }
}

#[test]
fn a_containerd_that_cant_be_made_new_enough_is_refused() {
    for (source, packages, way_out) in [
        (json!("existing"), &["containerd"][..], "upgrade it, since"),
        (json!("distribution"), &["containerd"], "remove `containerd.source`"),
        (Json::Null, &[], "it is from no package"),
        (Json::Null, &["containerd", "docker.io"], "would remove docker.io"),
    ] {
        let mut bed = worker(json!({ "version": "1.37.1", "containerd": { "source": source } }));
        place_containerd(bed.node("wk-1"), "1.7.24", "version = 2");
        for name in packages {
            bed.node("wk-1").set(&format!("package {name}"), "installed install 1");
        }
        join(&mut bed);
        assert_refused(&mut bed, &["wk-1: Kubernetes 1.37.1 needs containerd 2.2.0 or later", way_out]);
    }
}

#[test]
fn fresh_lists_decide_for_a_new_node_and_a_member_is_told_to_fetch_them() {
    let mut bed = worker(json!({ "version": "1.37.1", "containerd": { "source": "distribution" } }));
    bed.node("wk-1").set("stale containerd", "1.7.12-0ubuntu4");
    let (mut member, mut hopeless) = (bed.clone(), bed.clone());
    bed.node("wk-1").set("stock containerd", "2.2.1-0ubuntu1~24.04.2");
    assert!(bed.plan("apply").ok().known_after_apply().contains(&"containerd on wk-1".into()));
    bed.apply().ok();

    assert!(hopeless.apply().failure().message.contains("apt lists only 1.7.24"));
    assert!(!hopeless.node("wk-1").exists("/usr/bin/containerd"));
    join(&mut member);
    assert_refused(&mut member, &["apt lists only 1.7.12", "run `apt-get update` there"]);
}

#[test]
fn a_bad_source_that_a_cut_off_run_left_is_taken_back_by_the_next() {
    const DOCKER: &str = "/etc/apt/sources.list.d/garboard-docker.sources";
    let settings = json!({ "containerd": { "source": "docker" }, "apt": { "docker": { "url": "http://typo.example" } } });
    let mut bed = worker(settings);
    bed.on(["apt-get", "update"], |call| match call.node().text(DOCKER) {
        Some(source) if source.contains("typo") => {
            if call.node().fact("was cut off").is_null() {
                call.node().set("was cut off", true);
                return Reply::error(Code::Unreachable);
            }
            Reply::fail(
                100,
                "E: The repository 'http://typo.example trixie Release' does not have a Release file.",
            )
        }
        _ => Reply::ok(),
    });
    bed.apply().failure();
    assert!(file(&mut bed, DOCKER).contains("typo"));

    let mut without = bed.clone();
    bed.settings["apt"] = json!({});
    bed.apply().ok();
    assert!(file(&mut bed, DOCKER).contains("download.docker.com"));
    without.settings["containerd"] = json!({});
    without.apply().ok();
    assert!(!without.node("wk-1").exists(DOCKER));
    without.apply().assert_unchanged();
}

#[test]
fn a_member_at_its_version_keeps_an_old_containerd() {
    let mut bed = worker(json!({ "version": "1.34.3" }));
    bed.apply().ok();
    join(&mut bed);
    for name in ["kubeadm", "kubelet", "kubectl"] {
        bed.node("wk-1").write(&format!("/usr/bin/{name}"), "v1.37.1");
    }
    bed.settings["version"] = "1.37.1".into();
    bed.apply().assert_unchanged();
}

#[test]
fn a_containerd_whose_dump_hides_the_cri_is_configured_all_the_same() {
    let mut bed = worker(json!({}));
    place_containerd(bed.node("wk-1"), "v2.0.4", "version = 2\n");
    bed.apply().ok();
    assert!(file(&mut bed, CONFIG).contains("SystemdCgroup = true"));
    bed.apply().assert_unchanged();
}

#[test]
fn a_source_whose_first_update_fails_is_taken_back() {
    let expired = "The following signatures were invalid: EXPKEYSIG 234654DA9A296436";
    let warning =
        format!("W: Failed to fetch https://pkgs.k8s.io/core:/stable:/v1.33/deb/InRelease  {expired}\n");
    for reply in [Reply::fail(100, format!("W: GPG error: {expired}")), Reply::fail(0, warning)] {
        let mut bed = worker(json!({}));
        bed.on(
            ["apt-get", "update"],
            move |call| if call.node().exists(SOURCE) { reply.clone() } else { Reply::ok() },
        );
        let message = bed.apply().failure().message.clone();
        assert!(message.contains("`apt.kubernetes`") && message.contains("key has expired"), "{message}");
        assert!(!bed.node("wk-1").exists(SOURCE));
    }
}

#[test]
fn a_mirror_keeps_the_key_of_its_own_folder() {
    let mut bed = worker(json!({ "apt": { "kubernetes": { "url": "http://apt.example/{minor}" } } }));
    bed.apply().ok();
    assert!(
        file(&mut bed, "/etc/apt/keyrings/garboard-kubernetes.asc").contains("apt.example/1.33/Release.key")
    );
}

#[test]
fn misspelt_kubelet_fields_and_overrides_of_the_whole_cluster_are_refused_before_anything_connects() {
    let fields = json!({
        "maxpods": 200,
        "authentication": { "anonymous": { "enable": false } },
        "evictionHard": { "memory.available": "1Gi" },
        "somethingElse": 1,
    });
    let mut bed = worker(json!({ "version": "1.36.2", "kubeadm": { "kubelet_configuration": fields } }));
    let own = json!({ "kubelet_configuration": { "failSwapOnn": false }, "extra_args": { "api_server": { "v": 4 } } });
    bed.overrides.push(("wk-1".into(), json!({ "version": "1.36.1", "kubeadm": own })));
    bed.overrides.push(("cp-1".into(), json!({ "version": "1.36.2", "cri_socket": "unix:///run/own.sock" })));
    let parts = [
        "no field `maxpods`; did you mean `maxPods`?",
        "did you mean `authentication.anonymous.enabled`?",
        "no field `somethingElse`",
        "`overrides` of wk-1: the kubelet has no field `failSwapOnn`; did you mean `failSwapOn`?",
        "`overrides` sets `version` for wk-1",
        "`overrides` sets `kubeadm.extra_args.api_server` for wk-1",
    ];
    assert_refused(&mut bed, &parts);
    let outcome = bed.apply();
    assert!(outcome.calls.is_empty());
    assert_eq!(outcome.failure().message.lines().count(), parts.len());
}

#[test]
fn a_kubelet_that_is_newer_than_our_list_may_have_new_fields() {
    let mut bed =
        worker(json!({ "version": "1.38.0", "kubeadm": { "kubelet_configuration": { "brandNew": 1 } } }));
    bed.plan("apply").ok();
    bed.settings["kubeadm"]["kubelet_configuration"]["max-pods"] = 1.into();
    assert_refused(&mut bed, &["did you mean `maxPods`?"]);
}

#[test]
fn what_the_version_has_removed_is_refused_in_preflight() {
    let etcd = json!({ "experimental-initial-corrupt-check": true });
    let kubeadm = json!({ "config_file": "own.yaml", "extra_args": { "etcd": etcd } });
    let mut bed = worker(json!({ "version": "1.36.2", "kubeadm": kubeadm }));
    let own = "{ apiVersion: kubeadm.k8s.io/v1beta3, kind: ClusterConfiguration, featureGates: { PublicKeysECDSA: true } }";
    bed.world.operator.write("own.yaml", own);
    bed.plan("apply").ok();
    bed.settings["version"] = "1.37.1".into();
    let parts = [
        "reads only kubeadm.k8s.io/v1beta4",
        "gate PublicKeysECDSA",
        "etcd 3.7, which has no `experimental-",
    ];
    assert_refused(&mut bed, &parts);
}

#[test]
fn a_proxy_spares_external_etcd_and_needs_the_range_of_named_nodes() {
    let etcd = json!({ "endpoints": ["https://etcd.example:2379/"], "ca": "c", "certificate": "c", "key": { "secret": "key" } });
    let mut bed = worker(json!({ "proxy": { "http": "http://proxy:3128" }, "external_etcd": etcd }));
    bed.secret("key", "the client's key");
    let mut named = bed.clone();
    bed.apply().ok();
    assert!(
        file(&mut bed, "/etc/systemd/system/containerd.service.d/garboard-proxy.conf")
            .contains(",etcd.example,")
    );

    named.node("wk-1").set("survey", "resolved 198.51.100.7");
    named.node("wk-1").info.cluster_address = "wk-1.example".into();
    assert_refused(&mut named, &["wk-1: its address is a name", "198.51.100.7", "`proxy.no_proxy`"]);
    named.settings["proxy"]["no_proxy"] = json!(["198.51.100.0/24"]);
    named.plan("apply").ok();
}
