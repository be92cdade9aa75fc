//! The stage `packets`: from each node to pods on other nodes, to a Service and to DNS. A node sends to a
//! fixed number of others, however many there are.

use super::{
    diagnosis,
    probe::{self, Goal, Probe},
    targets::{NAMESPACE, Subject, Targets},
    troubled_pods, with_evidence,
};
use crate::{
    cni::{self, kind::Kind},
    prelude::*,
};

pub(super) const DNS_PODS_EACH: usize = 2;

/// Any port will do, since a refusal is an answer too.
const DISCARD_PORT: u16 = 9;

pub fn run(node: &Node, subject: &Subject) -> Result<()> {
    let (name, mut picked) = (node.kubernetes_name(), Targets::picked()?);
    let asked = format!("kubernetes.default.svc.{}", subject.dns_domain);
    let what = format!("packets from {} to get through", node.name);
    // After a failure the targets are read again, since a pod may have been replaced.
    let sent = patiently(what, subject.timeout).every(secs(5)).until(|| {
        let targets =
            match picked.take().map_or_else(|| Targets::look(subject, None), |it| Ok(Look::Done(it)))? {
                Look::Done(targets) => targets,
                Look::NotYet(why) => return Ok(Look::NotYet(format!("no pod of DNS is ready: {why}"))),
            };
        let port = cni::vxlan(subject.cni).port;
        let probes = probes(&name, &targets, port);
        let sent = probe::send(node, targets.senders.get(&name).copied(), &probes, &asked)?;
        Ok(diagnosis::of(&name, &targets, &probes, &sent, port).map_or(Look::Done(()), Look::NotYet))
    });
    sent.map_err(|error| {
        let pods = kubectl::objects("v1", "Pod").namespace(NAMESPACE).fields(format!("spec.nodeName={name}"));
        with_evidence(error, || troubled_pods(pods.items()))
    })
}

/// Whether any of this node's probes has to reach the pods of another node.
pub(super) fn leave(own: &str, targets: &Targets) -> bool {
    probes(own, targets, DISCARD_PORT).iter().any(|probe| match probe.goal {
        Goal::Range | Goal::Pod => true,
        Goal::Dns => !targets.dns_nodes.is_empty() && !targets.dns_nodes.contains(own),
        Goal::Service => false,
    })
}

/// The plainest first, so that the first to fail is nearest to the cause.
fn probes(own: &str, targets: &Targets, tunnel_port: u16) -> Vec<Probe> {
    let mut probes = Vec::new();
    // Each node tries the next, so all take part even if they run no pod. A plain bridge has no address then.
    let ready = || targets.members.iter().filter(|it| it.is_ready && targets.kind == Some(Kind::Vxlan));
    if let Some(next) = ready().skip_while(|it| it.name != own).chain(ready()).find(|it| it.name != own) {
        probes.extend(next.gateways().map(|address| Probe {
            goal: Goal::Range,
            name: format!("the pods' range of {}", next.name),
            address,
            port: tunnel_port,
        }));
    }
    let elsewhere = || targets.pods.iter().filter(|pod| pod.node != own);
    for (pod, port) in elsewhere().filter_map(|pod| Some((pod, pod.dns_port?))).take(DNS_PODS_EACH) {
        let name = format!("the pod {} on {}", pod.name, pod.node);
        let to = |&address| Probe { goal: Goal::Pod, name: name.clone(), address, port };
        probes.extend(pod.addresses.iter().map(to));
    }
    if let Some(pod) = elsewhere().next().filter(|_| probes.is_empty()) {
        let name = format!("the pod {} on {}", pod.name, pod.node);
        let to = |&address| Probe { goal: Goal::Range, name: name.clone(), address, port: DISCARD_PORT };
        probes.extend(pod.addresses.iter().map(to));
    }
    if let Some((address, port)) = targets.api {
        probes.push(Probe { goal: Goal::Service, name: "the Service kubernetes".into(), address, port });
    }
    if let Some(address) =
        targets.dns.filter(|_| targets.senders.contains_key(own) || !targets.is_dns_guarded)
    {
        probes.push(Probe { goal: Goal::Dns, name: "the Service of DNS".into(), address, port: 53 });
    }
    probes
}
