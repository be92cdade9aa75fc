//! The tunnel between the nodes' bridges. All of it follows from the Node objects, so no node has to be asked
//! for its end, and the kernel learns nothing from packets.

use std::net::{IpAddr, Ipv6Addr};

use sha2::{Digest, Sha256};

use super::ranges::Range;
use crate::prelude::*;

/// The least that IPv6 works with.
pub const LEAST_IPV6_MTU: u32 = 1280;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Vxlan {
    /// The UDP port, which must be open between all nodes.
    pub port: u16,
    /// The pods' MTU [that of the nodes' smallest link, less 50, or less 70 between IPv6 addresses].
    pub mtu: Option<u32>,
}

impl Default for Vxlan {
    fn default() -> Self {
        Self { port: 8472, mtu: None }
    }
}

impl Vxlan {
    pub fn check(&self, problems: &mut Problems) {
        if self.port == 0 {
            problems.under("cni.vxlan.port", "it can't be 0");
        }
        check_mtu("cni.vxlan.mtu", self.mtu, problems);
    }
}

pub fn check_mtu(setting: &str, mtu: Option<u32>, problems: &mut Problems) {
    if mtu.is_some_and(|mtu| !(576..=65000).contains(&mtu)) {
        problems.under(setting, "choose from 576 to 65000");
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tunnel {
    pub port: u16,
    pub mtu: u32,
}

/// What a link leaves for pods' packets.
pub fn inner_mtu(link: u32, is_over_ipv6: bool) -> u32 {
    link.saturating_sub(if is_over_ipv6 { 70 } else { 50 })
}

pub fn why_too_small(mtu: u32, has_ipv6_pods: bool) -> Option<String> {
    (has_ipv6_pods && mtu < LEAST_IPV6_MTU).then(|| {
        format!(
            "the pods' MTU would be {mtu}, and IPv6 needs {LEAST_IPV6_MTU}; raise the link's MTU, or set \
             `cni.vxlan.mtu` to {LEAST_IPV6_MTU} and let the nodes fragment"
        )
    })
}

/// A locally administered address, which stays the same when the node joins again.
fn mac(node: &str) -> [u8; 6] {
    let mut bytes = [2; 6];
    bytes[1..].copy_from_slice(&Sha256::digest(node)[..5]);
    bytes
}

fn mac_text(node: &str) -> String {
    mac(node).map(|byte| format!("{byte:02x}")).join(":")
}

/// Only a key to the neighbour table. The kernel refuses an IPv6 gateway that another device's route covers.
fn next_hop(range: &Range) -> IpAddr {
    if range.gateway.is_ipv4() {
        return range.gateway;
    }
    let mut bytes = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 0).octets();
    bytes[10..].copy_from_slice(&mac(&range.node));
    bytes.into()
}

/// As vxlan.sh reads it.
pub fn table(own: &str, ranges: &[Range], Tunnel { port, mtu }: Tunnel) -> String {
    let mut text = String::new();
    for of_node in ranges.chunk_by(|a, b| a.node == b.node) {
        let [Range { node, via, .. }, ..] = of_node else { continue };
        let mac = mac_text(node);
        text += &if node == own {
            format!("tunnel {via} {mac} {port} {mtu}\n")
        } else {
            format!("peer {mac} {via}\n")
        };
        for range in of_node {
            let (cidr, family, hop) = (&range.cidr, range.family(), next_hop(range));
            text += &if node == own {
                let (gateway, length) = (range.gateway, if family == 6 { 128 } else { 32 });
                format!("range {family} {cidr}\naddress {family} {gateway}/{length}\n")
            } else {
                format!("neighbour {family} {hop} {mac}\nroute {family} {cidr} {hop}\n")
            };
        }
    }
    text
}
