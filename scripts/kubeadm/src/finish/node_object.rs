//! A node as the API knows it.

use std::{collections::BTreeMap, time::Duration};

use garboard_sdk::{kubectl::Objects, prelude::*};

use crate::roles::kubernetes_name;

/// The prefix of the labels that `kubectl get nodes` shows as roles.
pub const ROLE: &str = "node-role.kubernetes.io/";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeObject {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub resource_version: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    #[serde(rename = "podCIDRs")]
    pub pod_cidrs: Vec<String>,
    pub taints: Vec<Json>,
    pub unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub addresses: Vec<Json>,
    pub conditions: Vec<Json>,
    pub node_info: Json,
}

impl NodeObject {
    pub fn all() -> Result<Vec<Self>> {
        kubectl::objects("v1", "Node").items_as()
    }

    pub fn of(node: &Node) -> Objects {
        kubectl::objects("v1", "Node").name(kubernetes_name(node))
    }

    pub fn once_registered(node: &Node, timeout: impl Into<Duration>) -> Result<Self> {
        let missing = || Look::NotYet(format!("the cluster has no Node {}", kubernetes_name(node)));
        Wait::new(format!("{} to register", node.name), timeout)
            .every(secs(2))
            .through_errors()
            .until(|| Ok(Self::of(node).get_as()?.map_or_else(missing, Look::Done)))
    }

    pub fn internal_addresses(&self) -> impl Iterator<Item = &str> {
        let internal = self.status.addresses.iter().filter(|address| address["type"] == "InternalIP");
        internal.map(|address| text(&address["address"]))
    }

    /// `None` if it is Ready.
    pub fn why_not_ready(&self) -> Option<String> {
        match self.status.conditions.iter().find(|condition| condition["type"] == "Ready") {
            Some(ready) if ready["status"] == "True" => None,
            Some(ready) => Some(format!("{}: {}", text(&ready["reason"]), text(&ready["message"]))),
            None => Some("its kubelet has not reported yet".into()),
        }
    }
}

/// Empty for anything but a string.
pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// None for anything but a list.
pub fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}
