//! What a node says of its link to the others, and of our network's files.

use super::kind::Kind;
use crate::prelude::*;

pub struct Link(pub Facts);

impl Link {
    pub fn look(node: &Node, kind: Kind) -> Command {
        let command = Facts::command(node, "look at the node's link", sh!("link.sh"));
        command.args([&node.cluster_address, &kind.table_path(), &kind.config_path()])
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
