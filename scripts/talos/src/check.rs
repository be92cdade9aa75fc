//! All that is wrong with the settings and the nodes, in one report, before anything runs.

use std::{collections::BTreeMap, net::IpAddr};

use garboard_sdk::{
    prelude::*,
    syntax::{is_dns_name, url_fault},
};
use ipnet::IpNet;

use crate::{Settings, machines::Machine, variables};

#[derive(Default)]
struct Problems {
    lines: Vec<String>,
    /// Who has each VM id, address and MAC address.
    owners: BTreeMap<String, String>,
}

impl Problems {
    fn require(&mut self, holds: bool, problem: String) {
        self.lines.extend((!holds).then_some(problem));
    }

    fn claim(&mut self, owner: &str, what: String) {
        if let Some(other) = self.owners.insert(what.clone(), owner.into()) {
            self.lines.push(format!("{owner}: {what} is also that of {other}"));
        }
    }

    fn address(&mut self, owner: &str, text: &str, network: Option<IpNet>) {
        let Ok(address) = text.parse::<IpAddr>() else {
            return self.lines.push(format!("{owner}: `{text}` is not an IP address"));
        };
        let fits = network.is_none_or(|network| has_host(network, address));
        self.require(fits, format!("{owner}: {text} is not a host's address in network.cidr"));
        self.claim(owner, format!("the address {address}"));
    }

    fn cidr(&mut self, owner: &str, text: &str) -> Option<IpNet> {
        let cidr = text.parse().ok().filter(|cidr: &IpNet| cidr.prefix_len() > 0);
        self.require(
            cidr.is_some(),
            format!("{owner}: `{text}` is not an address with a prefix, as in 192.0.2.0/24"),
        );
        cidr
    }

    fn vlan(&mut self, owner: &str, vlan: Option<i64>) {
        if let Some(vlan) = vlan {
            self.require(
                (1..=4094).contains(&vlan),
                format!("{owner}: the VLAN {vlan} is not from 1 to 4094"),
            );
        }
    }
}

fn has_host(network: IpNet, address: IpAddr) -> bool {
    let has_reserved = address.is_ipv4() && network.prefix_len() < 31;
    network.contains(&address)
        && !(has_reserved && [network.network(), network.broadcast()].contains(&address))
}

pub fn run(settings: &Settings) -> Result<()> {
    let mut problems = Problems::default();
    names(settings, &mut problems);
    let network = networks(settings, &mut problems);
    let nodes = inventory::nodes("all")?;
    let has_control_plane = run::nodes_are_pending() || nodes.iter().any(Node::is_control_plane);
    problems.require(has_control_plane, "no node is in the group control-plane".into());
    for node in nodes {
        match Machine::of(node, settings) {
            Ok(found) => machine(&found, network, &mut problems),
            Err(error) => problems.lines.push(error.message),
        }
    }
    ensure!(problems.lines.is_empty(), Code::Invalid, "{}", problems.lines.join("\n"));
    Ok(())
}

