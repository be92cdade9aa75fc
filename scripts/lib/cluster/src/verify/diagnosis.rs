//! What the replies to a node's probes mean.

use super::{
    probe::{Goal, Probe, Reply, Sent},
    targets::Targets,
};
use crate::{cni::kind::Kind, prelude::*};

const FIREWALL: &str = "a firewall's REJECT rule is the likely cause; read `iptables -S FORWARD` and `nft list \
                        ruleset` on both nodes, and let the pods' range through";

/// The first fault and its likely cause. `None` if all is well.
pub fn of(own: &str, targets: &Targets, probes: &[Probe], sent: &Sent, tunnel_port: u16) -> Option<String> {
    for member in targets.members.iter().filter(|member| member.is_ready && member.name != own) {
        if let Some(range) = member.ranges.iter().find(|range| !sent.routes.contains(range)) {
            return Some(format!(
                "{own} has no route to {range}, the pods of {}; run `garboard apply --only cni`",
                member.name
            ));
        }
    }
    probes.iter().zip(&sent.replies).find_map(|(probe, reply)| {
        // A node that can't find its pod sends by itself, and a policy needn't allow that.
        if probe.goal == Goal::Dns && targets.is_dns_guarded && !sent.is_from_pod {
            return None;
        }
        let cause = cause(probe.goal, *reply, sent.is_from_pod, targets.kind, tunnel_port)?;
        let happened = match (probe.goal, reply) {
            (_, Reply::Answered(status)) => format!("gets the DNS status {status} from"),
            (Goal::Pod, Reply::Connected) => "gets small packets through, but no full-size ones, to".into(),
            (_, Reply::Refused | Reply::Rejected) => "is refused on the way to".into(),
            (_, Reply::NoRoute) => "has no route to".into(),
            (_, Reply::Connected | Reply::Silence) => "gets no answer from".into(),
        };
        let from = if sent.is_from_pod { format!("a pod on {own}") } else { own.into() };
        let at = address::with_port(&probe.address.to_string(), probe.port);
        Some(format!("{from} {happened} {} ({at}): {cause}", probe.name))
    })
}

fn cause(goal: Goal, reply: Reply, is_from_pod: bool, kind: Option<Kind>, port: u16) -> Option<String> {
    Some(match (goal, reply) {
        (Goal::Range, Reply::Refused | Reply::Connected)
        | (Goal::Pod, Reply::Answered(_))
        | (Goal::Service, Reply::Connected)
        | (Goal::Dns, Reply::Answered(0)) => return None,
        // A node with no default route can't address a Service, though its pods can.
        (Goal::Service | Goal::Dns, Reply::NoRoute) if !is_from_pod => return None,

        (Goal::Pod, Reply::Connected) => match kind {
            Some(Kind::Vxlan) => "the path's MTU is smaller than the nodes' links say; lower `cni.vxlan.mtu`",
            Some(Kind::Bridge) => {
                "the path's MTU is smaller than the pods'; set `cni.bridge.mtu`, apply, and restart the pods"
            }
            None => "the path's MTU is smaller than the pods'; lower it in the network's own settings",
        }
        .into(),
        (Goal::Range | Goal::Pod, Reply::Refused | Reply::Rejected) => FIREWALL.into(),
        (Goal::Range | Goal::Pod, _) => match kind {
            Some(Kind::Vxlan) => format!(
                "UDP port {port} is probably blocked between the nodes; open it both ways, or choose another \
                 by `cni.vxlan.port` (VMware NSX drops 8472). If it is open, a firewall on one of them drops \
                 forwarded packets, or the other's table is old (`garboard apply --only cni`)"
            ),
            Some(Kind::Bridge) => {
                "something between the nodes probably filters pods' addresses, as most clouds do, or a firewall \
                 drops forwarded packets. Let the pods' range through, or make the cluster with `cni: vxlan`"
                    .into()
            }
            None => "the network's tunnel port is probably blocked between the nodes, or pods' addresses are \
                     filtered there, or a firewall or a cluster-wide policy drops them"
                .into(),
        },
        (Goal::Service, _) => {
            "kube-proxy, or what replaces it, probably isn't working on this node; read its log. Otherwise a \
             firewall on a control plane keeps pods from the API's port"
                .into()
        }
        (Goal::Dns, Reply::Answered(_)) => {
            "CoreDNS doesn't know the name of the API's Service; read its log and its ConfigMap".into()
        }
        (Goal::Dns, _) => {
            "CoreDNS isn't answering, or kube-proxy's rules for it are missing on this node; read the logs of both"
                .into()
        }
    })
}
