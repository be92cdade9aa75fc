//! Each node's pod addresses, and the address by which the others reach them.

use std::{collections::BTreeMap, net::IpAddr};

use ipnet::IpNet;

use super::kind::Kind;
use crate::prelude::*;

#[derive(Serialize, Deserialize)]
pub struct Range {
    /// The name of its Node.
    pub node: String,
    pub cidr: String,
    /// The node's own address in it.
    pub gateway: IpAddr,
    pub via: IpAddr,
}

impl Range {
    pub fn family(&self) -> u8 {
        if self.gateway.is_ipv6() { 6 } else { 4 }
    }
}

/// The node's own address in its range, as the plugin host-local picks it.
pub fn gateway(range: IpNet) -> IpAddr {
    match range.network() {
        IpAddr::V4(first) => IpAddr::V4((first.to_bits() | 1).into()),
        IpAddr::V6(first) => IpAddr::V6((first.to_bits() | 1).into()),
    }
}

/// Every registered node, in the inventory or not, once the cluster has given each its ranges.
pub fn holders(timeout: TimeSpan) -> Result<Vec<NodeObject>> {
    let mut earlier = RollCall::BeforeJoins.whole()?;
    patiently("each node to be given its pods' addresses", timeout).until(|| {
        let objects = earlier.take().map_or_else(NodeObject::all, Ok)?;
        let lacks = |object: &&NodeObject| object.spec.pod_cidrs.is_empty();
        Ok(match objects.iter().find(lacks) {
            Some(object) => Look::NotYet(format!(
                "{} has no podCIDR; the controller manager gives them out of `pod_cidr`, while that has room",
                object.metadata.name
            )),
            None => Look::Done(objects),
        })
    })
}

/// A route needs an address of its range's family. A tunnel carries both, between addresses of any one.
pub fn of(objects: &[NodeObject], kind: Kind) -> Result<Vec<Range>> {
    let inventory = inventory::nodes("all")?;
    let with_addresses = |object| (object, addresses(object, inventory.iter().find(|node| object.is(node))));
    let nodes: Vec<(&NodeObject, _)> = objects.iter().map(with_addresses).collect();
    let all_have =
        |is_ipv6: &bool| nodes.iter().all(|(_, own)| own.iter().any(|ip| ip.is_ipv6() == *is_ipv6));
    let prefers_ipv6 = nodes.iter().all(|(_, own)| own.first().is_some_and(IpAddr::is_ipv6));
    let is_tunnel_ipv6 = [prefers_ipv6, !prefers_ipv6].into_iter().find(all_have).unwrap_or(prefers_ipv6);

    let (mut ranges, mut owners) = (Vec::new(), BTreeMap::new());
    for (object, own) in &nodes {
        let name = &object.metadata.name;
        for cidr in &object.spec.pod_cidrs {
            let is_ipv6 = if kind == Kind::Vxlan { is_tunnel_ipv6 } else { cidr.contains(':') };
            let Some(&via) = own.iter().find(|ip| ip.is_ipv6() == is_ipv6) else {
                bail!(
                    "{name} has no IPv{} address by which to reach {cidr}; give it one, and name that in its \
                     `cluster_address` or in `kubeadm.extra_args.kubelet.node-ip`",
                    if is_ipv6 { 6 } else { 4 }
                )
            };
            if let Some(other) = owners.insert(via, name).filter(|other| *other != name) {
                bail!("{other} and {name} both have the address {via}; give each its `cluster_address`");
            }
            ranges.push(Range {
                node: name.clone(),
                cidr: cidr.clone(),
                gateway: gateway(cidr.parse()?),
                via,
            });
        }
    }
    Ok(ranges)
}

/// The best first. A `cluster_address` that only repeats the SSH address may be a public or forwarded one,
/// so then the kubelet's word goes before it.
pub fn addresses(object: &NodeObject, node: Option<&Node>) -> Vec<IpAddr> {
    let stated =
        node.filter(|node| node.cluster_address != node.address).map(|node| node.cluster_address.as_str());
    let candidates = stated.into_iter().chain(object.internal_addresses());
    let candidates = candidates.chain(node.map(|node| node.address.as_str()));
    candidates.filter_map(|text| text.parse::<IpAddr>().ok()).filter(|ip| !ip.is_loopback()).collect()
}
