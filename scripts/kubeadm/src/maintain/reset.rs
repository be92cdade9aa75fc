//! The action `reset`: nodes become unconfigured, and keep their programs.

use garboard_cluster::{
    control_plane::detour,
    distribution::{self, Distribution},
    etcd::external::ExternalEtcd,
    prelude::*,
};

use super::{restore, rollback};
use crate::{
    Settings,
    bootstrap::{
        configure_nodes,
        connect::{self, Cluster},
        discover, init, join, loopback, stacked_etcd,
        traces::Traces,
        upgrading,
    },
    settings::kubeadm::Component,
};

/// Set if a control plane that is not being reset still holds a cluster.
const LIVES_ON: &str = "reset/lives-on";

/// What an unconfigured node can't owe.
const FOLLOW_UPS: [&str; 9] = [
    init::FOLLOW_UP,
    join::FOLLOW_UP,
    detour::FOLLOW_UP,
    discover::RESTORE,
    restore::GENERATE,
    upgrading::APPLY,
    upgrading::NODE,
    loopback::FOLLOW_UP,
    configure_nodes::RESTART,
];

/// A reset tells no cluster, so one that lives on would be left with a member that never comes back.
pub fn check(settings: &Settings) -> Result<()> {
    let chosen = roles::chosen()?;
    let staying: Vec<_> =
        inventory::control_planes()?.into_iter().filter(|node| !chosen.contains(node)).collect();
    if let Some(external) = settings.external_etcd.as_ref().filter(|_| staying.is_empty()) {
        check_prefix(external, settings)?;
    }
    for node in chosen.iter().filter(|node| node.is_control_plane()) {
        // Its own stage reports a node that doesn't answer.
        match Traces::of(node).and_then(|traces| refuse_shared_etcd(node, &traces, None, settings)) {
            Err(error) if error.code == Code::Unreachable => {}
            other => other?,
        }
    }
    for other in &staying {
        let theirs = Traces::of(other).context("see whether the cluster lives on")?;
        for node in chosen.iter().filter(|_| theirs.is_control_plane()) {
            ensure!(
                Traces::of(node)?.authority() != theirs.authority() || !is_member(node, settings)?,
                "{0} is in the cluster that lives on {1}. `remove-node --nodes {0}` takes it out and wipes it, \
                 and `rejoin` also joins it again",
                node.name,
                other.name
            );
            if node.is_control_plane() {
                rollback::refuse_loss(node, settings)?;
                state::this_run().set(LIVES_ON, "")?;
            }
        }
    }
    Ok(())
}

/// One that was removed while it was dead no longer is.
fn is_member(node: &Node, settings: &Settings) -> Result<bool> {
    discover::without(&roles::chosen()?, settings)?;
    let cluster = connect::cluster(settings)?;
    Ok(stacked_etcd::quorum(&cluster, settings)?.member_of(node).is_some()
        || kubectl::node(node).get()?.is_some())
}

/// The settings' prefix is deleted, so it must not be another cluster's.
fn check_prefix(external: &ExternalEtcd, settings: &Settings) -> Result<()> {
    let prefix = external.prefix(&settings.cluster_name());
    for node in inventory::control_planes()? {
        let traces = Traces::of(&node)?;
        let used = traces.flag(Component::KubeApiserver, "--etcd-prefix")?.unwrap_or("/registry".into());
        ensure!(
            !traces.is_control_plane() || used.trim_matches('/') == prefix.trim_matches('/'),
            "{} keeps its keys under {used}, but the settings say {prefix}; set `external_etcd.prefix`",
            node.name
        );
    }
    Ok(())
}

pub fn etcd_data(traces: &Traces) -> Result<String> {
    Ok(traces.flag(Component::Etcd, "--data-dir")?.unwrap_or("/var/lib/etcd".into()))
}

/// Whether the node's API server has another etcd than kubeadm would give it, on loopback or its own address.
fn uses_other_etcd(traces: &Traces) -> bool {
    let servers = traces.flag(Component::KubeApiserver, "--etcd-servers").ok().flatten();
    let own = traces.advertised().map(|(ip, _)| address::url(&ip, 2379)).unwrap_or_default();
    servers
        .is_some_and(|it| it != own && !["//127.0.0.1:", "//[::1]:"].iter().any(|local| it.contains(local)))
}

