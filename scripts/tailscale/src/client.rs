//! What the `tailscale` program says of its node.

use std::collections::{BTreeMap, BTreeSet};

use garboard_cluster::address;
use garboard_sdk::{prelude::*, systemd::explained};
use ipnet::IpNet;

use crate::Settings;

/// A subnet route, and the name of the machine that advertises it.
#[derive(Clone)]
pub struct Route {
    pub range: IpNet,
    pub router: String,
}

/// The part of `tailscale status` that this workflow reads.
#[derive(Deserialize)]
pub struct Status {
    #[serde(rename = "BackendState")]
    state: String,
    #[serde(rename = "Self")]
    own: Option<Machine>,
    #[serde(rename = "Peer")]
    peers: Option<BTreeMap<String, Machine>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Machine {
    host_name: String,
    /// The approved routes that it serves now.
    primary_routes: Option<Vec<String>>,
}

impl Machine {
    fn subnets(&self) -> impl Iterator<Item = IpNet> {
        let routes = self.primary_routes.iter().flatten().filter_map(|route| address::range(route).ok());
        routes.filter(|route| route.prefix_len() > 0)
    }
}

impl Status {
    pub fn with_peers(node: &Node) -> Result<Self> {
        node.observe(["tailscale", "status", "--json"]).sudo().json()
    }

    fn peers(&self) -> impl Iterator<Item = &Machine> {
        self.peers.iter().flat_map(BTreeMap::values)
    }

    pub fn peer_routes(&self) -> Vec<Route> {
        let route = |peer: &Machine, range| Route { range, router: format!("the peer {}", peer.host_name) };
        self.peers().flat_map(|peer| peer.subnets().map(move |range| route(peer, range))).collect()
    }

    /// By this node or a peer.
    pub fn served_routes(&self) -> BTreeSet<IpNet> {
        self.own.iter().chain(self.peers()).flat_map(Machine::subnets).collect()
    }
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
    pub advertise_routes: Option<Vec<String>>,
}

impl Prefs {
    pub fn of(node: &Node) -> Result<Self> {
        node.observe(["tailscale", "debug", "prefs"]).sudo().json()
    }

    pub fn is_new(&self) -> bool {
        self.control_url.is_empty()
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
        let Status { state, .. } = output.json()?;
        Ok(match state.as_str() {
            "NoState" | "Starting" => Look::NotYet(format!("its state is {state}")),
            _ => Look::Done(state),
        })
    });
    explained(node, "tailscaled", state)
}

pub fn require_running(node: &Node, settings: &Settings) -> Result<()> {
    match state(node, settings)?.as_str() {
        "Running" => Ok(()),
        "NeedsMachineAuth" => {
            bail!(Code::Waiting, "approve {} in the tailnet's admin console, then apply again", node.name)
        }
        other => bail!("tailscaled is in the state {other}; see `tailscale status` on {}", node.name),
    }
}
