//! containerd's package, config and registries.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Reply},
};
use toml_edit::DocumentMut;

use crate::{
    fake::machine::{CONFIG, place_containerd},
    prepare::{count, file, join, worker},
};

const CRI: &str = "io.containerd.grpc.v1.cri";

/// A worker with kubeadm and this containerd, on which only the stage `containerd` runs.
fn with(version: &str, config: &str, settings: Json) -> Bed {
    let mut bed = worker(json!({ "containerd": settings }));
    bed.only = vec!["containerd"];
    bed.node("wk-1").write("/usr/bin/kubeadm", "v1.33.4");
    place_containerd(bed.node("wk-1"), version, config);
    bed
}

fn config(bed: &mut Bed) -> DocumentMut {
    file(bed, CONFIG).parse().unwrap()
}

#[test]
fn debians_config_gains_what_kubernetes_needs() {
    let mut bed = worker(json!({ "image_repository": "r.example/k8s" }));
    assert_eq!(count(&bed.apply().ok(), "restart containerd"), 1);
    let cri = &config(&mut bed)["plugins"][CRI];
    assert_eq!(cri["sandbox_image"].as_str(), Some("r.example/k8s/pause:3.10"));
    assert_eq!(cri["cni"]["bin_dir"].as_str(), Some("/opt/cni/bin"));
    assert_eq!(cri["registry"]["config_path"].as_str(), Some("/etc/containerd/certs.d"));
    assert_eq!(cri["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"].as_bool(), Some(true));
}

#[test]
fn dockers_package_takes_the_place_of_the_distributions_and_is_held() {
    let mut bed = worker(json!({ "containerd": { "source": "docker" } }));
    bed.node("wk-1").set("package runc", "installed hold 1.1");
    bed.sweep("apply");
    assert!(bed.node("wk-1").fact("package runc").is_null());
    assert_eq!(bed.node("wk-1").fact("package containerd.io"), "installed hold 1-1.1");
    let source = file(&mut bed, "/etc/apt/sources.list.d/garboard-docker.sources");
    assert!(source.contains("URIs: https://download.docker.com/linux/debian/\nSuites: trixie\n"));
    let config = config(&mut bed);
    assert_eq!(config["version"].as_integer(), Some(3));
    assert!(config["disabled_plugins"].as_array().unwrap().is_empty());
}

#[test]
fn newer_configs_get_one_registry_folder_and_one_kind_of_cni_key() {
    for (program, version) in [("v2.2.0", 3), ("v2.3.1", 4)] {
        let old = format!(
            "version = {version}\n[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '/a:/b'\n\
             [plugins.'io.containerd.cri.v1.runtime'.cni]\nbin_dir = '/old'\nbin_dirs = ['/mine']\n"
        );
        let mut bed = with(program, &old, json!({ "registries": { "r": {} } }));
        bed.sweep("apply");
        let plugins = &config(&mut bed)["plugins"];
        let (images, cni) =
            (&plugins["io.containerd.cri.v1.images"], &plugins["io.containerd.cri.v1.runtime"]["cni"]);
        assert_eq!(images["pinned_images"]["sandbox"].as_str(), Some("registry.k8s.io/pause:3.10"));
        assert_eq!(images["registry"]["config_path"].as_str(), Some("/a"));
        assert_eq!(cni["bin_dir"].as_str(), Some(""));
        assert_eq!(cni["bin_dirs"].to_string().trim(), "['/mine', \"/opt/cni/bin\"]");
        assert!(bed.node("wk-1").exists("/a/r/hosts.toml"));
    }
}

#[test]
fn a_config_that_cant_be_made_right_stays_as_it_is() {
    let mirrors = format!("version = 2\n[plugins.'{CRI}'.registry.mirrors.'docker.io']\nendpoint = []");
    for (old, why) in [
        ("version = 5", "version 5"),
        ("version = 3", "containerd 1.7.24 can't read"),
        ("[plugins.cri]", "version 1"),
        ("version = 2\npassword = hunter2", "config.toml: line 2"),
        ("version = 2\nplugins = 1", "not a table"),
        ("version = 2\noom_score = \"high\"", "containerd refuses the new"),
        (&mirrors, "move them into that setting"),
    ] {
        let outcome = with("1.7.24", old, json!({ "registries": { "r": {} } })).apply();
        let message = &outcome.failure().message;
        assert!(message.contains(why) && !message.contains("hunter2"), "{message}");
        assert_eq!(outcome.changed(), [""; 0]);
    }
}

