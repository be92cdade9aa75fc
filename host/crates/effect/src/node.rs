//! A node, as guests see it.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

/// The selector that every node matches.
pub const ALL: &str = "all";
pub const CONTROL_PLANE: &str = "control-plane";
pub const WORKER: &str = "worker";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    #[default]
    Ssh,
    Local,
    /// It has only an API.
    None,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub name: String,
    pub address: String,
    /// What the other nodes call it; `address` unless set.
    pub cluster_address: String,
    pub groups: Vec<String>,
    pub labels: BTreeMap<String, String>,
    /// Each is `key=value:Effect` or `key:Effect`.
    pub taints: Vec<String>,
    pub vars: serde_json::Map<String, serde_json::Value>,
    pub reach: Reach,
}

impl Node {
    /// A selector is a node's name, a group's, or `all`.
    pub fn matches(&self, selector: &str) -> bool {
        selector == ALL || selector == self.name || self.groups.iter().any(|group| group == selector)
    }

    /// By its group or, for a node in neither role's group, by a name that starts with `cp-` or holds `-cp-`.
    pub fn is_control_plane(&self) -> bool {
        let is_in = |group: &str| self.groups.iter().any(|its| its == group);
        let name = self.name.to_lowercase();
        is_in(CONTROL_PLANE) || !is_in(WORKER) && (name.starts_with("cp-") || name.contains("-cp-"))
    }

    pub fn matches_any(&self, selectors: &[String]) -> bool {
        selectors.iter().any(|selector| self.matches(selector))
    }
}

/// An inventory's nodes in their order, which can also be found by name.
#[derive(Debug, Default)]
pub struct Roster {
    nodes: Vec<Node>,
    positions: HashMap<String, usize>,
}

impl Roster {
    pub fn new(nodes: Vec<Node>) -> Self {
        Self { positions: nodes.iter().map(|node| node.name.clone()).zip(0..).collect(), nodes }
    }

    pub fn named(&self, name: &str) -> Option<&Node> {
        self.nodes.get(*self.positions.get(name)?)
    }
}

impl std::ops::Deref for Roster {
    type Target = [Node];

    fn deref(&self) -> &[Node] {
        &self.nodes
    }
}
