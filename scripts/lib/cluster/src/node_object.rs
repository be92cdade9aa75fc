//! A node as the API knows it.

use std::{collections::BTreeMap, time::Duration};

use garboard_sdk::{json::text, prelude::*};

use crate::{discovery::withhold_before_init, health::patiently, ready, version::Version};

/// The prefix of the labels that `kubectl get nodes` shows as roles.
pub const ROLE: &str = "node-role.kubernetes.io/";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeObject {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub resource_version: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    #[serde(rename = "podCIDRs")]
    pub pod_cidrs: Vec<String>,
    pub taints: Vec<Json>,
    pub unschedulable: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub addresses: Vec<Json>,
    pub conditions: Vec<Json>,
    pub node_info: Json,
}

impl NodeObject {
    pub fn all() -> Result<Vec<Self>> {
        withhold_before_init()?;
        kubectl::objects("v1", "Node").items_as()
    }

    pub fn once_registered(node: &Node, timeout: impl Into<Duration>) -> Result<Self> {
        withhold_before_init()?;
        let missing = || Look::NotYet(format!("the cluster has no Node {}", node.kubernetes_name()));
        patiently(format!("{} to register", node.name), timeout)
            .until(|| Ok(kubectl::node(node).get_as()?.map_or_else(missing, Look::Done)))
    }

    pub fn is(&self, node: &Node) -> bool {
        self.metadata.name == node.kubernetes_name()
    }

    pub fn has_annotation(&self, key: &str) -> bool {
        self.metadata.annotations.contains_key(key)
    }

    pub fn kubelet_version(&self) -> Option<Version> {
        Version::parse(text(&self.status.node_info["kubeletVersion"]))
    }

    /// `null` if it has none.
    pub fn ready_condition(&self) -> &Json {
        self.status.conditions.iter().find(|condition| condition["type"] == "Ready").unwrap_or(&Json::Null)
    }

    pub fn internal_addresses(&self) -> impl Iterator<Item = &str> {
        let internal = self.status.addresses.iter().filter(|address| address["type"] == "InternalIP");
        internal.map(|address| text(&address["address"]))
    }

    /// As tables show it.
    pub fn status(&self) -> String {
        let readiness = if self.why_not_ready().is_none() { "Ready" } else { "NotReady" };
        format!("{readiness}{}", if self.spec.unschedulable { ", cordoned" } else { "" })
    }

    /// `None` if it is Ready.
    pub fn why_not_ready(&self) -> Option<String> {
        ready::why_not(self.ready_condition())
    }
}

/// One list of the Nodes, kept for a later stage. A node that it shows to need nothing then costs no
/// request; any other is looked at afresh.
#[derive(Clone, Copy)]
pub enum RollCall {
    BeforeJoins,
    AtTheEnd,
}

impl RollCall {
    fn prefix(self) -> &'static str {
        match self {
            Self::BeforeJoins => "nodes-before-joins/",
            Self::AtTheEnd => "nodes-at-the-end/",
        }
    }

    /// A quarter of a store's default limit. Nodes beyond it are asked about one by one.
    const MOST_BYTES: usize = 1 << 20;

    pub fn take(self) -> Result<()> {
        let mut bytes = 0;
        for mut object in NodeObject::all()? {
            object.status.conditions.retain(|condition| condition["type"] == "Ready");
            object.metadata.annotations.retain(|key, _| key.starts_with("garboard"));
            let text = serde_json::to_string(&object)?;
            bytes += text.len();
            if bytes > Self::MOST_BYTES {
                return Ok(());
            }
            state::this_run().set(&format!("{}{}", self.prefix(), object.metadata.name), text)?;
        }
        state::this_run().set(self.prefix(), "whole")
    }

    /// Every Node, if all were kept and the inventory has no other.
    pub fn whole(self) -> Result<Option<Vec<NodeObject>>> {
        let store = state::this_run();
        let keys = store.keys(self.prefix())?;
        let is_kept = |name: &str| keys.binary_search(&format!("{}{name}", self.prefix())).is_ok();
        if !is_kept("") || !inventory::nodes("all")?.iter().all(|node| is_kept(&node.kubernetes_name())) {
            return Ok(None);
        }
        keys.iter().skip(1).map(|key| store.get_json(key)).collect()
    }

    pub fn forget(self, node: &Node) -> Result<()> {
        state::this_run().delete(&format!("{}{}", self.prefix(), node.kubernetes_name()))
    }

    pub fn of(self, node: &Node) -> Result<Option<NodeObject>> {
        state::this_run().get_json(&format!("{}{}", self.prefix(), node.kubernetes_name()))
    }
}
