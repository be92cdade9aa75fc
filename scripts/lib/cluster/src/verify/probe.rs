//! Packets from one node, sent by programs that every node has.

use std::net::IpAddr;

use crate::prelude::*;

const SECONDS_EACH: &str = "10";

/// More than fits in a jumbo frame.
const PADDING: u16 = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// An address in another node's pods' range, where nothing has to listen.
    Range,
    /// A DNS pod on another node, asked by TCP in full-size packets.
    Pod,
    /// The Service of the API.
    Service,
    /// The Service of DNS, asked by UDP.
    Dns,
}

pub struct Probe {
    pub goal: Goal,
    /// What messages call it.
    pub name: String,
    pub address: IpAddr,
    pub port: u16,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reply {
    /// With DNS's status, which is 0 for success.
    Answered(u8),
    /// And then nothing came.
    Connected,
    Refused,
    /// By an ICMP error, or by a rule on this node.
    Rejected,
    NoRoute,
    Silence,
}

impl Reply {
    pub fn parse(said: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
        match said.split_once("status=").and_then(|(_, status)| status.trim().parse().ok()) {
            Some(status) => Self::Answered(status),
            None if has(&["Connection refused"]) => Self::Refused,
            None if has(&["No route to host", "Permission denied", "not permitted"]) => Self::Rejected,
            None if has(&["Network is unreachable"]) => Self::NoRoute,
            None if said.starts_with("connected") => Self::Connected,
            None => Self::Silence,
        }
    }
}

pub struct Sent {
    /// In the probes' order.
    pub replies: Vec<Reply>,
    pub is_from_pod: bool,
    /// The ranges to which our own networks have made routes.
    pub routes: Vec<String>,
}

/// From the pod with the address `pod` if the node has it, or else from the node. DNS is asked for `name`.
pub fn send(node: &Node, pod: Option<IpAddr>, probes: &[Probe], name: &str) -> Result<Sent> {
    let words = |probe: &Probe| {
        let how = match probe.goal {
            Goal::Range | Goal::Service => "connect",
            Goal::Pod => "long-query",
            Goal::Dns => "query",
        };
        format!("{how} {} {}", probe.address, probe.port)
    };
    let command = Facts::command(node, "send packets through the pods' network", sh!("probe.sh"))
        .arg(pod.map(|address| address.to_string()).unwrap_or_default())
        .args(probes.iter().map(words))
        .env("QUERY", escaped(&query(name, 0)?))
        .env("LONG_QUERY", long_query(name)?)
        .env("SECONDS_EACH", SECONDS_EACH);
    let facts = Facts::of(command.timeout(mins(2)))?;
    ensure!(
        !facts.has("lacks"),
        Code::Invalid,
        "{} has no `{}`, which the check of the network needs; install it, or skip the stage `packets`",
        node.name,
        facts.get("lacks")
    );
    Ok(Sent {
        replies: (0..probes.len())
            .map(|number| Reply::parse(facts.get(&format!("probe {number}"))))
            .collect(),
        is_from_pod: facts.has("from-pod"),
        routes: facts.all("route").map(String::from).collect(),
    })
}

/// A question for the name's IPv4 address (RFC 1035), which announces this many further records.
fn query(name: &str, further: u8) -> Result<Vec<u8>> {
    let mut bytes = vec![0x47, 0x42, 1, 0, 0, 1, 0, 0, 0, 0, 0, further];
    for label in name.split('.').filter(|label| !label.is_empty()) {
        bytes.push(label.len().try_into()?);
        bytes.extend(label.bytes());
    }
    bytes.extend([0, 0, 1, 0, 1]);
    Ok(bytes)
}

/// The same with its length in front, for TCP, and with padding (RFC 7830) that printf makes.
fn long_query(name: &str) -> Result<String> {
    let mut bytes = query(name, 1)?;
    bytes.extend([0, 0, 41, 16, 0, 0, 0, 0, 0]);
    bytes.extend([PADDING + 4, 12, PADDING].into_iter().flat_map(u16::to_be_bytes));
    let length = u16::try_from(bytes.len() + usize::from(PADDING))?;
    Ok(format!("{}{}%{PADDING}s", escaped(&length.to_be_bytes()), escaped(&bytes)))
}

fn escaped(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("\\{byte:03o}")).collect()
}
