//! Secrets that are encrypted as Kubernetes' guide has it: a key file, and a flag and a volume added by hand.

use garboard_sdk::{Json, json, testing::Bed};

use super::{assert_refused, backups::back_up, choose, cluster};
use crate::fake::{kubeadm::API_SERVER, printed};

const KEY: &str = "/etc/kubernetes/enc/enc.yaml";
const FLAG: &str = "--encryption-provider-config=/enc/enc.yaml";

fn encrypted(names: &[&str]) -> Bed {
    let mut bed = cluster(names);
    for name in names {
        let node = bed.node(name);
        let mut pod: Json = node.text(API_SERVER).unwrap().parse().unwrap();
        pod["spec"]["volumes"] = json!([{ "name": "enc", "hostPath": { "path": "/etc/kubernetes/enc" } }]);
        let container = &mut pod["spec"]["containers"][0];
        container["volumeMounts"] = json!([{ "name": "enc", "mountPath": "/enc", "readOnly": true }]);
        container["command"].as_array_mut().unwrap().push(FLAG.into());
        node.write(API_SERVER, pod.to_string());
        node.write(KEY, "the key of the Secrets").mode = 0o600;
    }
    bed
}

fn describe(bed: &mut Bed) {
    let volume =
        json!({ "name": "keys", "hostPath": "/etc/kubernetes/enc", "mountPath": "/enc", "readOnly": true });
    let kubeadm = &mut bed.settings["kubeadm"];
    kubeadm["extra_args"]["api_server"]["encryption-provider-config"] = "/enc/enc.yaml".into();
    kubeadm["cluster_configuration"]["apiServer"]["extraVolumes"] = json!([volume]);
    kubeadm["overwrite_manifests"] = true.into();
}

#[track_caller]
fn assert_decrypts(bed: &mut Bed, name: &str) {
    let manifest = bed.node(name).text(API_SERVER).unwrap();
    assert!(manifest.contains(FLAG) && manifest.contains("/etc/kubernetes/enc\""), "{manifest}");
    assert_eq!(bed.node(name).text(KEY).unwrap(), "the key of the Secrets");
}

#[test]
fn the_key_the_flag_and_the_volume_come_back_on_wiped_nodes_and_stay() {
    let mut bed = encrypted(&["cp-1", "cp-2"]);
    back_up(&mut bed);
    bed.run("reset").ok();
    assert!(!bed.node("cp-1").exists(KEY));
    bed.run("restore").ok();
    bed.apply().assert_unchanged();
    assert_decrypts(&mut bed, "cp-1");
    assert_decrypts(&mut bed, "cp-2");
}

#[test]
fn a_backup_takes_a_key_that_replaces_kubeadms_and_nothing_that_merely_lies_beside_it() {
    let mut bed = cluster(&["cp-1"]);
    let kubeadm = &mut bed.settings["kubeadm"];
    kubeadm["extra_args"]["api_server"]["service-account-signing-key-file"] = "/etc/ssl/sa.key".into();
    let volume = json!({ "name": "ssl", "hostPath": "/etc/ssl", "mountPath": "/etc/ssl", "readOnly": true });
    kubeadm["cluster_configuration"]["apiServer"]["extraVolumes"] = json!([volume]);
    bed.node("cp-1").write("/etc/ssl/sa.key", "signs tokens");
    bed.node("cp-1").write("/etc/ssl/private/mail.key", "another program's");
    bed.apply().ok();
    back_up(&mut bed);
    let backups = bed.world.operator.entries("backups");
    let archive = bed.world.operator.text(&format!("backups/{}", backups[0])).unwrap();
    assert!(archive.contains("signs tokens") && !archive.contains("another program's"));
}

#[test]
fn the_real_kubeadms_own_manifests_count_as_unedited() {
    let mut bed = cluster(&["cp-1"]);
    for (name, text) in printed::MANIFESTS {
        // Those that the virtual machine's settings added.
        let added = ["fairness", "check-timeout", "leader-elect-", "grace-period", "--controllers"];
        let lines = text.lines().filter(|line| !added.iter().any(|flag| line.contains(flag)));
        let text = printed::at("192.0.2.1", &lines.collect::<Vec<_>>().join("\n"));
        bed.node("cp-1").write(&format!("/etc/kubernetes/manifests/{name}.yaml"), text);
    }
    bed.add_node("cp-2", ["control-plane"]);
    bed.apply().ok();
}

#[test]
fn no_backup_is_made_without_the_key() {
    let mut bed = encrypted(&["cp-1"]);
    bed.settings["backup"] = json!({ "recipients": ["age1operator"] });
    bed.node("cp-1").remove(KEY);
    assert_refused(
        &mut bed,
        "backup",
        "decrypts Secrets with /etc/kubernetes/enc/enc.yaml, which is missing",
    );
}

#[test]
fn a_live_server_that_no_longer_decrypts_is_not_given_encrypted_data() {
    let mut bed = encrypted(&["cp-1"]);
    back_up(&mut bed);
    let manifest = bed.node("cp-1").text(API_SERVER).unwrap();
    bed.node("cp-1").write(API_SERVER, manifest.replace(FLAG, "--v=2"));
    let outcome = bed.run("restore");
    assert!(outcome.failure().message.contains("not encrypted as the API server of cp-1 expects"));
    assert!(outcome.changes.iter().all(|change| change.stage == "open-backup"));
}

#[test]
fn a_control_plane_joins_only_with_the_flag_and_the_key() {
    let mut bed = encrypted(&["cp-1", "cp-2"]);
    choose(&mut bed, &["cp-2"]);
    assert_refused(&mut bed, "rejoin", "kube-apiserver's --encryption-provider-config, a volume of");

    bed.chosen = None;
    describe(&mut bed);
    bed.apply().ok();
    bed.add_node("cp-3", ["control-plane"]).write(KEY, "another key");
    assert!(bed.apply().failure().message.contains("cp-3 has another /etc/kubernetes/enc/enc.yaml"));
    bed.node("cp-3").remove(KEY);
    bed.apply().ok();
    assert_decrypts(&mut bed, "cp-3");
    assert_eq!(bed.node("cp-3").files[KEY].mode, 0o600);
}

#[test]
fn leave_to_overwrite_manifests_is_no_leave_to_drop_the_encryption() {
    let start = {
        let mut bed = encrypted(&["cp-1"]);
        bed.settings["kubeadm"]["overwrite_manifests"] = true.into();
        bed
    };
    let mut bed = start.clone();
    bed.settings["version"] = "1.34.3".into();
    assert_refused(&mut bed, "apply", "could read no Secret");
    bed = start.clone();
    bed.settings["kubeadm"]["extra_args"]["api_server"]["v"] = 2.into();
    assert_refused(&mut bed, "apply", "could read no Secret");
    describe(&mut bed);
    bed.settings["kubeadm"]["cluster_configuration"] = json!({});
    assert_refused(&mut bed, "apply", "could read no Secret");
}
