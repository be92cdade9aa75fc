//! What is wrong with the settings or the inventory, whatever the nodes say.

use std::{collections::BTreeMap, net::IpAddr};

use garboard_sdk::syntax::is_dns_name;

use crate::prelude::*;

pub const LEAVE_OUT: &str = "give the workflow `nodes: [control-plane, worker]` to leave it out";

/// `program` is what makes the cluster.
pub fn check(
    cluster: &Topology,
    program: &str,
    allow_no_workers: bool,
    problems: &mut Problems,
) -> Result<()> {
    let nodes = inventory::nodes("all")?;
    let mut add = |at: &str, text| problems.add(at, text);
    check_ranges(cluster, &nodes, &mut add);
    if run::nodes_are_pending() {
        return Ok(());
    }
    check_roles(cluster, allow_no_workers, &nodes, &mut add);

    for node in &nodes {
        if !is_dns_name(&node.kubernetes_name()) || node.name.len() > 63 {
            add("", format!("`{}` can't name a node; use up to 63 letters, digits, `-` and `.`", node.name));
        }
        if node.reach == garboard_sdk::Reach::None {
            add("", format!("{} has `ssh: false`, but {program} must run on it", node.name));
        }
    }
    for (name, sharers) in shared(nodes.iter().map(|node| (node.kubernetes_name(), &node.name))) {
        add("", format!("{sharers} would share the name `{name}` in Kubernetes; rename one"));
    }
    let spelt_alike = |text: &str| text.parse().map_or(text.to_lowercase(), |ip: IpAddr| ip.to_string());
    for (address, sharers) in
        shared(nodes.iter().map(|node| (spelt_alike(&node.cluster_address), &node.name)))
    {
        add("", format!("{sharers} share the address {address}; give each its own `cluster_address`"));
    }
    Ok(())
}

/// Of (value, node) pairs, the values that several nodes have, with those nodes as a phrase.
pub fn shared<'a>(pairs: impl Iterator<Item = (String, &'a String)>) -> Vec<(String, String)> {
    let mut by_value = BTreeMap::<_, Vec<&str>>::new();
    pairs.for_each(|(value, node)| by_value.entry(value).or_default().push(node));
    by_value.retain(|_, nodes| nodes.len() > 1);
    by_value.into_iter().map(|(value, nodes)| (value, nodes.join(" and "))).collect()
}

fn check_ranges(cluster: &Topology, nodes: &[Node], add: &mut impl FnMut(&str, String)) {
    let both = [("pod_cidr", cluster.pod_cidr), ("service_cidr", cluster.service_cidr)];
    let [pods, services] = both.map(|(key, text)| {
        let at = format!("/{key}");
        let ranges = address::ranges(text).inspect_err(|why| add(&at, format!("{key}: {why}")));
        let ranges = ranges.unwrap_or_default();
        for node in nodes {
            let Ok(address) = node.cluster_address.parse::<IpAddr>() else { continue };
            for range in ranges.iter().filter(|range| range.contains(&address)) {
                let name = &node.name;
                add(&at, format!("{key} {range} holds {name}'s address {address}; choose a free range"));
            }
        }
        ranges
    });
    for pod in &pods {
        for service in services.iter().filter(|service| address::overlap(pod, service)) {
            add("/pod_cidr", format!("pod_cidr {pod} and service_cidr {service} overlap; move one"));
        }
    }
    if let [pod, ..] = pods[..]
        && !services.is_empty()
        && !services.iter().any(|service| pods.iter().any(|pod| address::is_same_family(pod, service)))
    {
        add("/service_cidr", format!("service_cidr has no range of the IP family of pod_cidr {pod}"));
    }
}

/// Where workers are named by their group, the nodes that have neither role. A bastion is one.
pub fn strays(nodes: &[Node]) -> impl Iterator<Item = &Node> {
    let is_worker = |node: &Node| node.groups.iter().any(|group| group == "worker");
    let are_named = nodes.iter().any(is_worker);
    nodes.iter().filter(move |node| are_named && !is_worker(node) && !node.is_control_plane())
}

fn check_roles(
    cluster: &Topology,
    allow_no_workers: bool,
    nodes: &[Node],
    add: &mut impl FnMut(&str, String),
) {
    let (control_planes, workers): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| node.is_control_plane());
    if control_planes.is_empty() {
        add("", "no node is a control plane; put one in the group `control-plane`".into());
    } else if workers.is_empty() && !allow_no_workers {
        add("", "no node is a worker; add one, or set `allow_no_workers: true` if that is meant".into());
    }
    for node in strays(nodes).filter(|node| !node.groups.is_empty()) {
        let (name, groups) = (&node.name, node.groups.join(", "));
        let text = format!("{name} is in {groups}, and in neither `control-plane` nor `worker`");
        add("", format!("{text}; add it to one, or {LEAVE_OUT}"));
    }
    if let Some(first) = cluster.first_control_plane
        && !control_planes.iter().any(|node| node.name == *first)
    {
        let names: Vec<_> = control_planes.iter().map(|node| node.name.as_str()).collect();
        let text =
            format!("first_control_plane `{first}` is not among the control planes ({})", names.join(", "));
        add("/first_control_plane", text);
    }
}
