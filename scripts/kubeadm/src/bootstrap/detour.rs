//! A way to the API for a blank control plane whose own address is the cluster's endpoint.
//!
//! kubeadm joins through the endpoint alone. So until the node serves the API itself, its own
//! connections to that address go to another control plane, whose certificate names it too.

use std::net::IpAddr;

use garboard_sdk::prelude::*;

use super::{address, connect::Cluster, traces::Traces};

pub const FOLLOW_UP: &str = "detour";

/// $1 is iptables or ip6tables, $2 and $3 the endpoint, and $4 where it is to lead.
const OPEN: &str = r#"set -e
"$1" -w -t nat -F GARBOARD-DETOUR 2>/dev/null || "$1" -w -t nat -N GARBOARD-DETOUR
"$1" -w -t nat -A GARBOARD-DETOUR -d "$2" -p tcp --dport "$3" -j DNAT --to-destination "$4"
"$1" -w -t nat -C OUTPUT -j GARBOARD-DETOUR 2>/dev/null || "$1" -w -t nat -I OUTPUT -j GARBOARD-DETOUR"#;

const CLOSE: &str = r#"set -e
"$1" -w -t nat -F GARBOARD-DETOUR 2>/dev/null || exit 0
"$1" -w -t nat -D OUTPUT -j GARBOARD-DETOUR 2>/dev/null || :
"$1" -w -t nat -X GARBOARD-DETOUR"#;

fn program(own: &str) -> &'static str {
    if own.contains(':') { "ip6tables" } else { "iptables" }
}

pub fn open_if_needed(node: &Node, own: IpAddr, cluster: &Cluster) -> Result<()> {
    let own = own.to_string();
    if ![&own, &node.cluster_address].contains(&&cluster.host) {
        return Ok(());
    }
    let other = cluster.live.node()?;
    let (ip, port) = Traces::of(&other)?.advertised()?;
    let arguments = [program(&own), &own, &cluster.port.to_string(), &address::with_port(&ip, port)];
    let command = node.change_sh(OPEN).args(arguments).sudo().owes(FOLLOW_UP);
    let opened = command.label("lead the endpoint to another control plane for the join").run()?;
    ensure!(!opened.is_withheld(), Code::Withheld, "{} then joins through {}", node.name, other.name);
    Ok(())
}

pub fn close(node: &Node, traces: &Traces) -> Result<()> {
    if node.is_owed(FOLLOW_UP)? {
        let command = node.change_sh(CLOSE).arg(program(&traces.advertised()?.0)).sudo();
        command.label("lead the endpoint to this node again").settles(FOLLOW_UP).run()?;
    }
    Ok(())
}
