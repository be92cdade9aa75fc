//! Node preparation, apart from containerd's config.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Outcome},
};
use sha2::{Digest, Sha256};

use crate::fake::machine;

/// Two blank nodes, on which only preflight and preparation run.
pub fn bed(mut settings: Json) -> Bed {
    settings.as_object_mut().unwrap().entry("version").or_insert("1.33.4".into());
    let mut bed = Bed::new(garboard_kubeadm::workflow, settings);
    bed.add_node("cp-1", ["control-plane"]);
    bed.add_node("wk-1", ["worker"]);
    bed.only = vec!["survey", "preflight", "prepare"];
    machine::install(&mut bed);
    crate::fake::kubeadm::install(&mut bed);
    bed
}

/// The same, with only the worker chosen.
pub fn worker(settings: Json) -> Bed {
    let mut bed = bed(settings);
    bed.chosen = Some(vec!["wk-1".into()]);
    bed
}

pub fn join(bed: &mut Bed) {
    for node in bed.world.nodes.values_mut() {
        node.write("/etc/kubernetes/kubelet.conf", "");
    }
}

pub fn add_bundle(bed: &mut Bed, version: &str) {
    let index = json!({ "manifests": [{ "annotations": { "io.containerd.image.name": "registry.k8s.io/pause:3.10" } }] });
    let programs = ["bin/kubeadm", "bin/kubelet", "bin/kubectl"].map(|path| (path, format!("v{version}")));
    let mut sums = String::new();
    for (path, content) in programs.into_iter().chain([("images/pause.tar", index.to_string())]) {
        sums += &format!("{}  {path}\n", hex::encode(Sha256::digest(&content)));
        bed.world.operator.write(&format!("bundle/amd64/{path}"), content);
    }
    bed.world.operator.write("bundle/amd64/SHA256SUMS", sums);
}

pub fn file(bed: &mut Bed, path: &str) -> String {
    bed.node("wk-1").text(path).unwrap_or_else(|| panic!("there is no {path}"))
}

pub fn count(outcome: &Outcome, part: &str) -> usize {
    outcome.changed().iter().filter(|change| change.contains(part)).count()
}

#[test]
fn a_blank_node_is_prepared_whenever_the_run_is_cut_off() {
    let mut bed = worker(json!({
        "apt": { "extra_packages": ["open-iscsi"] },
        "system": { "sysctls": { "net.ipv4.ip_nonlocal_bind": true }, "volume_folders": ["/srv/volumes"] },
    }));
    let node = bed.node("wk-1");
    node.write("/etc/fstab", "/dev/vda /swap ext4 defaults 0 1\n/swapfile none swap sw 0 0\n");
    node.write("/etc/hosts", "127.0.0.1 localhost\n127.0.1.1 debian\n");
    node.write("/opt/cni/bin/gone", "/usr/lib/cni/gone").kind = FileKind::Symlink;
    node.write("/opt/cni/bin/loopback", "the network's own");
    node.set("swap-unit extra.swap", "enabled");
    node.set("package socat", "installed install 1");

    let plan = bed.plan("apply").ok();
    assert_eq!(plan.known_after_apply(), ["containerd on wk-1", "cni-plugins on wk-1"]);
    assert_eq!(count(&plan, "kubeadm=1.33.4-* kubelet=1.33.4-* kubectl=1.33.4-*"), 1);
    assert_eq!(count(&bed.sweep("apply"), "socat"), 0);

    assert_eq!(
        file(&mut bed, "/etc/fstab"),
        "/dev/vda /swap ext4 defaults 0 1\n#garboard# /swapfile none swap sw 0 0\n"
    );
    assert_eq!(
        file(&mut bed, "/etc/hosts"),
        "127.0.0.1 localhost\n127.0.1.1 debian\n192.0.2.2 wk-1 # garboard\n192.0.2.1 test # garboard\n"
    );
    assert!(file(&mut bed, "/etc/sysctl.d/99-zz-garboard.conf").contains("net.ipv4.ip_nonlocal_bind = 1\n"));
    assert!(file(&mut bed, "/etc/modules-load.d/garboard.conf").ends_with("overlay\nbr_netfilter\n"));
    assert!(file(&mut bed, "/etc/apt/keyrings/garboard-kubernetes.asc").contains("v1.38/deb/Release.key"));
    assert_eq!(file(&mut bed, "/opt/cni/bin/loopback"), "the network's own");
    let node = bed.node("wk-1");
    assert_eq!(node.entries("/opt/cni/bin"), ["bridge", "host-local", "loopback", "portmap", "ptp"]);
    assert_eq!(node.files["/srv/volumes"].mode, 0o775);
    for (fact, value) in [
        ("hostname", "wk-1"),
        ("sysctl net/ipv4/ip_forward", "1"),
        ("swap-unit swap.target", "masked"),
        ("swap-unit extra.swap", "disabled"),
        ("unit iscsid", "active enabled"),
        ("package kubelet", "installed hold 1.33.4-1.1"),
    ] {
        assert_eq!(node.fact(fact), value, "{fact}");
    }
    bed.plan("apply").assert_unchanged();
}

