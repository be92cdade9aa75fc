//! The stage `uninstall`: what the group `prepare` added to a node goes again.

use garboard_sdk::systemd::systemctl;

use super::{Machine, dns, hosts_file, swap};
use crate::{distribution::ledger, prelude::*};

const RELOAD: &str = "reload-units";

/// They go with a containerd that we installed.
const RUNTIME_FOLDERS: [&str; 3] = ["/var/lib/containerd", "/etc/containerd", "/opt/containerd"];

/// What a workflow has put on a machine beside this library's own.
#[derive(Clone, Copy)]
pub struct Installed<'a> {
    /// The unit that runs the kubelet.
    pub unit: &'a str,
    /// Each is a package, or a file from a bundle.
    pub programs: &'a [&'a str],
    /// Those were on the machine already, and stay.
    pub is_theirs: bool,
    /// They go if nothing is left in them. Each stands before the one that holds it.
    pub folders: &'a [&'a str],
}

pub fn run(machine: &Machine, installed: &Installed) -> Result<()> {
    let node = machine.node;
    let (hosts, fstab) = (node.file("/etc/hosts").sudo(), node.file("/etc/fstab").sudo());
    let command = machine.look("look at what was added", include_str!("uninstall.sh"));
    let command = command.env("UNIT", installed.unit).env("PROGRAMS", installed.programs.join(" "));
    let command = command.args([MARK, ledger::PATH]).args(installed.folders);
    let (facts, [old_hosts, old_fstab, old_drop_in, old_resolv_conf]) =
        Facts::with_files(command, [&hosts, &fstab, &dns::drop_in(node), &dns::resolv_conf(node)])?;
    ensure!(!facts.has("joined") || run::is_plan(), "{} is still in a cluster; `reset` it first", node.name);

    let staying = remove_programs(machine, installed, &facts)?;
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
fn remove_programs(machine: &Machine, installed: &Installed, facts: &Facts) -> Result<Vec<String>> {
    let (node, Installed { unit, programs, is_theirs, .. }) = (machine.node, *installed);
    if !is_theirs && facts.is_enabled(unit) {
        systemctl(node, ["disable", "--now", unit]).run()?;
    }
    // Before their unit, by which they are known to be from a bundle.
    if facts.lists("ours", &format!("/etc/systemd/system/{unit}.service")) {
        for name in programs {
            node.file(format!("/usr/local/bin/{name}")).sudo().remove()?;
        }
    }
    let mut names: Vec<_> =
        facts.all("added package").chain(programs.iter().copied().filter(|_| !is_theirs)).collect();
    let package = |name: &str| machine.packages.package(facts, name);
    names.retain(|name| package(name).is_installed || package(name).is_broken);
    names.sort_unstable();
    names.dedup();
    let kept = machine.packages.purge(&names)?;
    let is_left = |name: &&str| kept.contains(name) || !names.contains(name);
    let held: Vec<_> = facts.all("added held").filter(is_left).filter(|name| package(name).is_held).collect();
    machine.packages.set_held(&held, false)?;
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
