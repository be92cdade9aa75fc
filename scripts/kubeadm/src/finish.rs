//! What makes joined nodes a usable cluster: its network, add-ons and kubeconfigs.

use garboard_cluster::{
    addons,
    cni::{self, bridge, fitness},
    control_plane::kubeconfig,
    prelude::*,
    verify::{packets, policies, targets},
};

use crate::{
    Settings,
    bootstrap::{connect, discover},
};

pub fn network_check(settings: &Settings) -> Result<()> {
    let cni = settings.cni.as_ref();
    if !fitness::is_known(cni) {
        return Ok(());
    }
    let (first, live_version, network) = match discover::found(settings)? {
        Discovery::Live(live) => {
            let version = connect::cluster(settings)?.version().unwrap_or(settings.version);
            (live.node()?, Some(version), connect::network(settings)?)
        }
        Discovery::New(name) | Discovery::Unfinished(name) => {
            let first = discovery::named(&name)?;
            let network = connect::network_to_be(&first, settings)?;
            (first, None, network)
        }
    };
    let (helm, access, version) = (&settings.helm, discover::access(settings)?, settings.version);
    fitness::run(&fitness::Subject { cni, helm, access, network, version, live_version, first })
}

pub fn network(settings: &Settings) -> Result<()> {
    let (access, network) = (discover::access(settings)?, || connect::network(settings));
    cni::install(
        settings.cni.as_ref(),
        &settings.helm,
        &access,
        settings.ready_timeout,
        settings.version,
        network,
    )
}

pub fn bridge(node: &Node, settings: &Settings) -> Result<()> {
    bridge::run(node, settings.cni.as_ref(), &discover::access(settings)?, settings.ready_timeout)
}

fn subject(settings: &Settings) -> Result<targets::Subject<'_>> {
    let dns_domain = connect::cluster(settings)?.config["networking"]["dnsDomain"].as_str().map(String::from);
    Ok(targets::Subject {
        cni: settings.cni.as_ref(),
        access: discover::access(settings)?,
        dns_domain: dns_domain.unwrap_or_else(|| settings.dns_domain.clone()),
        timeout: verify_timeout(settings),
    })
}

/// `check` asks about a cluster that should be at rest, so it waits less than an action that has just changed it.
pub fn verify_timeout(settings: &Settings) -> TimeSpan {
    if run::action() == "check" { settings.ready_timeout.min(mins(1).into()) } else { settings.ready_timeout }
}

/// A plan sends no packets: it would fail for a network that the apply is about to fix.
fn sends_packets(settings: &Settings) -> bool {
    !run::is_plan() && !cni::is_none(settings.cni.as_ref())
}

pub fn targets(settings: &Settings) -> Result<()> {
    if sends_packets(settings) { targets::pick(&subject(settings)?) } else { Ok(()) }
}

pub fn packets(node: &Node, settings: &Settings) -> Result<()> {
    if sends_packets(settings) { packets::run(node, &subject(settings)?) } else { Ok(()) }
}

pub fn policies(settings: &Settings) -> Result<()> {
    if cni::is_none(settings.cni.as_ref()) { Ok(()) } else { policies::run(&discover::access(settings)?) }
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
