//! Endpoints, and the address under which a node takes part in the cluster.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use garboard_sdk::prelude::*;

pub fn is_host(text: &str) -> bool {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    text.parse::<IpAddr>().is_ok() || text.split('.').all(is_label)
}

/// `HOST`, `HOST:PORT`, or either with an IPv6 address. Names come back in lower case.
pub fn split(endpoint: &str, default_port: u16) -> Option<(String, u16)> {
    if let Ok(socket) = endpoint.parse::<SocketAddr>() {
        return Some((socket.ip().to_string(), socket.port())).filter(|_| socket.port() != 0);
    }
    if let Ok(address) = endpoint.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        return Some((address.to_string(), default_port));
    }
    let (host, port) = match endpoint.split_once(':') {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (endpoint, default_port),
    };
    (is_host(host) && port != 0).then(|| (host.to_lowercase(), port))
}

pub fn with_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

pub fn url(host: &str, port: u16) -> String {
    format!("https://{}", with_port(host, port))
}

pub struct Own {
    pub ip: IpAddr,
    /// Unknown on a node without `ip`.
    pub interface: Option<String>,
    /// No interface has it, as with a cloud's public address.
    pub is_elsewhere: bool,
}

/// The node's `cluster_address`, resolved on the node if it is a name. Left to themselves, kubeadm and
/// the kubelet would take an address of the default route's interface, which may be the virtual IP.
pub fn own(node: &Node, settings: &crate::Settings) -> Result<Own> {
    let vip = settings.vip.as_ref().and_then(|vip| vip.address.parse::<IpAddr>().ok());
    let mut candidates: Vec<IpAddr> = match node.cluster_address.parse() {
        Ok(ip) => vec![ip],
        Err(_) => {
            let lookup = node.observe(["getent", "ahosts", "--", &node.cluster_address]);
            let found = lookup.label("resolve the node's address").output()?.stdout_text()?;
            found.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
        }
    };
    candidates.retain(|ip| !ip.is_loopback() && Some(*ip) != vip);
    let listing = node.observe_sh("ip -o addr show").sudo().label("list the node's addresses").output()?;
    let lines = listing.stdout_text()?;
    let interface_of = |ip: &IpAddr| {
        lines.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, name, _, held, ..] if held.split('/').next()?.parse() == Ok(*ip) => Some(name.to_owned()),
            _ => None,
        })
    };
    let held = candidates.iter().find(|ip| interface_of(ip).is_some());
    let Some(ip) = held.or(candidates.first()) else {
        bail!(
            "`{}` gives no address by which other nodes could reach {}; set its `cluster_address`",
            node.cluster_address,
            node.name
        )
    };
    Ok(Own { ip: *ip, interface: interface_of(ip), is_elsewhere: held.is_none() && listing.succeeded()? })
}

/// Like `own`. etcd must be able to listen on it.
pub fn of_control_plane(node: &Node, settings: &crate::Settings) -> Result<Own> {
    let own = own(node, settings)?;
    ensure!(
        !own.is_elsewhere,
        "no interface of {} has the address {}; set its `cluster_address` to one that it has",
        node.name,
        own.ip
    );
    Ok(own)
}
