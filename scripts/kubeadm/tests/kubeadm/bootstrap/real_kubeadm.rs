//! Every config that the workflow hands to kubeadm, before the real `kubeadm config validate`, which
//! only reads the file.

use std::{cell::RefCell, collections::BTreeSet, env, fs, path::PathBuf, process::Command, rc::Rc};

use garboard_sdk::{
    Json, json,
    testing::{Bed, Call, HttpReply, Reply},
};

use super::{blank, topologies::with_external_etcd};
use crate::fake::kubeadm as fake;

const OWN_FILE: &str = "\u{feff}# ours\r\n---\r\napiVersion: kubeadm.k8s.io/v1beta3\r\nkind: ClusterConfiguration\r\n\
    apiServer:\r\n  extraArgs:\r\n    profiling: \"false\"\r\n---\r\n\
    apiVersion: kubeproxy.config.k8s.io/v1alpha1\r\nkind: KubeProxyConfiguration\r\nmode: nftables\r\n";

pub fn validate(version: &str, config: &str) -> Result<(), String> {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let tools = cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache")).join("garboard/tools/bin");
    let program = tools.join(format!("kubeadm-{}", version.rsplit_once('.').unwrap().0));
    let folder = tempfile::tempdir().unwrap();
    let (file, discovery) = (folder.path().join("config"), folder.path().join("discovery"));
    fs::write(&discovery, "").unwrap();
    fs::write(&file, config.replace("/etc/kubernetes/garboard/discovery.conf", discovery.to_str().unwrap()))
        .unwrap();
    let output = Command::new(&program).args(["config", "validate", "--config"]).arg(file).output();
    let output = output.unwrap_or_else(|error| panic!("{}: {error}; run `make setup`", program.display()));
    output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stderr).into())
}

/// Those of a bring-up and of a later change.
fn configs_of(mut bed: Bed) -> BTreeSet<String> {
    let seen = Rc::new(RefCell::new(BTreeSet::new()));
    type Handler = fn(&mut Call) -> Reply;
    let handlers: [(&[&str], Handler); 4] = [
        (&["kubeadm", "init"], fake::init),
        (&["kubeadm", "init", "phase"], fake::phase),
        (&["kubeadm", "join"], fake::join),
        (&["kubeadm", "config", "validate"], |_| Reply::ok()),
    ];
    for (words, handler) in handlers {
        let seen = seen.clone();
        bed.on(words.iter().copied(), move |call| {
            seen.borrow_mut().insert(call.scratch_files["CONFIG"].clone());
            handler(call)
        });
    }
    bed.apply().ok();
    bed.settings["kubeadm"]["extra_args"]["scheduler"] = json!({ "v": 4 });
    bed.settings["kubeadm"]["kubelet_configuration"]["maxPods"] = 60.into();
    bed.apply().ok();
    seen.take()
}

fn everything(version: &str) -> Json {
    let times = ["control_plane", "kubelet", "api_call", "etcd_call", "tls_bootstrap", "discovery"];
    json!({
        "version": version,
        "vip": { "address": "192.0.2.100" },
        "pod_cidr": "10.244.0.0/16, fd00:1::/56",
        "service_cidr": "10.96.0.0/12,fd00:2::/112",
        "image_repository": "mirror.example.com/k8s",
        "loopback": true,
        "probes": {},
        "kubeadm": {
            "sans": ["api.example.com"],
            "skip_phases": ["addon/kube-proxy"],
            "extra_args": { "api_server": { "api-audiences": ["a", "b"] }, "kubelet": { "v": 2 } },
            "kubelet_configuration": { "evictionHard": { "memory.available": "200Mi" } },
            "timeouts": Json::from_iter(times.map(|name| (name, "20m"))),
        },
    })
}

fn check(version: &str) {
    let nodes = ["cp-1", "cp-2", "wk-1"];
    let mut old = blank(&nodes, everything(version));
    old.settings["kubeadm"]["config_file"] = "kubeadm.yaml".into();
    old.world.operator.write("kubeadm.yaml", OWN_FILE);
    let old = configs_of(old);
    assert!(old.iter().all(|config| !config.contains("v1beta4")));
    assert!(
        old.iter().any(|config| config.contains(r#""profiling":"false""#) && config.contains("nftables"))
    );

    let plain = configs_of(blank(&nodes, json!({ "version": version })));
    let external =
        configs_of(with_external_etcd(everything(version), HttpReply::new(200, r#"{"header":{}}"#)));
    for configs in [plain, external, old] {
        assert!(configs.len() >= 6);
        for config in configs {
            assert_eq!(validate(version, &config), Ok(()), "{config}");
        }
    }
}

#[test]
fn kubeadm_1_32_takes_the_configs() {
    check("1.32.3");
}

#[test]
fn kubeadm_1_33_takes_the_configs() {
    check("1.33.4");
}

#[test]
fn kubeadm_1_34_takes_the_configs() {
    check("1.34.3");
}

#[test]
fn a_misspelt_field_stops_an_init_before_any_change() {
    for key in ["cluster_configuration", "kubelet_configuration"] {
        let mut bed = blank(&["cp-1", "wk-1"], json!({ "kubeadm": { key: { "maxPodz": 5 } } }));
        bed.on(["kubeadm", "config", "validate"], |call| {
            match validate("1.34.3", &call.scratch_files["CONFIG"]) {
                Ok(()) => Reply::ok(),
                Err(printed) => Reply::fail(1, printed),
            }
        });
        let outcome = bed.apply();
        assert!(outcome.failure().details.as_ref().unwrap().to_string().contains("maxPodz"), "{key}");
        assert!(outcome.changes.is_empty());
    }
}
