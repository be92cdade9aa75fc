//! The stage `host`: names, apt's proxy, volume folders and DNS. It needs no package, and apt may need it.

use std::net::IpAddr;

use garboard_sdk::{prelude::*, syntax::is_dns_name};

use super::{MARK, converge, dns, hosts_file, proxy, script};
use crate::{Settings, addresses, facts::Facts};

pub fn host(node: &Node, settings: &Settings) -> Result<()> {
    let system = &settings.prepare.system;
    let [hosts, hostname, cloud_init, apt_proxy] = [
        "/etc/hosts",
        "/etc/hostname",
        "/etc/cloud/cloud.cfg.d/99-garboard.cfg",
        "/etc/apt/apt.conf.d/90garboard-proxy",
    ]
    .map(|path| node.file(path).sudo());
    let command = Facts::command(node, "look at the host", script!("host.sh")).args(&system.volume_folders);
    let (facts, [old_hosts, old_hostname, old_cloud_init, old_proxy, old_resolved, old_resolv_conf]) =
        Facts::with_files(
            command,
            [&hosts, &hostname, &cloud_init, &apt_proxy, &dns::drop_in(node), &dns::resolv_conf(node)],
        )?;

    // This comes first, since sudo looks the hostname up.
    let old_hosts = old_hosts.unwrap_or_default();
    let new_hosts = hosts_file::with_names(&old_hosts, &names(node, settings)?);
    if new_hosts != old_hosts {
        hosts.write(new_hosts)?;
    }

    // A member's kubelet may go by the hostname, and would come back as another node.
    if !system.keep_hostname && !facts.has("joined") {
        let name = node.kubernetes_name();
        if facts.has("cloud-init") {
            let keep = format!("{MARK}\npreserve_hostname: true\nmanage_etc_hosts: false\n");
            converge(&cloud_init, old_cloud_init, Some(keep))?;
        }
        converge(&hostname, old_hostname, Some(format!("{name}\n")))?;
        if facts.get("hostname") != name {
            node.change(["hostname", &name]).sudo().run()?;
        }
    }

    converge(&apt_proxy, old_proxy, proxy::apt_config(settings)?)?;
    // One that exists keeps its mode, which its pod may have set and may insist on.
    for folder in system.volume_folders.iter().filter(|folder| !facts.lists("folder", folder)) {
        node.file(folder).sudo().mode(system.volume_mode).make_directory()?;
    }
    dns::converge(node, system, &facts, old_resolved, old_resolv_conf)
}

/// What /etc/hosts must resolve. Other nodes aren't there, so that a new one changes nothing here.
fn names(node: &Node, settings: &Settings) -> Result<Vec<(IpAddr, String)>> {
    let own = node.cluster_address.parse().unwrap_or(IpAddr::from([127, 0, 1, 1]));
    let mut names = vec![([127, 0, 0, 1].into(), "localhost".into()), (own, node.kubernetes_name())];

    // A name with dots belongs to DNS, where it may stand for a load balancer.
    let cluster = settings.cluster_name().to_lowercase();
    if is_dns_name(&cluster) && !cluster.contains('.') && names.iter().all(|(_, name)| *name != cluster) {
        let is_first =
            |node: &Node| settings.first_control_plane.as_ref().is_none_or(|first| *first == node.name);
        let candidates = [
            settings.vip.as_ref().map(|vip| vip.address.to_string()),
            settings.endpoint.as_deref().map(|endpoint| addresses::host_of(endpoint).into()),
            inventory::control_planes()?.into_iter().find(is_first).map(|node| node.cluster_address),
        ];
        names
            .extend(candidates.iter().flatten().find_map(|host| host.parse().ok()).map(|api| (api, cluster)));
    }
    Ok(names)
}