/// The folder of the node's etcd, if there is evidence that it is kubeadm's. `cluster` is one that lives on.
fn own_etcd_data(
    node: &Node,
    traces: &Traces,
    cluster: Option<&Cluster>,
    settings: &Settings,
) -> Result<Option<String>> {
    let is_external = match cluster {
        Some(cluster) => cluster.has_external_etcd(),
        None => settings.external_etcd.is_some() || uses_other_etcd(traces),
    };
    let is_own = if traces.has(&Component::Etcd.manifest()) {
        ensure!(
            !is_external,
            "{} runs an etcd as a static pod, which a wipe would end, and the cluster's etcd is external. Move that \
             member to another machine first; or, if it may end, remove {}",
            node.name,
            Component::Etcd.manifest()
        );
        true
    } else if is_external {
        false
    } else if cluster.is_some() && traces.is_control_plane() {
        true
    } else if traces.has_foreign_etcd_data() {
        // Only a restore places data before the manifest.
        node.is_owed(restore::GENERATE)?
    } else {
        node.is_owed(init::FOLLOW_UP)? || node.is_owed(join::FOLLOW_UP)? || node.is_owed(restore::GENERATE)?
    };
    // A manifest that can't be parsed is no reason to keep a node.
    Ok(is_own.then(|| etcd_data(traces).unwrap_or("/var/lib/etcd".into())))
}

fn with_surroundings(command: Command, node: &Node, data: Option<&str>, settings: &Settings) -> Command {
    let Distribution { trusted_ca, update_trust, .. } = *distribution::of(node);
    let command = command.env("TRUSTED_CA", trusted_ca).env("UPDATE_TRUST", update_trust);
    let command = command.env("SOCKET", settings.socket()).env("VIP", settings.vip().unwrap_or_default());
    command.env("ETCD_DATA", data.unwrap_or("none")).scratch_file("SCRIPT", include_str!("wipe.sh")).sudo()
}

/// Fails if a wipe would take data from under a program.
fn look(node: &Node, data: Option<&str>, settings: &Settings) -> Result<Facts> {
    let look = node.observe(["sh", "{{SCRIPT}}", "look", "/"]).label("look for what Kubernetes has left");
    let facts = Facts::of(with_surroundings(look, node, data, settings))?;
    ensure!(
        !facts.has("holder"),
        "on {}, {} runs outside Kubernetes and has etcd's data open, so nothing is wiped; stop it if that data may go",
        node.name,
        facts.get("holder")
    );
    Ok(facts)
}

/// What `wipe` would refuse on a control plane, for a stage before any node is changed.
pub fn refuse_shared_etcd(
    node: &Node,
    traces: &Traces,
    cluster: Option<&Cluster>,
    settings: &Settings,
) -> Result<()> {
    match own_etcd_data(node, traces, cluster, settings)? {
        Some(data) => look(node, Some(&data), settings).map(drop),
        None => Ok(()),
    }
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    if node.is_control_plane() && state::this_run().get(LIVES_ON)?.is_some() {
        rollback::take_from(node, settings)?;
    } else if node.is_control_plane() && run::action() == "reset" {
        rollback::announce(node)?;
    }
    wipe(node, None, settings)
}

pub fn wipe(node: &Node, cluster: Option<&Cluster>, settings: &Settings) -> Result<()> {
    let data = own_etcd_data(node, &Traces::of(node)?, cluster, settings)?;
    let facts = look(node, data.as_deref(), settings)?;
    if !["path", "device", "containers", "rules"].iter().any(|key| facts.has(key)) {
        return Ok(());
    }
    let command = node
        .change(["sh", "{{SCRIPT}}", "wipe", "/"])
        .label("wipe Kubernetes' containers, data, keys and network");
    let command = with_surroundings(command, node, data.as_deref(), settings);
    let command = FOLLOW_UPS.into_iter().fold(command, Command::settles);
    command.timeout(settings.kubeadm.timeouts.stage).run().map(drop)
}

/// Only once every control plane is seen to be unconfigured.
pub fn wipe_external_etcd(settings: &Settings) -> Result<()> {
    let Some(external) = &settings.external_etcd else { return Ok(()) };
    let (all, chosen) = (inventory::control_planes()?, roles::chosen()?);
    let Some(first) = all.first().filter(|_| all.iter().all(|node| chosen.contains(node))) else {
        return Ok(());
    };
    for node in &all {
        ensure!(
            run::is_plan() || Traces::of(node)?.is_unconfigured(),
            "{} has not been wiped, so etcd keeps its keys",
            node.name
        );
    }
    external.delete_keys(first, &external.prefix(&settings.cluster_name()))
}
