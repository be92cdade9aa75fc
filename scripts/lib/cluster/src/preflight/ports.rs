//! Whether a firewall stands between a new node and the control planes.
//!
//! Nothing has to listen yet: a refusal comes from the other node, and so shows that the way is open. A rule that
//! rejects in just that manner goes unseen, as does UDP.

use std::net::IpAddr;

use super::survey::Survey;
use crate::{prelude::*, verify::probe::Reply};

const KUBELET: u16 = 10250;
const ETCD: [u16; 2] = [2379, 2380];

struct Peer {
    node: Node,
    address: IpAddr,
    is_new: bool,
}

/// One line for each surveyed node that can't reach a port that it needs.
pub fn blocked(surveys: &[Survey], api_port: u16, has_stacked_etcd: bool) -> Result<Vec<String>> {
    let peer = |node: Node| {
        let survey = surveys.iter().find(|survey| survey.node == node.name)?;
        Some(Peer { node, address: survey.address?, is_new: survey.is_new })
    };
    let peers: Vec<_> = inventory::nodes("all")?.into_iter().filter_map(peer).collect();
    let needed = |from: &Peer, to: &Peer| {
        let (is_from_plane, is_to_plane) = (from.node.is_control_plane(), to.node.is_control_plane());
        let etcd = ETCD.into_iter().filter(move |_| has_stacked_etcd && is_from_plane && is_to_plane);
        is_to_plane.then_some(api_port).into_iter().chain(etcd).chain(is_from_plane.then_some(KUBELET))
    };
    let mut trials = Vec::new();
    for from in &peers {
        let others = peers.iter().filter(|to| to.address != from.address && (from.is_new || to.is_new));
        let targets: Vec<_> = others.flat_map(|to| needed(from, to).map(move |port| (to, port))).collect();
        trials.extend((!targets.is_empty()).then_some((from, targets)));
    }

    let word = |(to, port): &(&Peer, u16)| format!("{}/{port}", to.address);
    let commands = trials.iter().map(|(from, targets)| {
        let command = Facts::command(&from.node, "try the other nodes' ports", sh!("ports.sh"));
        command.args(targets.iter().map(word)).capture()
    });
    let mut problems = Vec::new();
    for ((from, targets), output) in trials.iter().zip(run_all(commands)) {
        let facts = Facts::printed(&output?)?;
        let is_blocked = |target: &&(&Peer, u16)| {
            let said = facts.all(&word(target)).next();
            said.is_some_and(|said| !matches!(Reply::parse(said), Reply::Connected | Reply::Refused))
        };
        let describe = |(to, port): &(&Peer, u16)| {
            format!("{} ({})", to.node.name, address::with_port(&to.address.to_string(), *port))
        };
        let blocked: Vec<_> = targets.iter().filter(is_blocked).map(describe).collect();
        if !blocked.is_empty() {
            problems.push(format!(
                "{}: it can't reach {} by TCP; open that in the firewalls, or check `cluster_address`. If a later \
                 step opens it, set `preflight.ports: false`",
                from.node.name,
                blocked.join(", ")
            ));
        }
    }
    Ok(problems)
}
