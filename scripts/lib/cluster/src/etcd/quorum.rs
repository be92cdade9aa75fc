//! etcd's members with their health, and whether one of them can be done without.

use super::{ClientFiles, Etcd, Member};
use crate::prelude::*;

#[derive(Default)]
pub struct Quorum {
    /// Each with what is wrong with it, if anything. None for an external etcd.
    pub members: Vec<(Member, Option<String>)>,
}

impl Quorum {
    pub fn of(etcd: &Etcd, timeout: TimeSpan) -> Result<Self> {
        let members = etcd.members()?;
        let troubles = etcd.troubles(&members, timeout)?;
        let with = |(member, trouble): (Member, Option<String>)| {
            let trouble = member.is_learner.then(|| "has not finished joining".into()).or(trouble);
            (member, trouble)
        };
        Ok(Self { members: members.into_iter().zip(troubles).map(with).collect() })
    }

    /// An external etcd, by the health of its endpoints alone, since its gateway may be off. `None` unless one of
    /// them is on this node.
    pub fn around(
        node: &Node,
        endpoints: &[&str],
        files: &ClientFiles,
        timeout: TimeSpan,
    ) -> Result<Option<Self>> {
        let member = |url: &&str| {
            let host = address::host_of(url.trim_start_matches("https://").trim_end_matches('/'));
            let is_here = host.eq_ignore_ascii_case(&node.name) || host == node.address;
            let peer = address::url(if is_here { &node.cluster_address } else { host }, 2380);
            let (name, client_urls) = (url.to_string(), vec![url.trim_end_matches('/').into()]);
            Member { id: String::new(), name, peer_urls: vec![peer], client_urls, is_learner: false }
        };
        let members: Vec<_> = endpoints.iter().map(member).collect();
        if !members.iter().any(|member| member.is_of(node)) {
            return Ok(None);
        }
        let troubles = Etcd::on(node.clone(), files)?.troubles(&members, timeout)?;
        Ok(Some(Self { members: members.into_iter().zip(troubles).collect() }))
    }

    pub fn member_of(&self, node: &Node) -> Option<&(Member, Option<String>)> {
        self.members.iter().find(|(member, _)| member.is_of(node))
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
        let is_other = |member: &Member| !member.is_of(node);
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
pub fn wait_for_member(node: &Node, timeout: TimeSpan, look: impl Fn() -> Result<Quorum>) -> Result<()> {
    patiently(format!("etcd on {}", node.name), timeout).until(|| {
        let trouble = look()?.member_of(node).and_then(|(_, trouble)| trouble.clone());
        Ok(trouble.map_or(Look::Done(()), |trouble| Look::NotYet(format!("it {trouble}"))))
    })
}