#[test]
fn a_converged_member_takes_few_round_trips_and_ignores_a_new_node() {
    let mut bed = bed(json!({ "bundle": "bundle", "containerd": { "registries": { "r:5000": {} } } }));
    add_bundle(&mut bed, "1.33.4");
    bed.apply().ok();
    join(&mut bed);
    let outcome = bed.apply().assert_unchanged();
    assert!(outcome.round_trips["wk-1"] <= 14, "{:?}: {:#?}", outcome.round_trips, outcome.calls);
    bed.add_node("wk-2", ["worker"]);
    assert!(bed.apply().ok().changed().iter().all(|change| change.starts_with("wk-2: ")));
}

#[test]
fn a_held_lock_is_waited_for_and_its_holder_named() {
    let mut bed = worker(json!({}));
    bed.node("wk-1").set("dpkg-locked-until", 900);
    let outcome = bed.apply();
    assert!(
        outcome.failure().message.contains("unattended-upgr (process 812) holds /var/lib/dpkg/lock-frontend")
    );
    assert_eq!(count(&outcome, "apt-get"), 0);
    bed.apply().ok();
    assert!(bed.world.now >= secs(900));
}

#[test]
fn an_interrupted_dpkg_is_finished_first() {
    let mut bed = worker(json!({}));
    bed.node("wk-1").set("dpkg-interrupted", true);
    bed.node("wk-1").set("package curl", "unpacked install 8");
    assert_eq!(count(&bed.apply().ok(), "--fix-broken"), 1);
    assert_eq!(bed.node("wk-1").fact("package curl"), "installed install 1-1.1");
}

#[test]
fn a_new_nodes_held_packages_move_to_the_version_from_the_sites_repository() {
    let mut bed = worker(
        json!({ "apt": { "kubernetes": { "url": "http://apt.example/{minor}/", "key_file": "key" } } }),
    );
    bed.world.operator.write("key", [0x99, 1, 13]);
    bed.apply().ok();
    bed.settings["version"] = "1.32.3".into();
    bed.sweep("apply");
    assert_eq!(bed.node("wk-1").fact("package kubeadm"), "installed hold 1.32.3-1.1");
    assert!(file(&mut bed, "/etc/apt/sources.list.d/garboard-kubernetes.sources").ends_with(
        "URIs: http://apt.example/1.32/\nSuites: /\nSigned-By: /etc/apt/keyrings/garboard-kubernetes.gpg\n"
    ));

    bed.world.operator.write("key", "<html>");
    bed.settings["version"] = "1.33.4".into();
    assert!(bed.apply().failure().message.ends_with("(`apt.kubernetes`): key is not an OpenPGP public key"));
}

#[test]
fn a_repository_that_the_operator_listed_is_not_listed_twice() {
    let mut bed = worker(json!({}));
    let line = "deb [signed-by=/k.gpg] https://pkgs.k8s.io/core:/stable:/v1.33/deb/ /\n";
    bed.node("wk-1").write("/etc/apt/sources.list.d/kubernetes.list", line);
    bed.apply().ok();
    assert_eq!(bed.node("wk-1").entries("/etc/apt/sources.list.d"), ["kubernetes.list"]);
}

