//! What the `tailscale` program says of its node.

use std::collections::BTreeSet;

use garboard_cluster::address;
use garboard_sdk::{prelude::*, systemd::explained};
use ipnet::IpNet;

use crate::Settings;

#[derive(Deserialize)]
struct Status {
    #[serde(rename = "BackendState")]
    state: String,
}

/// The part of `tailscale debug prefs` that this workflow sets or carries over.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Prefs {
    /// Empty on a node that has never been brought up.
    #[serde(rename = "ControlURL")]
    pub control_url: String,
    pub route_all: bool,
    #[serde(rename = "CorpDNS")]
    pub corp_dns: bool,
    #[serde(rename = "RunSSH")]
    pub run_ssh: bool,
    pub shields_up: bool,
    pub advertise_tags: Option<Vec<String>>,
    advertise_routes: Option<Vec<String>>,
}

impl Prefs {
    pub fn of(node: &Node) -> Result<Self> {
        node.observe(["tailscale", "debug", "prefs"]).sudo().json()
    }

    fn routes(&self) -> impl Iterator<Item = IpNet> {
        self.advertise_routes.iter().flatten().filter_map(|route| address::range(route).ok())
    }

    /// Without the default routes, which stand for being an exit node.
    pub fn subnets(&self) -> BTreeSet<IpNet> {
        self.routes().filter(|route| route.prefix_len() > 0).collect()
    }

    pub fn is_exit_node(&self) -> bool {
        self.routes().any(|route| route.prefix_len() == 0)
    }
}

/// The backend's state, once tailscaled has made up its mind.
pub fn state(node: &Node, settings: &Settings) -> Result<String> {
    let state = Wait::new("tailscaled", settings.timeout).until(|| {
        let output = node.observe(["tailscale", "status", "--json", "--peers=false"]).sudo().output()?;
        if !output.succeeded()? {
            return Ok(Look::NotYet(output.stderr_text()?));
        }
        let Status { state } = output.json()?;
        Ok(match state.as_str() {
            "NoState" | "Starting" => Look::NotYet(format!("its state is {state}")),
            _ => Look::Done(state),
        })
    });
    explained(node, "tailscaled", state)
}
