//! `builtin:nixos`: prepares nodes by `nixos-rebuild`, in place of `builtin:kubeadm`'s group `prepare`.

mod flake;
mod garbage;
mod kubelet;
mod reboot;
mod rebuild;
mod settings;
mod skew;
mod survey;
mod system;
mod trust;

use garboard_sdk::prelude::*;

pub use crate::settings::Settings;

/// kubeadm's actions that prepare nodes. In one that was left out, its own stages would run apt.
const ACTIONS: [&str; 5] = ["apply", "prepare", "restore", "rejoin", "reinstall"];

fn stages(settings: &Settings) -> Result<Vec<Stage>> {
    let nodes = inventory::nodes("all")?;
    let names = |control_planes: bool| {
        nodes.iter().filter(move |node| node.is_control_plane() == control_planes).map(|node| &node.name)
    };
    let rebuild = |name| {
        let stage = Stage::each(name, rebuild::run)
            .summary("Switch to the flake's system")
            .retries(settings.retries, settings.retry_delay);
        // It may first wait for its turn to be disrupted.
        stage.timeout(settings.timeout.0 * (1 + u32::from(settings.parallel.get())))
    };
    let parallel = settings.parallel.get().into();
    Ok(vec![
        Stage::once("programs", flake::check_programs)
            .summary("Check that this machine has nix and nixos-rebuild"),
        Stage::each("evaluate", survey::run)
            .concurrency(parallel)
            .summary("Compare each system with the flake's"),
        Stage::each("trust", trust::run).summary("Let the login user copy a system to the node"),
        Stage::each("hold-kubelet", kubelet::hold).summary("Keep a new node's kubelet from starting"),
        Stage::each("collect-garbage", garbage::run).timeout(settings.timeout).summary("Make room, if asked"),
        // Unlike a limit on concurrency, a rolling group stops at the first failure.
        rebuild("rebuild-control-planes").nodes(names(true)).group("control-planes").rolling(1),
        rebuild("rebuild-workers").nodes(names(false)).concurrency(parallel),
        Stage::each("release-kubelet", kubelet::release).summary("Let kubeadm start the kubelet"),
        Stage::once("rebooted", reboot::require_done)
            .summary("Stop if a node has yet to boot into its system"),
    ])
}

pub fn workflow() -> Workflow<Settings> {
    let workflow = Workflow::new("nixos", env!("CARGO_PKG_VERSION"))
        .summary("Brings NixOS nodes to the systems of a flake")
        .wants(Permission::Exec, ["all"])
        .wants(Permission::Sudo, ["all"])
        .wants(Permission::Process, ["nix", "nixos-rebuild", "printenv HOME"])
        .check(settings::check);
    let action = |name| Action::new(name, "Rebuild the nodes that differ from the flake").stages_from(stages);
    ACTIONS.into_iter().map(action).fold(workflow, Workflow::action)
}

garboard_sdk::export!(workflow);
