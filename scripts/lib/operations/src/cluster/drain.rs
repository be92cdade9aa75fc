//! `drain`: takes a node's pods off it, and puts it back in service.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "state"))]
pub struct Drain {
    /// What the node should be [drained].
    #[serde(default)]
    pub state: NodeState,
    /// How long disruption budgets and the pods' ends are waited for [10m].
    pub timeout: Option<TimeSpan>,
    /// Evicts pods with `emptyDir` volumes too, which loses what is in them.
    #[serde(default)]
    pub delete_emptydir_data: bool,
    /// Evicts pods that no controller would make again.
    #[serde(default)]
    pub force: bool,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NodeState {
    /// Cordoned, with its pods evicted.
    #[default]
    Drained,
    /// Closed to new pods.
    Cordoned,
    /// Rid of this operation's own cordon. Any other stays.
    Uncordoned,
}
