//! What a release stored on nodes, in the cluster and in backups is still understood. The samples never change.

use garboard_sdk::{
    Json, json,
    testing::{Bed, Reply},
};

use super::{backups::backed_up, cluster, node_object};
use crate::fake::kubeadm::{self as fake, API_SERVER, KUBELET_CONFIG, KUBELET_FLAGS};

macro_rules! sample {
    ($name:literal) => {
        include_str!(concat!("../../released/1/", $name))
    };
}

const CONTROL_PLANE: &str = "/etc/kubernetes/garboard/control-plane.json";

#[test]
fn settings_that_a_release_recorded_are_taken_back() {
    let mut bed = cluster(&["cp-1"]);
    let plain = bed.settings.clone();
    bed.settings["kubeadm"]["extra_args"] = json!({ "api_server": { "v": 2 }, "kubelet": { "v": 3 } });
    bed.settings["kubeadm"]["kubelet_configuration"] = json!({ "maxPods": 50 });
    bed.settings["nodes"] = json!({ "labels": { "disk": "ssd" }, "taints": ["slow:NoSchedule"] });
    bed.apply().ok();

    // The digests are of what today's fake kubeadm writes.
    let node = bed.node("cp-1");
    let mut record: Json = sample!("control-plane.json").parse().unwrap();
    record["manifests"] = node.text(CONTROL_PLANE).unwrap().parse::<Json>().unwrap()["manifests"].take();
    node.write(CONTROL_PLANE, record.to_string());
    node.write("/etc/kubernetes/garboard/kubelet.json", sample!("kubelet.json"));
    let mut annotations: Json = sample!("annotations.json").parse().unwrap();
    node_object(&mut bed, "cp-1")["metadata"]["annotations"] = annotations["Node"].take();
    let config = bed.world.cluster.get_mut("ConfigMap", "kube-system", "kubeadm-config").unwrap();
    config["metadata"]["annotations"] = annotations["ConfigMap"].take();

    let traces = |bed: &mut Bed| {
        let [api_server, flags, config] =
            [API_SERVER, KUBELET_FLAGS, KUBELET_CONFIG].map(|path| bed.node("cp-1").text(path).unwrap());
        [
            api_server.contains("--v=2"),
            flags.contains("--v=3"),
            config.contains("maxPods"),
            fake::cluster_config(&bed.world)["apiServer"]["extraArgs"][0]["name"] == "v",
            node_object(bed, "cp-1")["metadata"]["labels"]["disk"] == "ssd",
            node_object(bed, "cp-1")["spec"]["taints"].to_string().contains("slow"),
        ]
    };
    assert_eq!(traces(&mut bed), [true; 6]);
    bed.settings = plain;
    bed.refuses_consent = true;
    bed.apply().ok();
    assert_eq!(traces(&mut bed), [false; 6]);
}

#[test]
fn packages_that_a_release_added_are_uninstalled() {
    let mut bed = cluster(&["cp-1"]);
    bed.node("cp-1").write("/etc/garboard/added-v1", sample!("added-v1"));
    bed.run("uninstall").ok();
    let node = bed.node("cp-1");
    assert!(node.fact("package socat").is_null() && node.fact("swap-unit swap.target").is_null());
    assert!(!node.exists("/etc/containerd"));
}

#[test]
fn a_releases_backup_is_restored_onto_a_wiped_node() {
    let mut bed = backed_up(&["cp-1"]);
    bed.on_label("read what the backup holds", |_| Reply::out(sample!("backup.json")));
    bed.run("reset").ok();
    bed.run("restore").ok();
    assert!(bed.world.cluster.get("ConfigMap", "default", "precious").is_some());
}
