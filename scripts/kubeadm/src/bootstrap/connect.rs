//! The way to the cluster for later stages, and what the cluster says of itself.

use garboard_cluster::prelude::*;
use garboard_sdk::kubectl::Objects;

use super::{
    arguments::V1BETA4,
    cluster_config::{self, ANNOTATION, ETCD_PREFIX, SANS},
    discover,
    traces::{self, ADMIN_CONF, Traces},
};
use crate::Settings;

const KEY: &str = "cluster";

/// kubeadm's add-ons, each by its phase, kind and name.
pub const ADD_ONS: [(&str, &str, &str); 2] =
    [("addon/coredns", "Deployment", "coredns"), ("addon/kube-proxy", "DaemonSet", "kube-proxy")];

/// A setting that contradicts one of these means another cluster than this.
const IDENTITY: [&str; 6] = [
    "/clusterName",
    "/controlPlaneEndpoint",
    "/networking/podSubnet",
    "/networking/serviceSubnet",
    "/networking/dnsDomain",
    ETCD_PREFIX,
];

#[derive(Serialize, Deserialize)]
pub struct Cluster {
    pub live: Live,
    /// Its ClusterConfiguration, in the form of [`cluster_config`].
    pub config: Json,
    /// The changeable fields that the settings had when it was last uploaded.
    pub earlier_fields: Json,
    pub host: String,
    pub port: u16,
}

impl Cluster {
    /// Whether its configuration is what these changeable fields would make it.
    pub fn has(&self, fields: &Json) -> bool {
        documents::is_equivalent(&cluster_config::updated(self, fields), &self.config)
    }

    pub fn version(&self) -> Option<Version> {
        Version::parse(self.config["kubernetesVersion"].as_str()?)
    }

    /// For work by a kubeadm of `version`, which must not get ahead of the cluster.
    pub fn require_version(&self, settings: &Settings) -> Result<()> {
        let wanted = settings.version;
        let Some(version) = self.version().filter(|version| *version != wanted) else { return Ok(()) };
        ensure!(!run::is_plan(), Code::Withheld, "this is known once the cluster is at {wanted}");
        bail!("the cluster is at {version}, not {wanted}; upgrade it by an apply with all stages and nodes")
    }

    pub fn has_external_etcd(&self) -> bool {
        self.config["etcd"]["external"].is_object()
    }

    pub fn api_version(&self) -> &str {
        self.config["apiVersion"].as_str().unwrap_or(V1BETA4)
    }
}

/// In a plan for a new cluster, it is what that would have.
pub fn network(settings: &Settings) -> Result<LiveNetwork> {
    match discover::found(settings)? {
        Discovery::New(name) | Discovery::Unfinished(name) if run::is_plan() => {
            network_to_be(&inventory::first(&name)?, settings)
        }
        _ => cluster(settings).map(|it| network_of(&it.config, (it.host, it.port), settings)),
    }
}

/// What a cluster would have that is initialised on this node.
pub fn network_to_be(first: &Node, settings: &Settings) -> Result<LiveNetwork> {
    let config = cluster_config::new(settings, &first.cluster_address)?;
    let endpoint = endpoint_of(&config, 6443).context("the cluster has no endpoint")?;
    Ok(network_of(&config, endpoint, settings))
}

fn network_of(config: &Json, (host, port): (String, u16), settings: &Settings) -> LiveNetwork {
    let pod_cidr = config["networking"]["podSubnet"].as_str().unwrap_or(&settings.pod_cidr).into();
    LiveNetwork { host, port, pod_cidr }
}

pub fn config_map(name: &str) -> Objects {
    kubectl::objects("v1", "ConfigMap").namespace("kube-system").name(name)
}

/// The KubeletConfiguration that kubeadm gives each node.
pub fn kubelet_config() -> Result<Json> {
    let map = config_map("kubelet-config").get()?.context("the ConfigMap kubelet-config is missing")?;
    json::from_yaml(map["data"]["kubelet"].as_str().unwrap_or_default())
}

