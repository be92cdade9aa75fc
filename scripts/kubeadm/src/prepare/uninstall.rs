//! The stage `uninstall`: what the group `prepare` added to a node goes again.

use garboard_sdk::{prelude::*, systemd::systemctl};

use super::{
    MARK, PROGRAMS, Packages,
    apt::{self, package},
    dns, hosts_file, ledger, script, swap, units,
};
use crate::{Settings, facts::Facts};

const RELOAD: &str = "reload-units";
const BUNDLED_UNIT: &str = "/etc/systemd/system/kubelet.service";

/// They go with a containerd that we installed.
const RUNTIME_FOLDERS: [&str; 3] = ["/var/lib/containerd", "/etc/containerd", "/opt/containerd"];

/// They go if nothing is left in them. Each stands before the one that holds it.
const FOLDERS: [&str; 19] = [
    "/etc/kubernetes/manifests",
    "/etc/kubernetes/pki",
    "/etc/kubernetes",
    "/etc/cni/net.d",
    "/etc/cni",
    "/opt/cni/bin",
    "/opt/cni",
    "/var/lib/cni",
    "/var/lib/etcd",
    "/var/lib/kubelet",
    "/var/log/containers",
    "/var/log/pods",
    "/etc/systemd/system/kubelet.service.d",
    "/etc/systemd/system/containerd.service.d",
    "/etc/garboard",
    "/usr/libexec/kubernetes/kubelet-plugins/volume/exec",
    "/usr/libexec/kubernetes/kubelet-plugins/volume",
    "/usr/libexec/kubernetes/kubelet-plugins",
    "/usr/libexec/kubernetes",
];

pub fn uninstall(node: &Node, settings: &Settings) -> Result<()> {
    let (hosts, fstab) = (node.file("/etc/hosts").sudo(), node.file("/etc/fstab").sudo());
    let command = Facts::command(node, "look at what was added", script!("uninstall.sh"));
    let command = command.args([MARK, ledger::PATH]).args(FOLDERS);
    let (facts, [old_hosts, old_fstab, old_drop_in, old_resolv_conf]) =
        Facts::with_files(command, [&hosts, &fstab, &dns::drop_in(node), &dns::resolv_conf(node)])?;
    ensure!(!facts.has("joined") || run::is_plan(), "{} is still in a cluster; `reset` it first", node.name);

    let staying = remove_programs(node, settings, &facts)?;
    for path in facts.all("ours").filter(|path| *path != dns::drop_in(node).path()) {
        let file = node.file(path).sudo();
        if path.starts_with("/etc/systemd/system/") { file.owes(RELOAD) } else { file }.remove_all()?;
    }
    for path in facts.all("link") {
        node.file(path).sudo().remove()?;
    }
    node.if_owed(RELOAD, || systemctl(node, ["daemon-reload"]).run())?;
    dns::converge(node, &Default::default(), &facts, old_drop_in, old_resolv_conf)?;

    if let Some(old) = old_hosts {
        hosts.write(hosts_file::with_names(&old, &[]))?;
    }
    if let Some(old) = old_fstab {
        fstab.write(swap::with_swap(&old))?;
    }
    for (entry, verb) in [("added masked", "unmask"), ("added disabled", "enable")] {
        if facts.has(entry) {
            systemctl(node, [verb]).args(facts.all(entry)).run()?;
        }
    }

    ledger::keep_only(node, &staying)?;
    for path in facts.all("folder") {
        let folder = node.file(path).sudo();
        if folder.entries()?.is_some_and(|names| names.is_empty()) {
            unless_mounted(path, folder.remove())?;
        }
    }
    Ok(())
}

/// A folder that is a disk of its own can't be removed, and is no reason to stop half-way.
fn unless_mounted(path: &str, removed: Result<bool>) -> Result<()> {
    match removed {
        Err(error) if error.code == Code::Failed => report::warn(format!("{path} stays: {error}")),
        removed => drop(removed?),
    }
    Ok(())
}

/// Returns the ledger's lines for what had to stay.
fn remove_programs(node: &Node, settings: &Settings, facts: &Facts) -> Result<Vec<String>> {
    let is_theirs = settings.prepare.packages() == Packages::Existing;
    if !is_theirs && units::is_enabled(facts, "kubelet") {
        systemctl(node, ["disable", "--now", "kubelet"]).run()?;
    }
    // Before their unit, by which they are known to be from a bundle.
    if facts.lists("ours", BUNDLED_UNIT) {
        for name in PROGRAMS {
            node.file(format!("/usr/local/bin/{name}")).sudo().remove()?;
        }
    }
    let mut names: Vec<_> =
        facts.all("added package").chain(PROGRAMS.into_iter().filter(|_| !is_theirs)).collect();
    let is_present = |name: &str| package(facts, name).is_installed || package(facts, name).is_broken;
    names.retain(|name| is_present(name));
    names.sort_unstable();
    names.dedup();
    let kept = apt::on(node, settings)?.purge(&names)?;
    let mut staying: Vec<_> = kept.iter().map(|name| format!("package {name}")).collect();
    if facts.has("added runtime") {
        if run::is_plan() || !node.file("/usr/bin/containerd").sudo().exists()? {
            for path in RUNTIME_FOLDERS {
                unless_mounted(path, node.file(path).sudo().remove_all())?;
            }
        } else {
            staying.push("runtime containerd".into());
        }
    }
    Ok(staying)
}
