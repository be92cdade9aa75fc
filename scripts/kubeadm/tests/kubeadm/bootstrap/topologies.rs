use garboard_sdk::{
    Code, Json, json,
    testing::{Bed, HttpReply},
};

use super::{assert_refused, blank, kubeadm_runs, live};
use crate::fake::kubeadm::{self as fake, API_SERVER, KUBELET_CONF};

const KUBE_VIP: &str = "/etc/kubernetes/manifests/kube-vip.yaml";

#[test]
fn kube_vip_uses_the_super_admin_during_init_alone() {
    let mut bed = blank(&["cp-1", "cp-2", "wk-1"], json!({ "vip": { "address": "192.0.2.100" } }));
    bed.on(["kubeadm", "init"], |call| {
        assert!(call.node().text(KUBE_VIP).unwrap().contains("super-admin.conf"));
        fake::init(call)
    });
    bed.sweep("apply");
    assert_eq!(fake::cluster_config(&bed.world)["controlPlaneEndpoint"], "192.0.2.100:6443");
    for node in ["cp-1", "cp-2"] {
        let manifest = bed.node(node).text(KUBE_VIP).unwrap();
        assert!(manifest.contains("eth1") && !manifest.contains("super-admin"), "{manifest}");
    }
    bed.node("cp-2").write(KUBE_VIP, "- name: address\n  value: 192.0.2.100\n");
    bed.apply().assert_unchanged();
}

pub fn with_external_etcd(mut settings: Json, answer: HttpReply) -> Bed {
    settings["external_etcd"] = json!({
        "endpoints": ["https://etcd-1:2379", "https://etcd-2:2379"],
        "ca": "etcd's CA",
        "certificate": "the client's certificate",
        "key": { "secret": "etcd" },
        "rotate": true,
    });
    let mut bed = blank(&["cp-1", "cp-2", "wk-1"], settings);
    bed.secret("etcd", "the client's private key");
    bed.on_http("POST", "https://etcd-1:2379/", |_| HttpReply::error(Code::Unreachable));
    bed.on_http("POST", "https://etcd-2:2379/v3/kv/range", move |call| {
        // From `/test/` to `/test0`.
        assert!(call.body.contains("L3Rlc3Qv") && call.body.contains("L3Rlc3Qw"), "{}", call.body);
        answer.clone()
    });
    bed
}

#[test]
fn an_external_etcd_gets_a_prefix_and_each_control_plane_another_first_endpoint() {
    let ca = json!({ "certificate": fake::CA, "key": { "secret": "ca" } });
    let mut bed = with_external_etcd(json!({ "ca": ca }), HttpReply::new(200, r#"{"header":{}}"#));
    bed.secret("ca", "the authority's private key");
    bed.sweep("apply");
    assert_eq!(bed.node("cp-1").files["/etc/kubernetes/pki/ca.key"].mode, 0o600);
    assert_eq!(bed.node("cp-2").text("/etc/kubernetes/pki/etcd/ca.crt").unwrap(), "etcd's CA");
    let manifest = bed.node("cp-2").text(API_SERVER).unwrap();
    assert!(
        manifest.contains("--etcd-prefix=/test") && manifest.contains("--etcd-servers=https://etcd-2"),
        "{manifest}"
    );
}

#[test]
fn old_keys_or_no_answer_from_etcd_stop_an_init() {
    let old = HttpReply::new(200, r#"{"header":{},"count":"312"}"#);
    assert_refused(&mut with_external_etcd(json!({}), old), &["312 keys", "/test/"]);
    for answer in [HttpReply::error(Code::Timeout), HttpReply::new(200, "{}"), HttpReply::new(503, "")] {
        assert_refused(&mut with_external_etcd(json!({}), answer), &["no member of etcd said"]);
    }
}

#[test]
fn on_loopback_a_control_plane_never_dials_its_own_address() {
    let mut bed = blank(&["cp-1", "cp-2", "wk-1"], json!({ "loopback": true }));
    // Each of these keeps what it finds.
    bed.repeatable("kubeadm init");
    bed.optional("kubeadm init");
    let calls = bed.sweep("apply").calls;
    assert!(!calls.iter().any(|call| call.starts_with("cp-2: GET https://192.0.2.2")), "{calls:#?}");
    assert!(bed.world.cluster.published.as_ref().unwrap().contains("# server: https://127.0.0.1:6443"));
    assert!(bed.node("cp-2").text(API_SERVER).unwrap().contains("--bind-address=0.0.0.0"));

    // As an upgrade does.
    bed.node("cp-1").write(KUBELET_CONF, "server: https://192.0.2.1:6443\n");
    assert_eq!(kubeadm_runs(&bed.sweep("apply")), [""; 0]);
    for node in ["cp-1", "cp-2"] {
        assert!(bed.node(node).text(KUBELET_CONF).unwrap().contains("https://127.0.0.1:6443"));
    }
}

#[test]
fn the_clusters_ca_is_trusted_only_while_that_is_asked_for() {
    let path = "/usr/local/share/ca-certificates/garboard-kubernetes.crt";
    let mut bed = live(&["cp-1", "wk-1"], json!({}));
    bed.settings["trust_cluster_ca"] = true.into();
    assert!(bed.sweep("apply").changed().contains(&"wk-1: update-ca-certificates --fresh".into()));
    assert_eq!(bed.node("wk-1").text(path).unwrap(), fake::CA);
    bed.settings["trust_cluster_ca"] = false.into();
    bed.sweep("apply");
    assert!(!bed.node("wk-1").exists(path));
}

#[test]
fn init_gets_the_addresses_images_probes_and_phases_that_the_settings_ask_for() {
    let settings = json!({
        "image_repository": "mirror.example.com/k8s",
        "cni": "cilium",
        "loopback": true,
        "probes": {},
        "kubeadm": { "sans": ["API.example.com"], "parallel_joins": 4 },
    });
    let mut bed = super::live(&["cp-1", "wk-1"], settings);
    let config = crate::fake::kubeadm::cluster_config(&bed.world);
    assert_eq!(config["imageRepository"], "mirror.example.com/k8s");
    assert_eq!(config["apiServer"]["certSANs"], json!(["api.example.com", "127.0.0.1", "localhost"]));
    assert!(bed.world.cluster.get("DaemonSet", "kube-system", "kube-proxy").is_none());

    let manifest = bed.node("cp-1").text(crate::fake::kubeadm::API_SERVER).unwrap();
    assert!(manifest.contains("--advertise-address=192.0.2.1"));
    let patched = &manifest.parse::<garboard_sdk::Json>().unwrap()["patches"][0]["spec"]["containers"][0];
    for (probe, failures, period) in
        [("startupProbe", 30, 10), ("livenessProbe", 12, 10), ("readinessProbe", 3, 5)]
    {
        let found = json!([
            patched[probe]["failureThreshold"],
            patched[probe]["periodSeconds"],
            patched[probe]["httpGet"]
        ]);
        assert_eq!(found, json!([failures, period, { "host": "127.0.0.1" }]));
    }
    let stages = bed.stages("apply").unwrap()["stages"].take();
    let joins = stages.as_array().unwrap().iter().find(|stage| stage["name"] == "join-workers").unwrap();
    assert_eq!(joins["concurrency"], 4);
}
