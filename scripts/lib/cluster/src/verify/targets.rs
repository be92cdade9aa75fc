//! The stage `targets`: where each node's packets go. They are what the cluster has anyway, so the check needs
//! no image and makes no object.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use garboard_sdk::json::{items, text};

use super::{cloud, guards::Guards, packets, policies, rolled_out, troubled_pods, with_evidence};
use crate::{
    cni::{
        self, Cni,
        kind::Kind,
        present::{self, Network},
    },
    prelude::*,
};

const KEY: &str = "verify/targets";
/// With this label, the operator says that nodes may reach a pod, whatever its namespace and its policies.
const TARGET_LABEL: &str = "garboard/check-target";
pub(super) const NAMESPACE: &str = "kube-system";

pub struct Subject<'a> {
    pub cni: Option<&'a Cni>,
    pub access: Access,
    pub dns_domain: String,
    pub timeout: TimeSpan,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Targets {
    /// Which of our own networks the cluster has.
    pub kind: Option<Kind>,
    /// Every Node, if the network is ours.
    pub members: Vec<Member>,
    /// A few ready pods of kube-system, on different nodes, whose ingress no policy limits. Those of DNS go
    /// first. Pods of other namespaces may be behind a mesh or a VPN, and so need [`TARGET_LABEL`].
    pub pods: Vec<Pod>,
    /// By node, the address of a ready pod of kube-system whose egress no policy limits.
    pub senders: BTreeMap<String, IpAddr>,
    pub api: Option<(IpAddr, u16)>,
    pub dns: Option<IpAddr>,
    /// The nodes that have a pod of DNS in the pods' network.
    pub dns_nodes: BTreeSet<String>,
    /// A policy may keep nodes away from DNS.
    pub is_dns_guarded: bool,
    /// A policy has ruled out some pod.
    pub is_any_guarded: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    pub name: String,
    pub ranges: Vec<String>,
    pub is_ready: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pod {
    pub name: String,
    pub node: String,
    pub addresses: Vec<IpAddr>,
    /// Where it serves the cluster's DNS, if it does.
    pub dns_port: Option<u16>,
}

pub fn pick(subject: &Subject) -> Result<()> {
    rolled_out(subject.cni, subject.timeout)?;
    let found = patiently("a ready pod of the cluster's DNS", subject.timeout)
        .until(|| Targets::look(subject, RollCall::AtTheEnd.whole()?));
    let targets = found.map_err(|error| {
        with_evidence(error, || troubled_pods(kubectl::objects("v1", "Pod").namespace(NAMESPACE).items()))
    })?;
    if targets.dns.is_none() {
        report::note("kube-system has no Service with the label k8s-app=kube-dns, so DNS is not checked");
    }
    if targets.is_dns_guarded {
        report::note("a policy limits who may reach DNS, so only pods ask it, and only by its Service");
    }
    let is_crossed = roles::chosen()?.iter().any(|node| packets::leave(&node.kubernetes_name(), &targets));
    if !is_crossed && inventory::nodes("all")?.len() > 1 {
        // Without policies, the cluster just has no pod there yet, which is no fault of an apply.
        ensure!(
            !targets.is_any_guarded && run::action() != "check",
            "the network between nodes can't be checked: no other node runs a pod of kube-system that is free of \
             ingress policies. Give the label {TARGET_LABEL} to a pod, of any namespace, that nodes may connect \
             to; or accept the gap by `--skip targets`"
        );
        report::note("no other node runs a pod of kube-system, so no packet goes between nodes");
    }
    state::this_run().set_json(KEY, &targets)
}

impl Targets {
    pub fn picked() -> Result<Option<Self>> {
        state::this_run().get_json(KEY)
    }

    /// `nodes` spares a request, if all of them are Ready.
    pub fn look(subject: &Subject, nodes: Option<Vec<NodeObject>>) -> Result<Look<Self>> {
        let in_system = |version, kind| kubectl::objects(version, kind).namespace(NAMESPACE);
        let services = in_system("v1", "Service").labels("k8s-app=kube-dns").items()?;
        let dns = services.iter().find(|service| dns_port(service).is_some() && address(service).is_some());
        let mut listed = in_system("v1", "Pod").items()?;
        listed.retain(is_ready);
        if let Some(service) = dns.filter(|service| !listed.iter().any(|pod| selects(service, pod))) {
            let has_none = || format!("the Service {} has none", text(&service["metadata"]["name"]));
            return Ok(Look::NotYet(cloud::why_no_dns()?.unwrap_or_else(has_none)));
        }
        listed.retain(|pod| pod["spec"]["hostNetwork"] != true);

        let kind = match present::find(&subject.access)? {
            Network::Ours(kind) => Some(kind),
            _ => None,
        };
        let mut members = Vec::new();
        if kind.is_some() {
            let all_ready = |nodes: &Vec<NodeObject>| nodes.iter().all(|it| it.why_not_ready().is_none());
            for object in nodes.filter(all_ready).map_or_else(NodeObject::all, Ok)? {
                let is_ready = object.why_not_ready().is_none();
                members.push(Member { name: object.metadata.name, ranges: object.spec.pod_cidrs, is_ready });
            }
        }
        let may_enforce = kind.is_none() || policies::has_enforcer()?;
        let guards = if may_enforce { Guards::look()? } else { Guards::default() };
        let mut found: Vec<_> = listed.iter().map(|object| (Pod::of(object, dns), object)).collect();
        found.sort_by_key(|(pod, _)| (pod.dns_port.is_none(), pod.node.clone()));
        let (mut pods, mut senders) = (Vec::<Pod>::new(), BTreeMap::new());
        let (mut dns_nodes, mut is_dns_guarded, mut is_any_guarded) = (BTreeSet::new(), false, false);
        for (pod, object) in found {
            let is_guarded = guards.limit_ingress(object);
            if let Some(&address) = pod.addresses.first().filter(|_| !guards.limit_egress(object)) {
                senders.entry(pod.node.clone()).or_insert(address);
            }
            if pod.dns_port.is_some() {
                dns_nodes.insert(pod.node.clone());
                is_dns_guarded |= is_guarded;
            }
            is_any_guarded |= is_guarded;
            pods.extend((!is_guarded && has_room(&pods, &pod)).then_some(pod));
        }
        if pods.len() < 2 {
            let labelled = kubectl::objects("v1", "Pod").labels(TARGET_LABEL).items()?;
            for object in labelled.iter().filter(|it| is_ready(it) && it["spec"]["hostNetwork"] != true) {
                let pod = Pod::of(object, None);
                pods.extend(has_room(&pods, &pod).then_some(pod));
            }
        }
        let api = kubectl::objects("v1", "Service").namespace("default").name("kubernetes").get()?;
        let api = api.and_then(|service| address(&service).zip(port(&service["spec"]["ports"][0]["port"])));
        Ok(Look::Done(Self {
            kind,
            members,
            pods,
            senders,
            api,
            dns: dns.and_then(address),
            dns_nodes,
            is_dns_guarded,
            is_any_guarded,
        }))
    }
}

impl Member {
    pub fn gateways(&self) -> impl Iterator<Item = IpAddr> {
        self.ranges.iter().filter_map(|range| range.parse().ok()).map(cni::ranges::gateway)
    }
}

impl Pod {
    fn of(pod: &Json, dns: Option<&Json>) -> Self {
        let target =
            dns.filter(|service| selects(service, pod)).and_then(dns_port).map(|it| &it["targetPort"]);
        let number = |target: &Json| {
            let mut declared = items(&pod["spec"]["containers"]).iter().flat_map(|it| items(&it["ports"]));
            let named = declared.find(|declared| target.is_string() && declared["name"] == *target);
            port(named.map_or(target, |named| &named["containerPort"])).unwrap_or(53)
        };
        let addresses = items(&pod["status"]["podIPs"]).iter().filter_map(|it| text(&it["ip"]).parse().ok());
        Self {
            name: text(&pod["metadata"]["name"]).into(),
            node: text(&pod["spec"]["nodeName"]).into(),
            addresses: addresses.collect(),
            dns_port: target.map(number),
        }
    }
}

fn is_ready(pod: &Json) -> bool {
    json::condition(pod, "Ready")["status"] == "True" && pod["metadata"]["deletionTimestamp"].is_null()
}

/// There is room for one more than a node sends to, since it passes over its own.
fn has_room(pods: &[Pod], pod: &Pod) -> bool {
    pods.len() <= packets::DNS_PODS_EACH && pods.iter().all(|it| it.node != pod.node)
}

fn address(service: &Json) -> Option<IpAddr> {
    text(&service["spec"]["clusterIP"]).parse().ok()
}

fn port(number: &Json) -> Option<u16> {
    number.as_u64()?.try_into().ok()
}

fn dns_port(service: &Json) -> Option<&Json> {
    items(&service["spec"]["ports"]).iter().find(|it| it["port"] == 53)
}

fn selects(service: &Json, pod: &Json) -> bool {
    let has = |(key, value): (&String, &Json)| pod["metadata"]["labels"][key] == *value;
    service["spec"]["selector"].as_object().is_some_and(|selector| selector.iter().all(has))
}
