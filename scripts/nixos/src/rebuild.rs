//! The stages `rebuild-control-planes` and `rebuild-workers`.

use garboard_cluster::sh;
use garboard_sdk::{prelude::*, systemd};

use crate::{
    Settings, flake, kubelet, reboot,
    survey::{Survey, UNFINISHED},
    system::System,
};

/// The kubelet ran before the switch, so it must run after it.
const KUBELET_RAN: &str = "kubelet-ran";
/// Likewise for a control plane's API server.
const API_WAS_READY: &str = "api-was-ready";

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let survey = Survey::of(node)?;
    let Some(wanted) = survey.due(node, settings)? else {
        report_unbooted(&survey);
        return Ok(());
    };
    report::note(format!("from {} to {}", survey.running, wanted.path));
    let Some(reason) = reboot::reason(node, &survey, &wanted, settings)? else {
        return switch(node, &survey, &wanted, settings);
    };
    // Each run does this again, since the profile moves before the boot loader is written.
    rebuild("boot", node, &survey, &wanted, settings)?;
    reboot::note_pending(node, &reason)
}

fn switch(node: &Node, survey: &Survey, wanted: &System, settings: &Settings) -> Result<()> {
    let has_joined = kubelet::has_joined(node)?;
    if has_joined {
        care::disrupt(node)?;
    }
    if !node.is_owed(UNFINISHED)? {
        if has_joined && kubelet::is_steady(node)? {
            node.owe(KUBELET_RAN)?;
        }
        if has_joined && node.is_control_plane() && ask_api(node)?.succeeded()? {
            node.owe(API_WAS_READY)?;
        }
        node.owe(UNFINISHED)?;
    }
    let Some(after) = rebuild("switch", node, survey, wanted, settings)? else { return Ok(()) };
    report_unbooted(&after);
    for (follow_up, wait) in
        [(KUBELET_RAN, wait_for_kubelet as fn(&Node) -> _), (API_WAS_READY, wait_for_api)]
    {
        // It may have been reset since, and then its kubelet is held.
        node.if_owed(follow_up, || if kubelet::is_held(node)? { Ok(()) } else { wait(node) })?;
    }
    node.settle(UNFINISHED)
}

/// Returns the node as it is afterwards, unless this is a plan or the system has yet to be booted.
fn rebuild(
    verb: &str,
    node: &Node,
    survey: &Survey,
    wanted: &System,
    settings: &Settings,
) -> Result<Option<Survey>> {
    let flake = format!("{}#{}", flake::reference(settings)?, flake::attribute(node, settings)?);
    // Without `--fast` it first builds the system's own nixos-rebuild here, for the node's architecture.
    let on_node = ["--build-host", &node.address, "--fast"];
    let command = process::change(["nixos-rebuild", verb, "--flake", &flake, flake::KEEP_LOCK])
        .args(["--target-host", &node.address])
        .args(settings.build_on_node.then_some(on_node).into_iter().flatten())
        // Newer versions have other names for this and `--fast`, and still take these.
        .args((!survey.is_root()).then_some("--use-remote-sudo"))
        .args(settings.arguments.iter().chain(&settings.rebuild_arguments));
    let output = match command.with_ssh_options(node, "NIX_SSHOPTS").timeout(settings.timeout).run() {
        Err(error) if has_other_init(&error) => {
            return reboot::note_pending(node, "NixOS allows no switch to its new init").map(|()| None);
        }
        output => output?,
    };
    if output.is_withheld() {
        return Ok(None);
    }
    let after = Survey::of(node)?;
    // A specialisation or another profile moves only one of the two. Another try would not help.
    ensure!(
        after.running == wanted.path || after.booting == wanted.path,
        Code::Invalid,
        "nixos-rebuild gave {} the system {}, not {}, which was checked. If the flake has changed during the run, \
         apply again; flags that change what is built belong in `arguments`",
        node.name,
        after.booting,
        wanted.path
    );
    Ok(Some(after))
}

/// The switch has then written the boot loader and activated nothing. Its status is 100, but so is that of a
/// failed Nix build, and the older nixos-rebuild doesn't pass it on.
fn has_other_init(error: &Error) -> bool {
    let printed = error.details.as_ref().map(|details| json::text(&details["output"]));
    printed.is_some_and(|text| text.contains("take effect until you reboot the system"))
}

fn report_unbooted(survey: &Survey) {
    if !survey.unbooted.is_empty() {
        let parts = survey.unbooted.join(", ");
        report::warn(format!("it uses its new {parts} only after a reboot, as by `garboard run reboot`"));
    }
}

fn wait_for_kubelet(node: &Node) -> Result<()> {
    let runs = wait("the kubelet to run again", mins(5), || kubelet::is_steady(node));
    systemd::explained(node, "kubelet.service", runs)
}

fn ask_api(node: &Node) -> Result<Output> {
    node.observe_sh(sh!("api_ready.sh")).sudo().label("ask the node's API server").output()
}

fn wait_for_api(node: &Node) -> Result<()> {
    let is_ready = Wait::new(format!("the API server of {} to be ready again", node.name), mins(5));
    let is_ready = is_ready.every(secs(3)).until(|| {
        let answer = ask_api(node)?;
        Ok(Look::when(answer.succeeded()?, answer.stderr_text()?))
    });
    systemd::explained(node, "kubelet.service", is_ready)
}
