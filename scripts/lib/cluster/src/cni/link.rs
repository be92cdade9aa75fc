//! What a node says of its link to the others, and of our network's files.

use super::{kind::Kind, ranges::Range};
use crate::prelude::*;

pub struct Link(pub Facts);

impl Link {
    /// The link is the one by which its range is reached, or that of its `cluster_address` until it has one.
    pub fn look(node: &Node, kind: Kind, ranges: &[Range]) -> Command {
        let own = ranges.iter().find(|range| range.node == node.kubernetes_name());
        let address = own.map_or_else(|| node.cluster_address.clone(), |range| range.via.to_string());
        let command = Facts::command(node, "look at the node's link", sh!("link.sh"));
        command.args([address, kind.table_path(), kind.config_path()])
    }

    pub fn parse(output: &Output) -> Result<Self> {
        Facts::printed(output).map(Self)
    }

    /// Ethernet's, if the node can't tell.
    pub fn mtu(&self) -> u32 {
        self.number("mtu").unwrap_or(1500)
    }

    pub fn number(&self, key: &str) -> Option<u32> {
        self.0.get(key).parse().ok()
    }
}
