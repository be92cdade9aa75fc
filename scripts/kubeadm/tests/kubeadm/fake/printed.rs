//! What the real programs of Kubernetes 1.33.4 printed on a virtual machine, with `ADDRESS` for its
//! address and no keys. `tools/cluster capture` writes the files.

use std::sync::LazyLock;

use garboard_sdk::Json;

pub const MANIFESTS: [(&str, &str); 4] = [
    ("kube-apiserver", include_str!("printed/kube-apiserver.yaml")),
    ("kube-controller-manager", include_str!("printed/kube-controller-manager.yaml")),
    ("kube-scheduler", include_str!("printed/kube-scheduler.yaml")),
    ("etcd", include_str!("printed/etcd.yaml")),
];
pub const ADMIN_CONF: &str = include_str!("printed/admin.conf");
pub const KUBELET_CONFIG: &str = include_str!("printed/kubelet-config.yaml");
pub const KUBELET_FLAGS: &str = include_str!("printed/kubeadm-flags.env");
pub const ADDRESSES: &str = include_str!("printed/addresses.txt");
pub const ETCD_MEMBERS: &str = include_str!("printed/etcd-members.json");
pub const ETCD_HEALTH: &str = include_str!("printed/etcd-health.json");
pub const PREFLIGHT: &str = include_str!("printed/preflight.txt");
pub const CONFIG_MAP: &str = include_str!("printed/kubeadm-config.json");
pub const NODE: &str = include_str!("printed/node.json");

pub fn at(address: &str, sample: &str) -> String {
    sample.replace("ADDRESS", address)
}

pub fn json(address: &str, sample: &str) -> Json {
    serde_json::from_str(&at(address, sample)).unwrap()
}

/// A static pod's container, less what no stage reads, since a sweep parses it thousands of times.
pub fn container(name: &str, address: &str) -> Json {
    static CONTAINERS: LazyLock<[String; 4]> = LazyLock::new(|| {
        MANIFESTS.map(|(_, text)| {
            let whole = &serde_saphyr::from_str::<Json>(text).unwrap()["spec"]["containers"][0];
            let is_read = |word: &&Json| {
                let word = word.as_str().unwrap();
                !word.starts_with("--")
                    || ["ADDRESS", "--data-dir", "--name"].iter().any(|part| word.contains(part))
            };
            let command: Vec<_> = whole["command"].as_array().unwrap().iter().filter(is_read).collect();
            let probe = serde_json::json!({ "httpGet": whole["livenessProbe"]["httpGet"] });
            serde_json::json!({ "command": command, "image": whole["image"], "livenessProbe": probe })
                .to_string()
        })
    });
    json(address, &CONTAINERS[MANIFESTS.iter().position(|(its, _)| *its == name).unwrap()])
}

/// The fields that kubeadm adds to a ClusterConfiguration when it uploads one.
pub fn cluster_defaults() -> Json {
    static DEFAULTS: LazyLock<Json> = LazyLock::new(|| {
        let map = json("", CONFIG_MAP);
        let config: Json =
            serde_saphyr::from_str(map["data"]["ClusterConfiguration"].as_str().unwrap()).unwrap();
        let keys = ["certificatesDir", "certificateValidityPeriod", "dns", "imageRepository", "proxy"];
        keys.into_iter().map(|key| (key, config[key].clone())).collect()
    });
    DEFAULTS.clone()
}
