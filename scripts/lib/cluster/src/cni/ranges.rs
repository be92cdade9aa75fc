//! Each node's pod addresses, and the address by which the others route to them.

use std::net::IpAddr;

use crate::prelude::*;

#[derive(Serialize, Deserialize)]
pub struct Range {
    /// The name of its Node.
    pub node: String,
    pub cidr: String,
    pub via: IpAddr,
}

/// Those of every registered node, in the inventory or not, once the cluster has given them out.
pub fn all(timeout: TimeSpan) -> Result<Vec<Range>> {
    let mut earlier = RollCall::BeforeJoins.whole()?;
    let objects = patiently("each node to be given its pods' addresses", timeout).until(|| {
        let objects = earlier.take().map_or_else(NodeObject::all, Ok)?;
        let lacks = |object: &&NodeObject| object.spec.pod_cidrs.is_empty();
        Ok(match objects.iter().find(lacks) {
            Some(object) => Look::NotYet(format!(
                "{} has no podCIDR; the controller manager gives them out of `pod_cidr`, while that has room",
                object.metadata.name
            )),
            None => Look::Done(objects),
        })
    })?;
    let inventory = inventory::nodes("all")?;
    let mut ranges: Vec<Range> = Vec::new();
    for object in &objects {
        let name = &object.metadata.name;
        let node = inventory.iter().find(|node| node.kubernetes_name() == *name);
        for cidr in &object.spec.pod_cidrs {
            let Some(via) = address(object, node, cidr.contains(':')) else {
                bail!(
                    "{name} has no address by which to route {cidr}; give it a `cluster_address` of that family"
                )
            };
            if let Some(other) = ranges.iter().find(|range| range.via == via) {
                bail!(
                    "{} and {name} both have the address {via}; give each its `cluster_address`",
                    other.node
                );
            }
            ranges.push(Range { node: name.clone(), cidr: cidr.clone(), via });
        }
    }
    Ok(ranges)
}

/// A `cluster_address` that only repeats the SSH address may be a public or forwarded one, so then
/// the kubelet's word goes first.
fn address(object: &NodeObject, node: Option<&Node>, is_ipv6: bool) -> Option<IpAddr> {
    let stated =
        node.filter(|node| node.cluster_address != node.address).map(|node| node.cluster_address.as_str());
    let candidates = stated.into_iter().chain(object.internal_addresses());
    let candidates = candidates.chain(node.map(|node| node.address.as_str()));
    candidates
        .filter_map(|text| text.parse::<IpAddr>().ok())
        .find(|ip| ip.is_ipv6() == is_ipv6 && !ip.is_loopback())
}
