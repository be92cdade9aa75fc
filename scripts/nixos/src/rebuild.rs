//! The stages `rebuild-control-planes` and `rebuild-workers`.

use garboard_sdk::{prelude::*, systemd};

use crate::{
    Settings, flake, kubelet,
    survey::{Survey, UNFINISHED},
};

/// The kubelet ran before the switch, so it must run after it.
const KUBELET_RAN: &str = "kubelet-ran";

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let survey = Survey::of(node)?;
    let Some(wanted) = survey.due(node, settings)? else { return Ok(()) };
    let has_joined = kubelet::has_joined(node)?;
    if has_joined {
        care::disrupt(node)?;
    }
    if !node.is_owed(UNFINISHED)? {
        if has_joined && kubelet::is_steady(node)? {
            node.owe(KUBELET_RAN)?;
        }
        node.owe(UNFINISHED)?;
    }
    report::note(format!("from {} to {wanted}", survey.running));
    if switch(node, &survey, settings)?.run()?.is_withheld() {
        return Ok(());
    }
    let running = Survey::of(node)?.running;
    if running != wanted {
        report::warn(format!("it now runs {running}; has the flake changed since it was evaluated?"));
    }
    // It may have been reset since, and then its kubelet is held.
    node.if_owed(KUBELET_RAN, || if kubelet::is_held(node)? { Ok(()) } else { wait_for_kubelet(node) })?;
    node.settle(UNFINISHED)
}

fn switch(node: &Node, survey: &Survey, settings: &Settings) -> Result<Command> {
    let flake = format!("{}#{}", flake::reference(settings)?, flake::attribute(node, settings)?);
    let command = process::change(["nixos-rebuild", "switch", "--flake", &flake, flake::KEEP_LOCK])
        .args(["--target-host", &node.address])
        .args(settings.build_on_node.then_some(["--build-host", &node.address]).into_iter().flatten())
        // Newer versions have other names for it, and still take this one.
        .args((!survey.is_root()).then_some("--use-remote-sudo"))
        .args(settings.arguments.iter().chain(&settings.rebuild_arguments));
    Ok(command.with_ssh_options(node, "NIX_SSHOPTS").timeout(settings.timeout))
}

fn wait_for_kubelet(node: &Node) -> Result<()> {
    let runs = wait("the kubelet to run again", mins(5), || kubelet::is_steady(node));
    systemd::explained(node, "kubelet.service", runs)
}
