//! What this run has found out about the cluster, and the way to it.

use garboard_sdk::prelude::*;

const KEY: &str = "discovery";

#[derive(Serialize, Deserialize)]
pub enum Discovery {
    /// This control plane is to be initialised.
    New(String),
    /// An init of ours on this control plane did not succeed, and no other has joined.
    Unfinished(String),
    Live(Live),
}

#[derive(Serialize, Deserialize)]
pub struct Live {
    /// The control plane through which the cluster is used.
    pub node: String,
    /// Its own API server.
    pub url: String,
    /// Every control plane that served the cluster, and had a kubelet's kubeconfig, when asked.
    pub serving: Vec<String>,
    /// The fingerprint of its CA.
    pub authority: Option<String>,
}

impl Live {
    pub fn node(&self) -> Result<Node> {
        named(&self.node)
    }
}

/// How commands on a control plane reach the API.
pub struct Access {
    /// One that serves the cluster. It is looked for only if one is needed.
    pub control_plane: fn() -> Result<Node>,
    /// The path of an administrator's kubeconfig there.
    pub kubeconfig: &'static str,
    pub proxy_variables: Vec<(String, String)>,
}

pub fn remembered() -> Result<Option<Discovery>> {
    state::this_run().get_json(KEY)
}

pub fn named(name: &str) -> Result<Node> {
    let found = inventory::nodes("all")?.into_iter().find(|node| node.name == name);
    found.with_context(|| format!("{name} has left the inventory"))
}

pub fn remember(discovery: &Discovery) -> Result<()> {
    state::this_run().set_json(KEY, discovery)
}

/// Ends a plan's stage if this run has found no cluster to ask.
pub fn withhold_before_init() -> Result<()> {
    match remembered()? {
        Some(Discovery::New(name) | Discovery::Unfinished(name)) if run::is_plan() => {
            bail!(Code::Withheld, "the cluster exists once {name} is initialised")
        }
        _ => Ok(()),
    }
}
