//! Each node of the inventory, with its VM's settings resolved.

use garboard_sdk::prelude::*;

use crate::{
    Settings,
    settings::{Disk, Interface, Vm},
};

#[derive(Serialize)]
pub struct Machine {
    pub node: Node,
    pub id: Option<i64>,
    pub host: Option<String>,
    pub cores: u32,
    pub memory: u32,
    pub disks: Vec<Disk>,
    pub install_disk: String,
    pub tags: Vec<String>,
    /// The first holds the node's address.
    pub networks: Vec<Interface>,
    pub patches: Vec<String>,
}

impl Machine {
    pub fn of(node: Node, settings: &Settings) -> Result<Self> {
        let own: Vm = node.var("vm")?.unwrap_or_default();
        let by_group = node.groups.iter().rev().filter_map(|group| settings.vm_by_group.get(group));
        let layers: Vec<_> = [&own].into_iter().chain(by_group).chain([&settings.vm]).collect();
        macro_rules! nearest {
            ($field:ident) => {
                layers.iter().find_map(|vm| vm.$field.to_owned())
            };
        }
        let network = &settings.network;
        let prefix = network.cidr.split_once('/').map_or("", |(_, prefix)| prefix);
        let first = Interface {
            interface: network.interface.clone(),
            bridge: network.bridge.clone(),
            vlan: network.vlan,
            address: Some(format!("{}/{prefix}", node.cluster_address)),
            mac: nearest!(mac),
        };
        let mut disks = nearest!(disks).unwrap_or_else(|| vec![Disk { size: 40, storage: None }]);
        for disk in &mut disks {
            disk.storage.get_or_insert_with(|| settings.proxmox.storage.clone());
        }
        // Proxmox sorts tags, so any other order would be a change in every plan.
        let mut tags = nearest!(tags).unwrap_or_default();
        tags.sort();
        tags.dedup();
        Ok(Self {
            id: nearest!(id),
            host: nearest!(host),
            cores: nearest!(cores).unwrap_or(2),
            memory: nearest!(memory).unwrap_or(4096),
            disks,
            install_disk: nearest!(install_disk).unwrap_or_else(|| "/dev/sda".into()),
            tags,
            networks: [first].into_iter().chain(nearest!(networks).unwrap_or_default()).collect(),
            patches: layers.iter().rev().filter_map(|vm| vm.patches.clone()).flatten().collect(),
            node,
        })
    }
}

pub fn all(settings: &Settings) -> Result<Vec<Machine>> {
    inventory::nodes("all")?.into_iter().map(|node| Machine::of(node, settings)).collect()
}

pub fn first_control_plane() -> Result<Node> {
    inventory::control_planes()?.into_iter().next().context("no node is in the group control-plane")
}

pub fn api_host(settings: &Settings) -> Result<String> {
    match settings.cluster.api_host.as_ref().or(settings.network.vip.as_ref()) {
        Some(host) => Ok(host.clone()),
        None => Ok(first_control_plane()?.cluster_address),
    }
}
