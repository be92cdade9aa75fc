//! Taking nodes out of a cluster that lives on, for `remove-node` and `rejoin`. They may be dead.

use super::Drain;
use crate::{
    etcd::{Etcd, Member, quorum::Quorum},
    prelude::*,
    rollout,
};

pub fn is_rejoin() -> bool {
    run::action() == "rejoin"
}

fn is_ready(node: &Node) -> Result<bool> {
    Ok(kubectl::node(node).get_as::<NodeObject>()?.is_some_and(|object| object.why_not_ready().is_none()))
}

/// `host` is that of the cluster's endpoint. `inspect` reaches a node, and refuses one of another cluster.
pub fn check(quorum: &Quorum, host: &str, own: &Drain, inspect: impl Fn(&Node) -> Result<()>) -> Result<()> {
    let leaving = roles::chosen()?;
    let staying: Vec<_> =
        inventory::nodes("all")?.into_iter().filter(|node| !leaving.contains(node)).collect();
    let (mut problems, mut serving) = (Vec::new(), Vec::new());
    for node in &leaving {
        for (member, _) in quorum.members.iter().filter(|(member, _)| member.is_of(node)) {
            let is_named = member.name.is_empty() || member.name == node.kubernetes_name();
            ensure!(
                is_named && !staying.iter().any(|other| member.is_of(other)),
                "etcd's member {} has the name of one node and the address of another; check {} in the inventory",
                member.title(),
                node.name
            );
        }
        match inspect(node) {
            Ok(()) => {}
            Err(error) if is_rejoin() || error.code != Code::Unreachable => return Err(error),
            Err(error) => {
                // A dead node's Node stays Ready for a minute, and its member tells sooner.
                let member = quorum.member_of(node);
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
            problems.extend(rollout::obstacles(node, own)?);
        }
        if host == node.cluster_address {
            if !is_rejoin() && !is_silent(node)? {
                problems.push(format!(
                    "the cluster's endpoint is the address of {0}, so without it no worker would reach the API. \
                     `rejoin` makes {0} anew. To put another machine at {host}, switch {0} off first, remove it, \
                     and apply",
                    node.name
                ));
            }
            report::warn(format!(
                "the cluster's endpoint is the address of {}: until a control plane has joined at {host} again, \
                 workers and kubeconfigs don't reach the API",
                node.name
            ));
        }
    }
    ensure!(
        !is_rejoin() || serving.len() <= 1,
        "{} are Ready, and all would be out of the cluster at once; rejoin them one at a time",
        roles::names(serving).join(" and ")
    );
    let leaves = |member: &Member| leaving.iter().any(|node| member.is_of(node));
    quorum.refuse_removal(leaves, &roles::names(&leaving).join(" and "))?;
    ensure!(problems.is_empty(), "{}", problems.join("\n"));

    // With the dead gone first, no removal on the way lowers the quorum's margin.
    let is_healthy = |node: &Node| matches!(quorum.member_of(node), Some((_, None)));
    let mut order = leaving.clone();
    order.sort_by_key(|node| (node.is_control_plane(), is_healthy(node)));
    state::this_run().set_json(rollout::NODES, &roles::names(&order))
}

fn is_serving(node: &Node) -> Result<bool> {
    Ok(!is_silent(node)? && is_ready(node)?)
}

/// Whether `check` found it dead, so that nothing can be wiped from it.
pub fn is_silent(node: &Node) -> Result<bool> {
    Ok(state::this_run().get(&silent_key(node))?.is_some())
}

fn silent_key(node: &Node) -> String {
    format!("removal/silent/{}", node.name)
}

/// The pods of a node that isn't Ready would never end; they go with its Node.
pub fn drain(node: &Node, own: &Drain) -> Result<()> {
    if is_serving(node)? { rollout::of(node, own).run() } else { Ok(()) }
}

/// `etcd` reaches the member on the control plane `live`, which stays.
pub fn leave_etcd(
    node: &Node,
    quorum: &Quorum,
    live: &Live,
    etcd: impl Fn() -> Result<Etcd>,
    patience: Patience,
) -> Result<()> {
    let Some((member, _)) = quorum.member_of(node) else {
        return Ok(());
    };
    // A plan has not removed those before it.
    if !run::is_plan() {
        quorum.refuse_removal(|member| member.is_of(node), &node.name)?;
    }
    let etcd = etcd()?;
    etcd.remove(member)?;
    if run::is_plan() {
        return Ok(());
    }
    patiently(format!("{} to list etcd's members without {}", live.node, node.name), patience.wait)
        .until(|| Ok(!etcd.members()?.iter().any(|member| member.is_of(node))))?;
    // A new leader may have to be elected.
    health::wait_for_api(&live.node()?, &live.url, patience)
}

/// `--skip-unreachable` would otherwise leave a dead node in, and call that a success.
pub fn confirm(quorum: &Quorum, live: &Live) -> Result<()> {
    let (members, leaving) = (&quorum.members, roles::chosen()?);
    for node in &leaving {
        ensure!(
            kubectl::node(node).get()?.is_none() && quorum.member_of(node).is_none(),
            "{} is still in the cluster; run this again with all stages, and without `--skip-unreachable`",
            node.name
        );
    }
    if !members.is_empty() {
        let names: Vec<_> = members.iter().map(|(member, _)| member.title()).collect();
        report::note(format!("{} lists etcd's members as {}", live.node, names.join(", ")));
    }
    if !is_rejoin() {
        let names = roles::names(&leaving).join(" and ");
        report::note(format!(
            "take {names} out of the inventory before the next apply, unless to be joined again"
        ));
    }
    Ok(())
}
