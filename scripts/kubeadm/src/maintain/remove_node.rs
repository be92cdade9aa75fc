//! kubeadm's part in `remove-node` and `rejoin`.

use garboard_cluster::{prelude::*, rollout::removal};

use super::{reset, rollback};
use crate::{
    Settings,
    bootstrap::{
        connect::{self, Cluster},
        discover, hand_edits, join, stacked_etcd,
        traces::Traces,
    },
};

/// The cluster, through a control plane that stays.
pub fn cluster(settings: &Settings) -> Result<Cluster> {
    const FOUND: &str = "removal/found";
    if state::this_run().get(FOUND)?.is_none() {
        discover::without(&roles::chosen()?, settings)?;
        state::this_run().set(FOUND, "")?;
    }
    connect::cluster(settings)
}

pub fn check(settings: &Settings) -> Result<()> {
    let cluster = cluster(settings)?;
    let inspect = |node: &Node| {
        let traces = Traces::of(node)?;
        join::refuse_stranger(node, &traces, &cluster)?;
        if !node.is_control_plane() {
            return Ok(());
        }
        reset::refuse_shared_etcd(node, &traces, Some(&cluster), settings)?;
        if removal::is_rejoin() {
            hand_edits::refuse_join(node, &Traces::of(&cluster.live.node()?)?, &cluster, settings)
        } else {
            rollback::refuse_loss(node, settings)
        }
    };
    removal::check(&stacked_etcd::quorum(&cluster, settings)?, &cluster.host, &settings.drain, inspect)?;
    if removal::is_rejoin() {
        cluster.require_version(settings).map_err(|error| Error { code: Code::Failed, ..error })?;
    }
    Ok(())
}

pub fn leave_etcd(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = cluster(settings)?;
    let quorum = stacked_etcd::quorum(&cluster, settings)?;
    removal::leave_etcd(node, &quorum, &cluster.live, || stacked_etcd::of(&cluster), settings.patience())
}

pub fn wipe(node: &Node, settings: &Settings) -> Result<()> {
    if removal::is_silent(node)? {
        return Ok(());
    }
    let has_left = stacked_etcd::quorum(&cluster(settings)?, settings)?.member_of(node).is_none();
    ensure!(
        has_left || run::is_plan(),
        "{} is still a member of etcd; run the stage `leave-etcd` too",
        node.name
    );
    if node.is_control_plane() && !removal::is_rejoin() {
        rollback::take_from(node, settings)?;
    }
    reset::wipe(node, Some(&cluster(settings)?), settings)
}

pub fn confirm(settings: &Settings) -> Result<()> {
    let cluster = cluster(settings)?;
    if run::is_plan() {
        Ok(())
    } else {
        removal::confirm(&stacked_etcd::quorum(&cluster, settings)?, &cluster.live)
    }
}
