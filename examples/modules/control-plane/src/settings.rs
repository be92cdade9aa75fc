//! The settings, and each node's URLs.

use std::net::Ipv4Addr;

use garboard_sdk::prelude::*;

use crate::API_NODES;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The nodes' folder with `etcd` and `kube-apiserver`, as an absolute path.
    pub(crate) programs: String,
    /// A node's vars `api_port`, `etcd_port` and `peer_port` go before these.
    #[serde(default)]
    pub(crate) ports: Ports,
    /// How much kube-apiserver logs [0].
    #[serde(default)]
    pub(crate) verbosity: u8,
    /// How long a process may take to answer [3m].
    pub(crate) patience: Option<TimeSpan>,
    /// The text in the ConfigMap `demo/greeting` [hello].
    pub(crate) greeting: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ports {
    api: u16,
    etcd: u16,
    peer: u16,
}

impl Default for Ports {
    fn default() -> Self {
        Self { api: 6443, etcd: 2379, peer: 2380 }
    }
}

impl Settings {
    pub(crate) fn api_port(&self, node: &Node) -> Result<u16> {
        Ok(node.var("api_port")?.unwrap_or(self.ports.api))
    }

    pub(crate) fn api_url(&self, node: &Node) -> Result<String> {
        Ok(format!("https://{}:{}", node.cluster_address, self.api_port(node)?))
    }

    pub(crate) fn etcd_url(&self, node: &Node) -> Result<String> {
        Ok(format!("http://{}:{}", node.cluster_address, node.var("etcd_port")?.unwrap_or(self.ports.etcd)))
    }

    pub(crate) fn peer_url(&self, node: &Node) -> Result<String> {
        Ok(format!("http://{}:{}", node.cluster_address, node.var("peer_port")?.unwrap_or(self.ports.peer)))
    }
}

pub fn check(settings: &Settings) -> Result<()> {
    if !settings.programs.starts_with('/') {
        return Err(Error::in_settings("/programs", "`programs` must be an absolute path"));
    }
    ensure!(!inventory::nodes(API_NODES)?.is_empty(), Code::Invalid, "put a node in the group `{API_NODES}`");
    for Node { name, cluster_address, .. } in inventory::nodes("all")? {
        ensure!(
            cluster_address.parse().is_ok_and(|address: Ipv4Addr| address.is_loopback()),
            Code::Invalid,
            "{name} is at {cluster_address}, but this example's etcd has no authentication; use a 127.x.x.x address"
        );
    }
    Ok(())
}
