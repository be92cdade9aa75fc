//! The stage `host`: names, the package manager's proxy, volume folders and DNS. It needs no package, and installs may need it.

use std::net::IpAddr;

use garboard_sdk::syntax::is_dns_name;

use super::{Machine, dns, hosts_file, system::System};
use crate::prelude::*;

pub fn run(machine: &Machine, system: &System, cluster: &Topology) -> Result<()> {
    let Machine { node, distribution, proxy, .. } = machine;
    let [hosts, hostname, cloud_init, proxy_file] =
        ["/etc/hosts", "/etc/hostname", "/etc/cloud/cloud.cfg.d/99-garboard.cfg", distribution.proxy_file]
            .map(|path| node.file(path).sudo());
    let command = machine.look("look at the host", include_str!("host.sh")).args(&system.volume_folders);
    let (facts, [old_hosts, old_hostname, old_cloud_init, old_proxy, old_resolved, old_resolv_conf]) =
        Facts::with_files(
            command,
            [&hosts, &hostname, &cloud_init, &proxy_file, &dns::drop_in(node), &dns::resolv_conf(node)],
        )?;

    // This comes first, since sudo looks the hostname up.
    let old_hosts = old_hosts.unwrap_or_default();
    let new_hosts = hosts_file::with_names(&old_hosts, &names(node, cluster)?);
    if new_hosts != old_hosts {
        hosts.write(new_hosts)?;
    }

    // A member's kubelet may go by the hostname, and would come back as another node.
    if !system.keep_hostname && !facts.has("joined") {
        let name = node.kubernetes_name();
        if facts.has("cloud-init") {
            let keep = format!("{MARK}\npreserve_hostname: true\nmanage_etc_hosts: false\n");
            managed_file::converge(&cloud_init, old_cloud_init, Some(keep))?;
        }
        managed_file::converge(&hostname, old_hostname, Some(format!("{name}\n")))?;
        if facts.get("hostname") != name {
            node.change(["hostname", &name]).sudo().run()?;
        }
    }

    let proxy_config = (!proxy.urls.is_empty()).then(|| (distribution.proxy_config)(proxy));
    managed_file::converge(&proxy_file, old_proxy, proxy_config)?;
    // One that exists keeps its mode, which its pod may have set and may insist on.
    for folder in system.volume_folders.iter().filter(|folder| !facts.lists("folder", folder)) {
        node.file(folder).sudo().mode(system.volume_mode).make_directory()?;
    }
    dns::converge(node, system, &facts, old_resolved, old_resolv_conf)
}

/// What /etc/hosts must resolve. Other nodes aren't there, so that a new one changes nothing here.
fn names(node: &Node, topology: &Topology) -> Result<Vec<(IpAddr, String)>> {
    let own = node.cluster_address.parse().unwrap_or(IpAddr::from([127, 0, 1, 1]));
    let mut names = vec![([127, 0, 0, 1].into(), "localhost".into()), (own, node.kubernetes_name())];

    // A name with dots belongs to DNS, where it may stand for a load balancer.
    let cluster = topology.name.to_lowercase();
    if is_dns_name(&cluster) && !cluster.contains('.') && names.iter().all(|(_, name)| *name != cluster) {
        let is_first = |node: &Node| topology.first_control_plane.is_none_or(|first| first == node.name);
        let first = inventory::control_planes()?.into_iter().find(is_first).map(|node| node.cluster_address);
        let candidates = [topology.vip, topology.endpoint.map(address::host_of), first.as_deref()];
        let api = candidates.iter().flatten().find_map(|host| host.parse().ok());
        names.extend(api.map(|api| (api, cluster)));
    }
    Ok(names)
}
