//! The stage `network-check`: a network that can't work is refused before a node joins or is upgraded.

use std::net::IpAddr;

use super::{
    Cni,
    kind::Kind,
    layout,
    link::Link,
    present::{self, Network},
    ranges, vxlan,
};
use crate::{addons::helm::Helm, prelude::*};

pub struct Subject<'a> {
    pub cni: Option<&'a Cni>,
    pub helm: &'a Helm,
    pub access: Access,
    pub network: LiveNetwork,
    /// The version of Kubernetes that is wanted.
    pub version: Version,
    /// The one that the cluster has, unless it is new.
    pub live_version: Option<Version>,
    /// The control plane that serves the cluster, or is to make it.
    pub first: Node,
}

/// Whether Garboard installs this network, and so knows its needs.
pub fn is_known(cni: Option<&Cni>) -> bool {
    cni.is_none_or(|cni| cni.kind().is_some() || super::with_cilium(cni, |_| ()).is_some())
}

pub fn run(subject: &Subject) -> Result<()> {
    let Subject { cni, first, .. } = subject;
    let is_new = subject.live_version.is_none();
    let cilium = cni.and_then(|cni| super::with_cilium(cni, |cilium| cilium.check(subject))).transpose()?;
    let found = if is_new || cilium.is_some() { Network::Absent } else { present::find(&subject.access)? };
    let kind = layout::choose(*cni, &found)?;
    if kind.is_none() && cilium.is_none() {
        return Ok(());
    }

    let objects = if is_new { Vec::new() } else { NodeObject::all()? };
    let mut joining = roles::chosen()?;
    joining.retain(|node| !objects.iter().any(|object| object.is(node)));
    let registered = objects.iter().find(|object| object.is(first));
    let peer = registered.and_then(|object| ranges::addresses(object, Some(first)).first().copied());
    let peer = peer.map_or_else(|| first.cluster_address.clone(), |address| address.to_string());
    let look = |node| Link::look(node, kind.unwrap_or(Kind::Vxlan), &[]).arg(&peer);
    let mut problems = Vec::new();
    for (node, output) in joining.iter().zip(run_all(joining.iter().map(look))) {
        match output.and_then(|output| Link::parse(&output)) {
            Ok(link) => {
                let found = problems_of(&link, kind, &peer, subject).into_iter();
                problems.extend(found.map(|problem| format!("{}: {problem}", node.name)));
            }
            // Its own join reports a node that doesn't answer.
            Err(error) if error.may_pass() => {}
            Err(error) => return Err(error),
        }
    }
    ensure!(problems.is_empty(), "the pods' network would not work:\n{}", problems.join("\n"));
    Ok(())
}

/// No `kind` stands for Cilium.
fn problems_of(link: &Link, kind: Option<Kind>, peer: &str, subject: &Subject) -> Vec<String> {
    let (facts, pods, mut problems) = (&link.0, &subject.network.pod_cidr, Vec::new());
    let is_dual = pods.contains(',');
    if is_dual && kind != Some(Kind::Vxlan) {
        for (family, name) in [("inet", "IPv4"), ("inet6", "IPv6")] {
            if facts.has("family") && !facts.lists("family", family) {
                problems.push(format!(
                    "`pod_cidr` has both families, and the interface of its `cluster_address` has no {name} \
                     address; give it one. Only `cni: vxlan` does without"
                ));
            }
        }
    }
    let or_vxlan = if subject.live_version.is_none() { ", or choose `cni: vxlan`" } else { "" };
    match kind {
        Some(Kind::Bridge) => {
            if facts.has("router") {
                problems.push(format!(
                    "it reaches {} through the router {}, and the bridge needs all nodes on one link; give it a \
                     `cluster_address` on that link{or_vxlan}",
                    subject.first.name,
                    facts.get("router")
                ));
            }
            if facts.has("forward-ends-in") {
                problems.push(format!(
                    "iptables' chain FORWARD has a {} rule for all packets, which would come before the \
                     bridge's rules; remove it{or_vxlan}",
                    facts.get("forward-ends-in")
                ));
            }
        }
        Some(Kind::Vxlan) => {
            if facts.has("lacks-vxlan") {
                problems.push(
                    "its kernel has no module vxlan; install it (on Ubuntu, linux-modules-extra), or set `cni`".into(),
                );
            }
            let [own, other] = [facts.get("address"), peer].map(|text| text.parse::<IpAddr>().ok());
            if !is_dual && own.zip(other).is_some_and(|(own, other)| own.is_ipv6() != other.is_ipv6()) {
                problems.push(format!(
                    "the tunnel needs addresses of one family; give it a `cluster_address` of the family of {peer}"
                ));
            }
            let fitting = vxlan::inner_mtu(link.mtu(), own.is_some_and(|own| own.is_ipv6()));
            problems.extend(vxlan::why_too_small(
                super::vxlan(subject.cni).mtu.unwrap_or(fitting),
                pods.contains(':'),
            ));
        }
        None => {}
    }
    problems
}
