//! Cilium, by Helm.

use garboard_sdk::helm::Release;

use super::{
    Traits,
    present::{self, Network},
};
use crate::{
    addons::helm::{self, Helm},
    prelude::*,
};

pub const REPOSITORY: &str = "https://helm.cilium.io";

/// For a first install only, so that a newer Garboard never moves a cluster's network.
const FIRST_VERSION: &str = "1.18.6";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cilium {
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

impl Default for Cilium {
    fn default() -> Self {
        Self {
            version: None,
            chart: "cilium".into(),
            repository: REPOSITORY.into(),
            namespace: "kube-system".into(),
            replaces_kube_proxy: true,
            values_files: Vec::new(),
            values: serde_json::Map::new(),
        }
    }
}

impl Cilium {
    pub fn traits(&self) -> Traits {
        let daemon_set = Some(format!("{}/cilium", self.namespace));
        Traits { daemon_set, replaces_kube_proxy: self.replaces_kube_proxy }
    }

    fn values_for(&self, network: &LiveNetwork) -> Result<Json> {
        let mut values = base_values(self.replaces_kube_proxy.then_some((&network.host, network.port)));
        if network.pod_cidr.contains(':') {
            values["ipv6"] = json!({ "enabled": true });
            values["ipv4"] = json!({ "enabled": network.pod_cidr.contains('.') });
        }
        // The chart's two operators never share a node.
        if inventory::nodes("all")?.len() == 1 {
            values["operator"] = json!({ "replicas": 1 });
        }
        Ok(values)
    }

    pub fn converge(
        &self,
        helm: &Helm,
        access: &Access,
        network: impl Fn() -> Result<LiveNetwork>,
    ) -> Result<()> {
        let release = helm.release("cilium", &self.chart, access)?.namespace(&self.namespace);
        let installed = release.installed_version()?;
        if installed.is_none() {
            match present::find(access)? {
                Network::Absent => {}
                // Our own install, which was cut off and then dropped.
                Network::Other(found) if found.ends_with(&format!(" {}/cilium", self.namespace)) => {}
                Network::Other(found) => return Err(present::second_network("Cilium", &found)),
                Network::Ours(kind) => return Err(present::second_network("Cilium", kind.title())),
            }
        }
        let release = release.values_file(self.values_for(&network()?)?.to_string());
        let mut release = with_repository(release, &self.chart, &self.repository);
        let is_path = self.chart.contains('/') && !self.chart.contains("://");
        if !is_path {
            release = release.version(self.version.clone().or(installed).unwrap_or(FIRST_VERSION.into()));
        }
        helm::with_values(release, &self.values_files, &self.values)?.converge().map(drop)
    }
}

/// With the API's host and port, Cilium replaces kube-proxy: nothing serves the API's own Service until it runs.
pub fn base_values(api: Option<(&str, u16)>) -> Json {
    let mut values = json!({ "ipam": { "mode": "kubernetes" }, "kubeProxyReplacement": api.is_some() });
    if let Some((host, port)) = api {
        (values["k8sServiceHost"], values["k8sServicePort"]) = (host.into(), port.into());
    }
    values
}

/// A chart with a `/` is a URL or a path, and needs none.
pub fn with_repository(release: Release, chart: &str, repository: &str) -> Release {
    if chart.contains('/') { release } else { release.repository(repository) }
}