#[test]
fn a_bundle_gives_programs_and_images_and_a_lost_image_comes_back() {
    let mut bed = worker(json!({ "bundle": "bundle/" }));
    add_bundle(&mut bed, "1.33.4");
    bed.plan("apply").ok();
    assert_eq!(count(&bed.sweep("apply"), "kubelet="), 0);
    assert_eq!(bed.node("wk-1").files["/usr/local/bin/kubelet"].mode, 0o755);
    assert!(bed.node("wk-1").entries("/var/lib/garboard-images").iter().all(|name| name.ends_with(".names")));
    bed.node("wk-1").set("image registry.k8s.io/pause:3.10", Json::Null);
    assert_eq!(count(&bed.apply().ok(), "images import"), 1);
}

#[test]
fn a_damaged_or_mislabelled_bundle_stops_the_stage_alone_too() {
    let mut bed = worker(json!({ "bundle": "bundle" }));
    bed.only = vec!["kubernetes"];
    add_bundle(&mut bed, "1.32.3");
    assert!(bed.clone().apply().failure().message.contains("kubeadm is 1.32.3"));
    bed.world.operator.write("bundle/amd64/bin/kubeadm", "damaged");
    assert!(bed.apply().failure().message.contains("has the SHA-256"));
    assert!(!bed.node("wk-1").exists("/usr/local/bin"));
}

#[test]
fn existing_programs_are_only_checked() {
    let mut bed = worker(json!({}));
    bed.overrides.push(("wk-1".into(), json!({ "packages": "existing" })));
    assert!(bed.apply().failure().message.contains("wk-1: it has no kubectl"));
    for name in ["kubeadm", "kubelet", "kubectl"] {
        bed.node("wk-1").write(&format!("/usr/bin/{name}"), "v1.33.4");
    }
    assert!(bed.apply().ok().changes.iter().all(|change| change.stage != "kubernetes"));
    bed.node("wk-1").write("/usr/bin/kubeadm", "v1.32.3");
    assert!(bed.apply().failure().message.contains("kubeadm is 1.32.3"));
}

#[test]
fn resolv_conf_is_replaced_only_if_names_still_dont_resolve() {
    let mut bed = bed(json!({ "system": { "dns_servers": ["192.0.2.53"] } }));
    bed.only = vec!["host"];
    bed.node("cp-1").set("unit systemd-resolved", "active enabled");
    for name in ["cp-1", "wk-1"] {
        bed.node(name).write("/etc/resolv.conf", "old");
    }
    bed.sweep("apply");
    assert_eq!(bed.node("cp-1").text("/etc/resolv.conf").unwrap(), "old");
    assert!(file(&mut bed, "/etc/resolv.conf").ends_with("nameserver 192.0.2.53\n"));

    bed.settings["system"] = json!({});
    bed.sweep("apply");
    assert_eq!(file(&mut bed, "/etc/resolv.conf"), "old");
    assert!(!bed.node("cp-1").exists("/etc/systemd/resolved.conf.d"));
}

#[test]
fn a_proxy_and_changes_to_it_reach_apt_and_containerd() {
    const APT: &str = "/etc/apt/apt.conf.d/90garboard-proxy";
    const UNIT: &str = "/etc/systemd/system/containerd.service.d/garboard-proxy.conf";
    let mut bed = worker(json!({ "proxy": { "http": "http://proxy:3128" } }));
    bed.apply().ok();
    assert!(file(&mut bed, APT).contains("Acquire::https::Proxy \"http://proxy:3128\";"));
    assert!(file(&mut bed, APT).contains("Acquire::http::Proxy::192.0.2.1 \"DIRECT\";"));
    let exempt =
        "NO_PROXY=.cluster.local,.svc,10.244.0.0/16,10.96.0.0/12,127.0.0.1,192.0.2.0/24,::1,localhost,test";
    assert!(file(&mut bed, UNIT).contains(exempt));

    join(&mut bed);
    bed.settings["proxy"] = json!({ "https": "http://other:80", "no_proxy": ["192.0.2.0/24"] });
    let outcome = bed.sweep("apply");
    assert!(count(&outcome, "restart containerd") == 1 && outcome.reports.contains(&"disrupt: wk-1".into()));
    bed.add_node("wk-2", ["worker"]);
    bed.apply().assert_unchanged();

    bed.settings["proxy"] = Json::Null;
    assert_eq!(count(&bed.sweep("apply"), "restart containerd"), 1);
    assert!(!bed.node("wk-1").exists(APT) && !bed.node("wk-1").exists(UNIT));
}
