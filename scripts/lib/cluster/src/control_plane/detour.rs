//! A way to the API for an unconfigured control plane whose own address is the cluster's endpoint.
//!
//! A join goes through the endpoint alone. So until the node serves the API itself, its own
//! connections to that address go to another control plane, whose certificate names it too.

use crate::prelude::*;

pub const FOLLOW_UP: &str = "detour";

fn program(own: &str) -> &'static str {
    if own.contains(':') { "ip6tables" } else { "iptables" }
}

/// Leads the node's connections to its own `address` and `port` to `target`, the API server of `other`.
pub fn open(node: &Node, (address, port): (&str, u16), other: &Node, target: &str) -> Result<()> {
    let arguments = [program(address), address, &port.to_string(), target];
    let command = node.change_sh(sh!("detour_open.sh")).args(arguments).sudo().owes(FOLLOW_UP);
    let opened = command.label("lead the endpoint to another control plane for the join").run()?;
    ensure!(!opened.is_withheld(), Code::Withheld, "{} then joins through {}", node.name, other.name);
    Ok(())
}

pub fn close(node: &Node, address: &str) -> Result<()> {
    if node.is_owed(FOLLOW_UP)? {
        let command = node.change_sh(sh!("detour_close.sh")).arg(program(address)).sudo();
        command.label("lead the endpoint to this node again").settles(FOLLOW_UP).run()?;
    }
    Ok(())
}