#[test]
fn spelling_and_defaults_cause_no_restart() {
    let old = format!(
        "version = 2\r\n[plugins.'{CRI}']\r\nsandbox_image = '''registry.k8s.io/pause:3.10'''\r\n\
         registry = {{ config_path = '/etc/containerd/certs.d' }}\r\n[plugins.'{CRI}'.containerd.runtimes.runc]\r\n\
         runtime_type = 'io.containerd.runc.v2'\r\noptions.SystemdCgroup=true # by hand\r\n"
    );
    with("1.7.24", &old, json!({})).apply().assert_unchanged();
}

#[test]
fn an_adopted_members_config_stays_until_it_is_taken_over() {
    let mut bed =
        with("1.7.24", &format!("version = 2\n[plugins.'{CRI}']\nsandbox_image = 'pause:3.8'\n"), json!({}));
    join(&mut bed);
    assert!(bed.apply().assert_unchanged().reports[0].contains("would set sandbox_image"));
    bed.settings["containerd"]["take_over"] = true.into();
    assert!(bed.sweep("apply").reports.contains(&"disrupt: wk-1".into()));

    bed.settings["containerd"] = json!({});
    let drifted = file(&mut bed, CONFIG).replace("3.10", "3.9");
    bed.node("wk-1").write(CONFIG, drifted);
    assert_eq!(count(&bed.apply().ok(), "restart containerd"), 1);
}

#[test]
fn an_existing_containerd_is_only_checked() {
    with("1.7.24", "version = 2", json!({ "source": "existing" })).apply().assert_unchanged();
    let outcome = with("1.7.24", "disabled_plugins = [\"cri\"]", json!({ "source": "existing" })).apply();
    assert!(outcome.failure().message.contains("its CRI plugin is disabled") && outcome.changes.is_empty());
}

#[test]
fn registries_come_and_go_with_no_restart() {
    let mut bed = with("1.7.24", "", json!({}));
    bed.apply().ok();
    bed.world.operator.write("ca.pem", "\u{feff}-----BEGIN CERTIFICATE-----\r\n");
    bed.node("wk-1").write("/etc/containerd/certs.d/theirs/hosts.toml", "");
    bed.settings["containerd"]["registries"] = json!({
        "docker.io": { "mirrors": [{ "url": "https://m.example", "ca": "ca.pem" }, { "url": "https://n", "skip_verify": true }] },
        "r:5000": { "plain_http": true },
    });
    assert_eq!(count(&bed.sweep("apply"), "systemctl"), 0);
    let hub: DocumentMut = file(&mut bed, "/etc/containerd/certs.d/docker.io/hosts.toml").parse().unwrap();
    assert_eq!(hub["server"].as_str(), Some("https://registry-1.docker.io"));
    assert_eq!(hub["host"]["https://n"]["skip_verify"].as_bool(), Some(true));
    let ca = file(&mut bed, hub["host"]["https://m.example"]["ca"].as_str().unwrap());
    assert!(ca.ends_with("\n-----BEGIN CERTIFICATE-----\n"));
    assert!(
        file(&mut bed, "/etc/containerd/certs.d/r:5000/hosts.toml").contains("server = \"http://r:5000\"")
    );

    bed.settings["containerd"] = json!({});
    bed.sweep("apply");
    assert_eq!(bed.node("wk-1").entries("/etc/containerd/certs.d"), ["theirs"]);
}

#[test]
fn a_failed_restart_brings_the_units_status_and_stays_owed() {
    let mut bed = with("1.7.24", "", json!({}));
    bed.on(["systemctl", "restart", "containerd"], |_| Reply::fail(1, "Job for containerd.service failed"));
    assert!(bed.apply().failure().message.contains("containerd.service: Failed with result"));
    assert_eq!(count(&bed.apply(), "restart containerd"), 1);
}
