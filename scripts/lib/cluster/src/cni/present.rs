//! Which network a cluster has already.

use garboard_sdk::json::{items, text};

use crate::prelude::*;

pub const FOLDER: &str = "/etc/cni/net.d";
pub const OUR_CONFIG: &str = "10-garboard-bridge.conflist";

pub enum Network {
    Absent,
    OurBridge,
    /// What shows it.
    Other(String),
}

/// A node's network configs.
pub struct Configs(Vec<String>);

impl Configs {
    pub fn look(node: &Node) -> Command {
        node.observe_sh(sh!("configs.sh")).arg(FOLDER).sudo().label("list the CNI configs")
    }

    pub fn parse(listing: &Output) -> Result<Self> {
        Ok(Self(listing.text()?.lines().map(String::from).collect()))
    }

    pub fn has_ours(&self) -> bool {
        self.0.iter().any(|name| name == OUR_CONFIG)
    }

    /// Other container tools keep their configs here too, under names that sort after ours.
    pub fn foreign(&self) -> Option<&String> {
        self.0.iter().find(|name| {
            [".conf", ".conflist", ".json"].iter().any(|end| name.ends_with(end))
                && *name != OUR_CONFIG
                && !["podman", "nerdctl", "loopback"].iter().any(|tool| name.contains(tool))
        })
    }
}

/// Readiness tells nothing here, since nodes are also not Ready while a network is broken. Our own
/// config goes first, since plugins that only add to a network have DaemonSets too.
pub fn find(access: &Access) -> Result<Network> {
    withhold_before_init()?;
    let control_plane = (access.control_plane)()?;
    let configs = Configs::parse(&Configs::look(&control_plane).output()?)?;
    if configs.has_ours() {
        return Ok(Network::OurBridge);
    }
    let daemon_sets = kubectl::objects("apps/v1", "DaemonSet").items()?;
    let installs_configs = |daemon_set: &&Json| {
        let volumes = items(&daemon_set["spec"]["template"]["spec"]["volumes"]);
        volumes.iter().any(|volume| text(&volume["hostPath"]["path"]).trim_end_matches('/') == FOLDER)
    };
    if let Some(found) = daemon_sets.iter().find(installs_configs) {
        let (namespace, name) = (text(&found["metadata"]["namespace"]), text(&found["metadata"]["name"]));
        return Ok(Network::Other(format!("the DaemonSet {namespace}/{name}")));
    }
    let described = |name| Network::Other(format!("{FOLDER}/{name} on {}", control_plane.name));
    Ok(configs.foreign().map_or(Network::Absent, described))
}

pub fn second_network(wanted: &str, found: &str) -> Error {
    Code::Failed.with(format!(
        "{wanted} would be a second network beside {found}. Set `cni: existing` to keep that one, or remove it first"
    ))
}
