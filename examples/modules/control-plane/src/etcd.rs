//! etcd, on every node.

use garboard_sdk::prelude::*;

use crate::{Settings, daemon::Daemon};

const MEMBERS: &str = "members";

pub fn daemon(node: &Node) -> Daemon<'_> {
    Daemon { node, name: "etcd" }
}

fn members(settings: &Settings) -> Result<String> {
    let member = |node: &Node| Ok(format!("{}={}", node.name, settings.peer_url(node)?));
    Ok(inventory::nodes("all")?.iter().map(member).collect::<Result<Vec<_>>>()?.join(","))
}

/// etcd reads its list of members only once, so a later change to it would split the cluster.
pub fn remember_members(settings: &Settings) -> Result<()> {
    let wanted = members(settings)?;
    let first = state::durable().get_or_make(MEMBERS, || Ok(&wanted))?.into_text()?;
    ensure!(
        first == wanted,
        "etcd was made with the members {first}; put those back, or run `stop` to start afresh"
    );
    Ok(())
}

pub fn forget() -> Result<()> {
    state::durable().delete(MEMBERS)
}

pub fn converge(node: &Node, settings: &Settings) -> Result<()> {
    let (client, peer) = (settings.etcd_url(node)?, settings.peer_url(node)?);
    let flags = [
        format!("name={}", node.name),
        "data-dir=etcd".into(),
        format!("listen-client-urls={client}"),
        format!("advertise-client-urls={client}"),
        format!("listen-peer-urls={peer}"),
        format!("initial-advertise-peer-urls={peer}"),
        format!("initial-cluster={}", members(settings)?),
    ];
    daemon(node).converge(settings, &flags, Vec::new())
}

/// A stage of its own, since no member is healthy until most have started.
pub fn wait_for_quorum(node: &Node, settings: &Settings) -> Result<()> {
    daemon(node).wait_for(settings, http::get(format!("{}/health", settings.etcd_url(node)?)))
}
