//! Which network a cluster has already.

use garboard_sdk::json::{items, text};

use super::kind::Kind;
use crate::prelude::*;

pub const FOLDER: &str = "/etc/cni/net.d";
const OURS: &str = "cni/ours";

pub enum Network {
    Absent,
    Ours(Kind),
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

    pub fn ours(&self) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| self.0.contains(&kind.config_name()))
    }

    /// Other container tools keep their configs here too, under names that sort after ours.
    pub fn foreign(&self) -> Option<String> {
        let found = self.0.iter().find(|name| {
            [".conf", ".conflist", ".json"].iter().any(|end| name.ends_with(end))
                && !["garboard", "podman", "nerdctl", "loopback"].iter().any(|tool| name.contains(tool))
        });
        found.cloned()
    }
}

/// Readiness tells nothing here, since nodes are also not Ready while a network is broken. Our own
/// config goes first, since plugins that only add to a network have DaemonSets too.
pub fn find(access: &Access) -> Result<Network> {
    withhold_before_init()?;
    if let Some(kind) = state::this_run().get_json(OURS)? {
        return Ok(Network::Ours(kind));
    }
    let found = look(access)?;
    if let Network::Ours(kind) = found {
        state::this_run().set_json(OURS, &kind)?;
    }
    Ok(found)
}

fn look(access: &Access) -> Result<Network> {
    let control_plane = (access.control_plane)()?;
    let configs = Configs::parse(&Configs::look(&control_plane).output()?)?;
    if let Some(kind) = configs.ours() {
        return Ok(Network::Ours(kind));
    }
    let daemon_sets = kubectl::objects("apps/v1", "DaemonSet").items()?;
    if let Some(found) = daemon_sets.iter().find(|daemon_set| installs_configs(daemon_set)) {
        let (namespace, name) = (text(&found["metadata"]["namespace"]), text(&found["metadata"]["name"]));
        return Ok(Network::Other(format!("the DaemonSet {namespace}/{name}")));
    }
    if let Some(name) = configs.foreign() {
        return Ok(Network::Other(format!("{FOLDER}/{name} on {}", control_plane.name)));
    }
    ours_elsewhere(&control_plane)
}

/// A control plane that was restored onto a wiped machine has no config, while the other nodes keep theirs.
fn ours_elsewhere(control_plane: &Node) -> Result<Network> {
    let objects = NodeObject::all()?;
    let object_of = |node: &Node| objects.iter().find(|object| object.is(node));
    let mut others = inventory::nodes("all")?;
    others.retain(|node| node != control_plane && object_of(node).is_some());
    let mut unknown = None;
    for (node, listing) in others.iter().zip(run_all(others.iter().map(Configs::look))) {
        match listing.and_then(|listing| Configs::parse(&listing)).map(|configs| configs.ours()) {
            Ok(Some(kind)) => return Ok(Network::Ours(kind)),
            Err(error) if !error.may_pass() => return Err(error),
            Err(error) if object_of(node).is_some_and(|object| object.why_not_ready().is_none()) => {
                unknown = Some(error.context(format_args!("ask {} which network it has", node.name)));
            }
            _ => {}
        }
    }
    unknown.map_or(Ok(Network::Absent), Err)
}

pub fn installs_configs(daemon_set: &Json) -> bool {
    let volumes = items(&daemon_set["spec"]["template"]["spec"]["volumes"]);
    volumes.iter().any(|volume| text(&volume["hostPath"]["path"]).trim_end_matches('/') == FOLDER)
}

pub fn second_network(wanted: &str, found: &str) -> Error {
    Code::Failed.with(format!(
        "{wanted} would be a second network beside {found}. Set `cni: existing` to keep that one, or remove it first"
    ))
}
