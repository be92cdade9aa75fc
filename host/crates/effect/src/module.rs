//! A workflow module, and the JSON documents that it exchanges with the host.
//!
//! Unknown fields are refused, since one could be a safety flag that this host would not honour.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Host, Limits, Node, Result, Wanted};

/// The action that converges an environment.
pub const APPLY: &str = "apply";

/// The `format` of every document below.
pub const MODULE_FORMAT: u32 = 1;
pub const WIT_VERSION: &str = "1.1.0";

/// Each call gets a fresh instance. A trap or a passed limit is an error like any other.
#[async_trait]
pub trait Module: Send + Sync {
    fn description(&self) -> &Description;

    async fn stages(
        &self,
        request: &StagesRequest<'_>,
        host: Arc<dyn Host>,
        limits: Limits,
    ) -> Result<StageList>;

    /// Dropping the future ends the instance.
    async fn run(&self, request: &RunRequest<'_>, host: Arc<dyn Host>, limits: Limits) -> Result<()>;
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub format: u32,
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub summary: String,
    /// A JSON Schema. Without one, the module takes no settings.
    #[serde(default)]
    pub settings: Option<serde_json::Value>,
    pub actions: Vec<Action>,
    #[serde(default)]
    pub permissions: Wanted,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<Operation>,
}

/// What a module offers to the others. The host only passes its input and its result on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub name: String,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub needs_node: bool,
    /// A JSON Schema.
    #[serde(default)]
    pub arguments: serde_json::Value,
    /// A JSON Schema.
    #[serde(default)]
    pub result: serde_json::Value,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Action {
    pub name: String,
    #[serde(default)]
    pub summary: String,
    /// It is refused without `--nodes`.
    #[serde(default)]
    pub needs_nodes: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct StagesRequest<'a> {
    pub format: u32,
    pub environment: &'a str,
    pub action: &'a str,
    pub settings: &'a serde_json::Value,
    /// The nodes that `--nodes` chose, if it was given.
    pub chosen: Option<&'a [String]>,
    /// The inventory is not whole yet, so a missing node is no mistake.
    pub nodes_pending: bool,
    /// The stages of `apply` are wanted for this action, into which placed ones follow their targets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub following: Option<&'a str>,
    /// For each node or group in `overrides`, the JSON pointers of the settings that it changes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub overridden: BTreeMap<&'a str, Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StageList {
    pub format: u32,
    pub stages: Vec<Stage>,
    /// The groups that a batch of nodes passes through whole, before the next batch starts.
    #[serde(default)]
    pub rolling: Vec<RollingGroup>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RollingGroup {
    pub group: String,
    /// The most nodes in a batch [1].
    #[serde(default)]
    pub batch: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stage {
    pub name: String,
    pub summary: String,
    /// A group's stages stand next to each other.
    pub group: Option<String>,
    /// Selectors, resolved when the stage starts. Without them the stage runs once, for no node.
    pub nodes: Option<Vec<String>>,
    /// A key of the workflow's `this-run` store that holds a JSON list of names. Only those of
    /// `nodes` run, in that order; none do if the key is unset.
    pub nodes_from: Option<String>,
    /// A JSON pointer: `run` gets only that part of the settings.
    pub settings_at: Option<String>,
    /// A JSON pointer: `run` gets that part of the settings too.
    pub shared_settings_at: Option<String>,
    /// `run` gets it back as it is.
    pub parameters: serde_json::Value,
    /// It runs on its nodes whatever `--nodes` says.
    pub ignores_chosen: bool,
    /// Local files and folders that it needs. One that is missing is refused before anything connects.
    pub reads: Vec<String>,
    /// The most nodes at once.
    pub concurrency: Option<usize>,
    /// For each attempt on each node, such as `5m`.
    #[serde(deserialize_with = "duration")]
    pub timeout: Option<Duration>,
    pub retries: u32,
    #[serde(deserialize_with = "duration")]
    pub retry_delay: Option<Duration>,
    pub disruptive: bool,
    pub destructive: bool,
    /// Lets a failure on one node pass: the others go on to later stages, and the run fails at its end.
    pub keep_going: bool,
}

fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    text.map(|text| humantime::parse_duration(&text).map_err(serde::de::Error::custom)).transpose()
}

#[derive(Debug, Clone, Serialize)]
pub struct RunRequest<'a> {
    pub format: u32,
    pub environment: &'a str,
    pub action: &'a str,
    /// The stage's own name, without the workflow's id.
    pub stage: &'a str,
    pub node: Option<&'a Node>,
    /// With the node's overrides merged in.
    pub settings: &'a serde_json::Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_settings: Option<&'a serde_json::Value>,
    #[serde(skip_serializing_if = "serde_json::Value::is_null")]
    pub parameters: &'a serde_json::Value,
    pub chosen: Option<&'a [String]>,
    pub plan: bool,
    /// From 1.
    pub attempt: u32,
}
