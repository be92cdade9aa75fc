//! Address ranges, endpoints, and the address under which a node takes part in the cluster.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use garboard_sdk::prelude::*;
use ipnet::IpNet;

/// Refuses an address with bits set after the prefix.
pub fn range(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    match text.parse::<IpNet>() {
        Ok(range) if range == range.trunc() => Ok(range),
        Ok(range) => {
            Err(format!("`{text}` doesn't start at its range's first address; write {}", range.trunc()))
        }
        Err(_) => Err(format!("`{}` is not a CIDR, such as 10.244.0.0/16", text.escape_debug())),
    }
}

/// One range, or an IPv4 and an IPv6 one with a comma between.
pub fn ranges(text: &str) -> Result<Vec<IpNet>, String> {
    let ranges = text.split(',').map(range).collect::<Result<Vec<_>, _>>()?;
    match &ranges[..] {
        [_] => Ok(ranges),
        [first, second] if !is_same_family(first, second) => Ok(ranges),
        _ => Err(format!("`{text}` must be one range, or an IPv4 and an IPv6 one")),
    }
}

pub fn is_same_family(a: &IpNet, b: &IpNet) -> bool {
    a.addr().is_ipv4() == b.addr().is_ipv4()
}

pub fn overlap(a: &IpNet, b: &IpNet) -> bool {
    a.contains(b) || b.contains(a)
}

/// The host of `HOST`, `HOST:PORT` or `[HOST]:PORT`.
pub fn host_of(endpoint: &str) -> &str {
    match endpoint.rsplit_once(':') {
        Some((host, _)) if endpoint.parse::<IpAddr>().is_err() && !endpoint.ends_with(']') => host,
        _ => endpoint,
    }
    .trim_matches(['[', ']'])
}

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
    /// A lasting address of the other family on that interface, for dual stack.
    pub other_family: Option<IpAddr>,
}

/// The node's `cluster_address`, resolved on the node if it is a name. Left to itself,
/// the kubelet would take an address of the default route's interface, which may be the virtual IP.
pub fn own(node: &Node, vip: Option<&str>) -> Result<Own> {
    let vip = vip.and_then(|vip| vip.parse::<IpAddr>().ok());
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
    let interface = interface_of(ip);
    let other_family = lines.lines().find_map(|line| {
        let words: Vec<_> = line.split_whitespace().collect();
        let [_, name, _, held, ..] = words[..] else { return None };
        let other: IpAddr = held.split('/').next()?.parse().ok()?;
        let is_lasting = words.contains(&"global")
            && !["temporary", "deprecated", "dadfailed"].iter().any(|flag| words.contains(flag));
        let is_beside = interface.as_deref() == Some(name) && other.is_ipv6() != ip.is_ipv6();
        (is_beside && is_lasting && Some(other) != vip).then_some(other)
    });
    Ok(Own { ip: *ip, interface, is_elsewhere: held.is_none() && listing.succeeded()?, other_family })
}

/// Like `own`. etcd must be able to listen on it.
pub fn of_control_plane(node: &Node, vip: Option<&str>) -> Result<Own> {
    let own = own(node, vip)?;
    ensure!(
        !own.is_elsewhere,
        "no interface of {} has the address {}; set its `cluster_address` to one that it has",
        node.name,
        own.ip
    );
    Ok(own)
}
