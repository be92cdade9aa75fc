//! Taking nodes out of a cluster that lives on, for `remove-node` and `rejoin`. They may be dead.

use garboard_sdk::prelude::*;

use super::{reset, rollout};
use crate::{
    Settings,
    bootstrap::{
        connect::{self, Cluster},
        discover,
        etcd::{Etcd, Member},
        health, join,
        quorum::Quorum,
        traces::Traces,
    },
    node_object::NodeObject,
    roles,
};

/// The cluster, through a control plane that stays.
fn cluster(settings: &Settings) -> Result<Cluster> {
    const FOUND: &str = "removal/found";
    if state::this_run().get(FOUND)?.is_none() {
        discover::without(&roles::chosen()?, settings)?;
        state::this_run().set(FOUND, "")?;
    }
    connect::cluster(settings)
}

fn is_rejoin() -> bool {
    run::action() == "rejoin"
}

fn is_of(member: &Member, node: &Node) -> bool {
    member.is(node, &node.cluster_address)
}

fn is_ready(node: &Node) -> Result<bool> {
    Ok(kubectl::node(node).get_as::<NodeObject>()?.is_some_and(|object| object.why_not_ready().is_none()))
}

pub fn check(settings: &Settings) -> Result<()> {
    let (cluster, leaving) = (cluster(settings)?, roles::chosen()?);
    let quorum = Quorum::of(&cluster, settings)?;
    let staying: Vec<_> =
        inventory::nodes("all")?.into_iter().filter(|node| !leaving.contains(node)).collect();
    let (mut problems, mut serving) = (Vec::new(), Vec::new());
    for node in &leaving {
        for (member, _) in quorum.members.iter().filter(|(member, _)| is_of(member, node)) {
            let is_named = member.name.is_empty() || member.name == node.kubernetes_name();
            ensure!(
                is_named && !staying.iter().any(|other| is_of(member, other)),
                "etcd's member {} has the name of one node and the address of another; check {} in the inventory",
                member.title(),
                node.name
            );
        }
        match Traces::of(node) {
            Ok(traces) => join::refuse_stranger(node, &traces, &cluster)?,
            Err(error) if is_rejoin() || error.code != Code::Unreachable => return Err(error),
            Err(error) => {
                // A dead node's Node stays Ready for a minute, and its member tells sooner.
                let member = quorum.members.iter().find(|(member, _)| is_of(member, node));
                ensure!(
                    !member.map_or_else(|| is_ready(node), |(_, trouble)| Ok(trouble.is_none()))?,
                    "{error}. But the cluster says that it is alive; try again, or switch it off first"
                );
                state::this_run().set(&silent_key(node), "")?;
                report::warn(format!("{error}. It is removed all the same; `reset` it before it comes back"));
            }
        }
        if is_serving(node)? {
            serving.push(node);
            problems.extend(rollout::obstacles(node, settings)?);
        }
        if cluster.host == node.cluster_address {
            report::warn(format!(
                "the cluster's endpoint is the address of {}: until a control plane has joined at {} again, \
                 workers and kubeconfigs don't reach the API",
                node.name, cluster.host
            ));
        }
    }
    if is_rejoin() {
        ensure!(
            serving.len() <= 1,
            "{} are Ready, and all would be out of the cluster at once; rejoin them one at a time",
            roles::names(serving).join(" and ")
        );
        cluster.require_version(settings).map_err(|error| Error { code: Code::Failed, ..error })?;
    }
    let leaves = |member: &Member| leaving.iter().any(|node| is_of(member, node));
    quorum.refuse_removal(leaves, &roles::names(&leaving).join(" and "))?;
    ensure!(problems.is_empty(), "{}", problems.join("\n"));

    // With the dead gone first, no removal on the way lowers the quorum's margin.
    let is_healthy =
        |node: &Node| quorum.members.iter().any(|(member, trouble)| trouble.is_none() && is_of(member, node));
    let mut order = leaving.clone();
    order.sort_by_key(|node| (node.is_control_plane(), is_healthy(node)));
    state::this_run().set_json(rollout::NODES, &roles::names(&order))
}

fn is_serving(node: &Node) -> Result<bool> {
    Ok(state::this_run().get(&silent_key(node))?.is_none() && is_ready(node)?)
}

fn silent_key(node: &Node) -> String {
    format!("removal/silent/{}", node.name)
}

/// The pods of a node that isn't Ready would never end; they go with its Node.
pub fn drain(node: &Node, settings: &Settings) -> Result<()> {
    cluster(settings)?;
    if is_serving(node)? { rollout::of(node, settings).run() } else { Ok(()) }
}

pub fn leave_etcd(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = cluster(settings)?;
    let quorum = Quorum::of(&cluster, settings)?;
    let Some((member, _)) = quorum.members.iter().find(|(member, _)| is_of(member, node)) else {
        return Ok(());
    };
    // A plan has not removed those before it.
    if !run::is_plan() {
        quorum.refuse_removal(|member| is_of(member, node), &node.name)?;
    }
    let etcd = Etcd::on(cluster.live.node()?)?;
    etcd.remove(member)?;
    if run::is_plan() {
        return Ok(());
    }
    health::patiently(
        format!("{} to list etcd's members without {}", cluster.live.node, node.name),
        settings,
    )
    .until(|| Ok(!etcd.members()?.iter().any(|member| is_of(member, node))))?;
    // A new leader may have to be elected.
    health::wait_for_api(&cluster.live.node()?, &cluster.live.url, settings)
}

pub fn wipe(node: &Node, settings: &Settings) -> Result<()> {
    if state::this_run().get(&silent_key(node))?.is_some() {
        return Ok(());
    }
    let members = Quorum::of(&cluster(settings)?, settings)?.members;
    ensure!(
        run::is_plan() || !members.iter().any(|(member, _)| is_of(member, node)),
        "{} is still a member of etcd; run the stage `leave-etcd` too",
        node.name
    );
    reset::wipe(node, settings)
}

pub fn delete_node(node: &Node, settings: &Settings) -> Result<()> {
    cluster(settings)?;
    kubectl::node(node).delete().map(drop)
}

/// `--skip-unreachable` would otherwise leave a dead node in, and call that a success.
pub fn confirm(settings: &Settings) -> Result<()> {
    let cluster = cluster(settings)?;
    if run::is_plan() {
        return Ok(());
    }
    let (members, leaving) = (Quorum::of(&cluster, settings)?.members, roles::chosen()?);
    for node in &leaving {
        ensure!(
            kubectl::node(node).get()?.is_none() && !members.iter().any(|(member, _)| is_of(member, node)),
            "{} is still in the cluster; run this again with all stages, and without `--skip-unreachable`",
            node.name
        );
    }
    if !members.is_empty() {
        let names: Vec<_> = members.iter().map(|(member, _)| member.title()).collect();
        report::note(format!("{} lists etcd's members as {}", cluster.live.node, names.join(", ")));
    }
    if !is_rejoin() {
        let names = roles::names(&leaving).join(" and ");
        report::note(format!(
            "take {names} out of the inventory before the next apply, unless to be joined again"
        ));
    }
    Ok(())
}
