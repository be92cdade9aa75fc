//! What makes joined nodes a usable cluster: its network, add-ons and kubeconfigs.

use garboard_cluster::{
    addons,
    cni::{self, bridge},
    control_plane::kubeconfig,
    prelude::*,
};

use crate::{
    Settings,
    bootstrap::{connect, discover},
};

pub fn network(settings: &Settings) -> Result<()> {
    let (access, network) = (discover::access(settings)?, || connect::network(settings));
    cni::install(settings.cni.as_ref(), &settings.helm, &access, settings.ready_timeout, network)
}

pub fn bridge(node: &Node, settings: &Settings) -> Result<()> {
    bridge::run(node, settings.cni.as_ref(), &discover::access(settings)?, settings.ready_timeout)
}

pub fn addons(settings: &Settings) -> Result<()> {
    let has_network = !cni::is_none(settings.cni.as_ref());
    addons::run(&settings.addons, &settings.helm, &discover::access(settings)?, has_network)
}

pub fn local_kubeconfig(settings: &Settings) -> Result<()> {
    let (access, network) = (discover::access(settings)?, || connect::network(settings));
    kubeconfig::local(&settings.kubeconfig, &settings.cluster_name(), &access, network)
}

pub fn user_kubeconfigs(node: &Node, settings: &Settings) -> Result<()> {
    kubeconfig::for_users(node, &settings.kubeconfig, &settings.cluster_name(), &discover::access(settings)?)
}
