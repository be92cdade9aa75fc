//! Cilium, by Helm.

use garboard_sdk::prelude::*;

use super::{
    Traits,
    present::{self, Network},
};
use crate::{bootstrap::facts, finish::helm};

/// For a first install only, so that a newer Garboard never moves a cluster's network.
const FIRST_VERSION: &str = "1.18.6";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Cilium")]
pub struct Settings {
    /// The chart's version [the installed one, or else 1.18.6].
    version: Option<String>,
    /// The chart's name in `repository`; or an `oci://` URL, or a path with a `/` in it.
    chart: String,
    /// The chart's repository.
    repository: String,
    /// Where it is installed.
    namespace: String,
    /// Whether a new cluster is made without kube-proxy, and Cilium does its work.
    replaces_kube_proxy: bool,
    /// Files of values, merged in order over what follows from the cluster's settings.
    values_files: Vec<String>,
    /// Values, merged over those.
    values: serde_json::Map<String, Json>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: None,
            chart: "cilium".into(),
            repository: "https://helm.cilium.io".into(),
            namespace: "kube-system".into(),
            replaces_kube_proxy: true,
            values_files: Vec::new(),
            values: serde_json::Map::new(),
        }
    }
}

impl Settings {
    pub fn traits(&self) -> Traits {
        let daemon_set = Some(format!("{}/cilium", self.namespace));
        Traits { daemon_set, replaces_kube_proxy: self.replaces_kube_proxy }
    }
}

fn base_values(settings: &crate::Settings, cilium: &Settings) -> Result<Json> {
    let cluster = facts(settings)?;
    let mut values =
        json!({ "ipam": { "mode": "kubernetes" }, "kubeProxyReplacement": cilium.replaces_kube_proxy });
    if cilium.replaces_kube_proxy {
        // Nothing serves the API's own Service until Cilium runs.
        values["k8sServiceHost"] = cluster.host.into();
        values["k8sServicePort"] = cluster.port.into();
    }
    if cluster.pod_cidr.contains(':') {
        values["ipv6"] = json!({ "enabled": true });
        values["ipv4"] = json!({ "enabled": cluster.pod_cidr.contains('.') });
    }
    // The chart's two operators never share a node.
    if inventory::nodes("all")?.len() == 1 {
        values["operator"] = json!({ "replicas": 1 });
    }
    Ok(values)
}

pub fn converge(settings: &crate::Settings, cilium: &Settings) -> Result<()> {
    let release = helm::release(settings, "cilium", &cilium.chart)?.namespace(&cilium.namespace);
    let installed = release.installed_version()?;
    if installed.is_none() {
        match present::find()? {
            Network::Absent => {}
            // Our own install, which was cut off and then dropped.
            Network::Other(found) if found.ends_with(&format!(" {}/cilium", cilium.namespace)) => {}
            Network::Other(found) => return Err(present::second_network("Cilium", &found)),
            Network::OurBridge => return Err(present::second_network("Cilium", "the bridge")),
        }
    }
    let mut release = release.values_file(base_values(settings, cilium)?.to_string());
    if !cilium.chart.contains('/') {
        release = release.repository(&cilium.repository);
    }
    let is_path = cilium.chart.contains('/') && !cilium.chart.contains("://");
    if !is_path {
        release = release.version(cilium.version.clone().or(installed).unwrap_or(FIRST_VERSION.into()));
    }
    helm::with_values(release, &cilium.values_files, &cilium.values)?.converge().map(drop)
}