/// The cluster, connecting first if no stage of this run has.
pub fn cluster(settings: &Settings) -> Result<Cluster> {
    if let Some(cluster) = state::this_run().get_json(KEY)? {
        return Ok(cluster);
    }
    let live = discover::live(settings)?;
    let node = live.node()?;
    publish(&node, &live.url)?;
    let look = || config_map("kubeadm-config").get().map(Look::Done);
    let Some(map) = settings.patiently("kubeadm's ConfigMap").until(look)? else {
        bail!("the cluster on {} has no ConfigMap kubeadm-config, so its init never finished", node.name)
    };
    let config = json::from_yaml(map["data"][cluster_config::KIND].as_str().unwrap_or_default());
    let config = cluster_config::from_kubeadm(config.context("parse the ConfigMap kubeadm-config")?);
    let earlier = map["metadata"]["annotations"][ANNOTATION].as_str().unwrap_or("{}");
    let own_port = live.url.rsplit(':').next().and_then(|port| port.parse().ok()).unwrap_or(6443);
    let (host, port) = match endpoint_of(&config, own_port) {
        Some(endpoint) => endpoint,
        None => Traces::of(&node)?.advertised()?,
    };
    compare(settings, &config, &address::with_port(&host, port))?;
    let earlier_fields =
        json::from_yaml(earlier).with_context(|| format!("parse the annotation {ANNOTATION}"))?;
    let cluster = Cluster { live, config, earlier_fields, host, port };
    warn_of_settings_for_init(settings, &cluster, own_port)?;
    state::this_run().set_json(KEY, &cluster)?;
    Ok(cluster)
}

/// After kubeadm has changed its configuration.
pub fn forget() -> Result<()> {
    state::this_run().delete(KEY)
}

/// Dials that node's own API server, since the endpoint may be a dead node's address or a virtual IP
/// that is moving.
pub fn publish(node: &Node, url: &str) -> Result<()> {
    kubectl::Connection::from_file(node.file(ADMIN_CONF).sudo()).via(node).server(url).publish()
}

fn endpoint_of(config: &Json, default_port: u16) -> Option<(String, u16)> {
    address::split(config["controlPlaneEndpoint"].as_str()?, default_port)
}

/// Reports each setting that differs from the cluster, and that no stage can bring to it.
fn compare(settings: &Settings, live: &Json, endpoint: &str) -> Result<()> {
    let mut live = live.clone();
    documents::put(&mut live, "/controlPlaneEndpoint", endpoint);
    let (changeable, mut fixed) = cluster_config::split_asked(settings)?;
    let mut conflicts = Vec::new();
    let is_external = live["etcd"]["external"].is_object();
    if changeable["etcd"][if is_external { "local" } else { "external" }].is_object() {
        conflicts.push(format!("its etcd is {}external", if is_external { "" } else { "not " }));
    }

    let sans = documents::take(&mut fixed, SANS).unwrap_or_default();
    let has = |name: &Json| {
        live.pointer(SANS).and_then(Json::as_array).is_some_and(|all| all.contains(name))
            || endpoint_of(&live, 1).is_some_and(|(host, _)| *name == host)
    };
    for name in sans.as_array().into_iter().flatten().filter(|name| !has(name)) {
        report::warn(format!(
            "the API's certificate was made without {name}. Add it to certSANs in the ConfigMap kubeadm-config; \
             then, on each control plane, move /etc/kubernetes/pki/apiserver.crt and .key away, and run \
             `kubeadm init phase certs apiserver` with that configuration"
        ));
    }
    for pointer in documents::differences(&fixed, &live) {
        let [wanted, actual] = [&fixed, &live].map(|config| config.pointer(&pointer).unwrap_or(&Json::Null));
        let text = format!("its {} is {actual}, not {wanted}", pointer.trim_start_matches('/'));
        match pointer.as_str() {
            // Without one, the network hands out pods' addresses by itself.
            "/networking/podSubnet" if actual.is_null() => {}
            pointer if IDENTITY.contains(&pointer) => conflicts.push(text),
            _ => report::warn(format!("the cluster keeps what it was made with: {text}")),
        }
    }
    ensure!(
        conflicts.is_empty(),
        "the live cluster contradicts the settings: {}. Set what it has, or check the inventory",
        conflicts.join("; ")
    );
    Ok(())
}

/// These settings are for a new cluster, and would otherwise seem to have been applied.
fn warn_of_settings_for_init(settings: &Settings, cluster: &Cluster, own_port: u16) -> Result<()> {
    let keeps = |text: String| report::warn(format!("the cluster keeps what it was made with: {text}"));
    let kubeadm = &settings.kubeadm;
    if kubeadm.api_port != own_port && kubeadm.api_port != 6443 {
        keeps(format!("the API server of {} listens on {own_port}, not `api_port`", cluster.live.node));
    }
    if let Some(Value::Plain(pem)) = settings.ca.as_ref().map(|ca| &ca.certificate)
        && Some(traces::fingerprint(&String::from_utf8_lossy(pem))) != cluster.live.authority
    {
        keeps("its CA is not `ca`".into());
    }
    for (phase, kind, name) in ADD_ONS {
        let add_on = kubectl::objects("apps/v1", kind).namespace("kube-system").name(name);
        if kubeadm.skip_phases.iter().any(|skipped| phase.starts_with(skipped)) && add_on.get()?.is_some() {
            keeps(format!("`skip_phases` doesn't remove the {kind} {name}"));
        }
    }
    Ok(())
}
