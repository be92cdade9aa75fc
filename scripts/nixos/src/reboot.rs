//! The stage `rebooted`, and the systems that a running node can't be switched to.
//!
//! Such a system is only made the one to boot. kubeadm's action `reboot` then does the rest, since it
//! drains each node and guards etcd's quorum.

use garboard_sdk::prelude::*;

use crate::{Settings, skew, survey::Survey, system::System};

const PENDING: &str = "reboot/";

/// Why the node must boot into this system, if it must. It refuses a kubelet that the cluster can't have.
pub fn reason(node: &Node, survey: &Survey, wanted: &System, settings: &Settings) -> Result<Option<String>> {
    if survey.running == wanted.path {
        return Ok(None);
    }
    if let Some((from, to)) = skew::check(node, wanted, settings)? {
        return Ok(Some(format!("its kubelet goes from 1.{from} to 1.{to}, which needs a drain")));
    }
    let change = |(name, old): (&String, &Json)| {
        let new = wanted.inhibitors.get(name).filter(|new| *new != old)?;
        Some(format!("NixOS allows no switch of {name} from {old} to {new}"))
    };
    Ok(survey.inhibitors.as_object().into_iter().flatten().find_map(change))
}

pub fn note_pending(node: &Node, reason: &str) -> Result<()> {
    state::this_run().set(&format!("{PENDING}{}", node.name), reason)
}

pub fn require_done(_: &Settings) -> Result<()> {
    let (mut names, mut lines) = (Vec::new(), Vec::new());
    for key in state::this_run().keys(PENDING)? {
        let name = key.strip_prefix(PENDING).unwrap_or(&key).to_owned();
        lines.push(format!("{name} must boot into its new system: {}", state::this_run().need_text(&key)?));
        names.push(name);
    }
    ensure!(
        names.is_empty(),
        if run::is_plan() { Code::Withheld } else { Code::Waiting },
        "{}\n`garboard run reboot --nodes {}` drains and reboots the members of a kubeadm cluster in turn; reboot any \
         other node yourself. Then apply again",
        lines.join("\n"),
        names.join(",")
    );
    Ok(())
}
