//! The stages `hold-kubelet` and `release-kubelet`. A kubelet with no cluster fails again and again, and
//! a unit that fails makes a switch fail.

use garboard_cluster::sh;
use garboard_sdk::{prelude::*, systemd::systemctl};

use crate::{Settings, survey};

/// `systemctl mask` can't write NixOS's /etc, and its `--runtime` folder ranks below the units there.
const MASK: &str = "/run/systemd/system.control/kubelet.service";
const RELOAD: &str = "reload-units";
const STOP: &str = "stop-kubelet";

/// Any of these shows that kubeadm has begun to make the node a member.
const MEMBERSHIP: [&str; 3] =
    ["/etc/kubernetes/kubelet.conf", "/etc/kubernetes/bootstrap-kubelet.conf", "/etc/kubernetes/admin.conf"];
const CONFIG: [&str; 2] = ["/var/lib/kubelet/config.yaml", "/var/lib/kubelet/kubeadm-flags.env"];

fn has_any<const N: usize>(node: &Node, paths: [&str; N]) -> Result<bool> {
    let command = node.observe_sh(sh!("existing.sh")).args(paths);
    Ok(!command.sudo().label("look for the kubelet's files").text()?.is_empty())
}

/// A kubelet that works makes it a member too, of a cluster that kubeadm may not have made.
pub fn has_joined(node: &Node) -> Result<bool> {
    Ok(has_any(node, MEMBERSHIP)? || is_steady(node)?)
}

/// One that fails again and again is active for a moment each time.
pub fn is_steady(node: &Node) -> Result<bool> {
    node.observe_sh(include_str!("steady.sh")).label("watch the kubelet").succeeds()
}

pub fn is_held(node: &Node) -> Result<bool> {
    Ok(node.file(MASK).sudo().stat()?.is_some())
}

pub fn hold(node: &Node, settings: &Settings) -> Result<()> {
    if !(has_any(node, CONFIG)? || survey::is_due(node, settings)?) || has_joined(node)? {
        return Ok(());
    }
    node.file(MASK).sudo().owes(RELOAD).owes(STOP).link("/dev/null")?;
    reload(node)?;
    node.run_if_owed(STOP, systemctl(node, ["stop", "kubelet.service"]))?;
    CONFIG.into_iter().try_for_each(|path| node.file(path).sudo().remove().map(drop))
}

pub fn release(node: &Node, _: &Settings) -> Result<()> {
    node.file(MASK).sudo().owes(RELOAD).remove()?;
    reload(node)
}

fn reload(node: &Node) -> Result<()> {
    node.run_if_owed(RELOAD, systemctl(node, ["daemon-reload"])).map(drop)
}