fn names(settings: &Settings, problems: &mut Problems) {
    let Settings { cluster, image, terraform, .. } = settings;
    problems.require(
        is_dns_name(&cluster.name) && !cluster.name.contains('.'),
        format!("cluster.name: `{}` is not a DNS label", cluster.name),
    );
    for (key, version) in
        [("cluster.kubernetes_version", &cluster.kubernetes_version), ("image.version", &image.version)]
    {
        let release = version.trim_start_matches('v').split('-').next().unwrap_or_default();
        let is_version = release.split('.').map(|part| part.parse::<u16>().is_ok()).eq([true; 3]);
        problems.require(is_version, format!("{key}: `{version}` is not three numbers, as in 1.2.3"));
    }
    let is_id = image.schematic.len() == 64 && image.schematic.bytes().all(|byte| byte.is_ascii_hexdigit());
    problems.require(is_id, "image.schematic: an id is 64 hex digits".into());
    let fault = url_fault(&settings.proxmox.endpoint, &["https", "http"]);
    problems.lines.extend(fault.map(|fault| format!("proxmox.endpoint: {fault}")));
    if let Some(host) = &cluster.api_host {
        let is_host = host.parse::<IpAddr>().is_ok() || is_dns_name(host);
        problems.require(is_host, format!("cluster.api_host: `{host}` is not a host's name or address"));
    }
    if let Some(domain) = &cluster.domain {
        problems.require(is_dns_name(domain), format!("cluster.domain: `{domain}` is not a DNS name"));
    }
    if let Some(name) = &settings.talconfig {
        let is_name = !name.is_empty() && !name.contains('/') && !name.starts_with('-');
        problems.require(is_name, format!("talconfig: `{name}` must be a file's name in `directory` itself"));
    }
    let is_own = !settings.directory.starts_with('~')
        && !matches!(settings.directory.trim_end_matches('/').rsplit('/').next(), Some("" | "." | ".."));
    problems.require(is_own, "directory: name a folder for this cluster alone, without `~`".into());
    for folder in settings.templates.keys().chain([&terraform.folder]) {
        let is_inside =
            !folder.starts_with("private") && folder.split('/').all(|part| !matches!(part, "" | "." | ".."));
        problems.require(
            is_inside,
            format!("`{folder}` must be a folder inside `directory`, other than private"),
        );
    }
    for (name, value) in &terraform.variables {
        let key = format!("terraform.variables.{name}");
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        problems.require(is_name, format!("{key}: a name has only letters, digits, `_` and `-`"));
        problems
            .require(!variables::OURS.contains(&name.as_str()), format!("{key}: the workflow sets this one"));
        let is_plain = !value.to_string().contains(r#"{"$secret":"#);
        problems.require(is_plain, format!("{key}: give a secret as TF_VAR_{name} in terraform.environment"));
    }
}

fn networks(settings: &Settings, problems: &mut Problems) -> Option<IpNet> {
    let Settings { cluster, network, .. } = settings;
    let cidr = problems.cidr("network.cidr", &network.cidr);
    problems.address("network.gateway", &network.gateway, cidr);
    if let Some(vip) = &network.vip {
        problems.address("network.vip", vip, cidr);
    }
    for server in &network.dns {
        problems.require(
            server.parse::<IpAddr>().is_ok(),
            format!("network.dns: `{server}` is not an IP address"),
        );
    }
    problems.vlan("network.vlan", network.vlan);
    for (key, range) in
        [("cluster.pod_cidr", &cluster.pod_cidr), ("cluster.service_cidr", &cluster.service_cidr)]
    {
        if let Some(range) = range {
            problems.cidr(key, range);
        }
    }
    cidr
}

fn machine(machine: &Machine, network: Option<IpNet>, problems: &mut Problems) {
    let name = &machine.node.name;
    problems.require(is_dns_name(name), format!("{name}: this can't be a host's name"));
    match machine.id {
        Some(id @ 100..=999_999_999) => problems.claim(name, format!("the VM id {id}")),
        Some(id) => problems.lines.push(format!("{name}: the VM id {id} is not from 100 to 999999999")),
        None => {
            problems.lines.push(format!("{name}: give it a VM id, as in `vars: {{ vm: {{ id: 101 }} }}`"))
        }
    }
    let has_disks = !machine.disks.is_empty() && machine.disks.iter().all(|disk| disk.size > 0);
    let is_sized = machine.cores > 0 && machine.memory > 0 && has_disks;
    problems.require(is_sized, format!("{name}: it needs cores, memory and a disk, each above 0"));
    problems.address(name, &machine.node.cluster_address, network);
    for extra in machine.networks.iter().skip(1) {
        let owner = format!("{name}'s {}", extra.interface);
        problems.vlan(&owner, extra.vlan);
        if let Some(cidr) = extra.address.as_ref().and_then(|address| problems.cidr(&owner, address)) {
            problems.claim(&owner, format!("the address {}", cidr.addr()));
        }
    }
    for mac in machine.networks.iter().filter_map(|interface| interface.mac.as_ref()) {
        let is_byte = |part: &str| part.len() == 2 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        problems.require(
            mac.split(':').map(is_byte).eq([true; 6]),
            format!("{name}: `{mac}` is not a MAC address"),
        );
        problems.claim(name, format!("the MAC address {}", mac.to_lowercase()));
    }
}
