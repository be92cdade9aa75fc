//! etcd's members with their health, and whether one of them can be done without.

use garboard_sdk::prelude::*;

use super::{
    connect::Cluster,
    etcd::{Etcd, Member},
    health,
};
use crate::Settings;

pub struct Quorum {
    /// Each with what is wrong with it, if anything. None for an external etcd.
    pub members: Vec<(Member, Option<String>)>,
}

impl Quorum {
    pub fn of(cluster: &Cluster, settings: &Settings) -> Result<Self> {
        match cluster.has_external_etcd() {
            true => Ok(Self { members: Vec::new() }),
            false => Self::seen_from(cluster.live.node()?, settings),
        }
    }

    pub fn seen_from(control_plane: Node, settings: &Settings) -> Result<Self> {
        let etcd = Etcd::on(control_plane)?;
        let members = etcd.members()?;
        let troubles = etcd.troubles(&members, settings.bootstrap.kubeadm.timeouts.probe)?;
        let with = |(member, trouble): (Member, Option<String>)| {
            let trouble = member.is_learner.then(|| "has not finished joining".into()).or(trouble);
            (member, trouble)
        };
        Ok(Self { members: members.into_iter().zip(troubles).map(with).collect() })
    }

    /// One line for each member that isn't a healthy voter.
    pub fn troubles(&self) -> Vec<String> {
        let line = |(member, trouble): &(Member, Option<String>)| {
            Some(format!("etcd's member {} {}", member.title(), trouble.as_ref()?))
        };
        self.members.iter().filter_map(line).collect()
    }

    /// Refuses to go on if the voters that `stays` picks would lack a majority of `total`.
    fn require_majority(&self, total: usize, stays: impl Fn(&Member) -> bool, without: &str) -> Result<()> {
        let healthy =
            self.members.iter().filter(|(member, trouble)| trouble.is_none() && stays(member)).count();
        ensure!(
            healthy > total / 2,
            "{without}, etcd would lose its quorum: {healthy} of {total} voters would be healthy. {}",
            self.troubles().join("; ")
        );
        Ok(())
    }

    fn voters(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().map(|(member, _)| member).filter(|member| !member.is_learner)
    }

    pub fn refuse_removal(&self, leaves: impl Fn(&Member) -> bool, names: &str) -> Result<()> {
        if !self.members.iter().any(|(member, _)| leaves(member)) {
            return Ok(());
        }
        let total = self.voters().filter(|member| !leaves(member)).count();
        self.require_majority(total, |member| !leaves(member), &format!("without {names}"))
    }

    /// With fewer than three voters no restart can keep the quorum, so there the others need only be healthy.
    pub fn refuse_outage(&self, node: &Node) -> Result<()> {
        let is_other = |member: &Member| !member.is(node, &node.cluster_address);
        let (total, others) =
            (self.voters().count(), self.voters().filter(|member| is_other(member)).count());
        match others {
            0 => Ok(()),
            1 => self.require_majority(1, is_other, &format!("with {} down", node.name)),
            _ => self.require_majority(total, is_other, &format!("with {} down", node.name)),
        }
    }
}

/// Waits until the node's member, if it has one, is a healthy voter.
pub fn wait_for_member(node: &Node, cluster: &Cluster, settings: &Settings) -> Result<()> {
    health::patiently(format!("etcd on {}", node.name), settings).until(|| {
        let members = Quorum::of(cluster, settings)?.members;
        let own = members.into_iter().find(|(member, _)| member.is(node, &node.cluster_address));
        Ok(own
            .and_then(|(_, trouble)| trouble)
            .map_or(Look::Done(()), |trouble| Look::NotYet(format!("it {trouble}"))))
    })
}
