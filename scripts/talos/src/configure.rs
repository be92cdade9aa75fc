//! The stages `api-servers`, `control-planes` and `workers`: each node gets its config, in the way that it takes one.

use garboard_sdk::prelude::*;

use crate::{
    Settings, configs, diff, drain, health, skew,
    talosctl::{self, Found},
    versions,
};

pub const API_STAGE: &str = "api-servers";
pub const CONTROL_PLANES_STAGE: &str = "control-planes";

/// The stage `api-servers`.
pub fn api_server_first(node: &Node, settings: &Settings) -> Result<()> {
    let (_, config) = read(node, settings)?;
    if !matches!(talosctl::find(settings, node)?, Found::Configured { .. }) {
        return Ok(());
    }
    match skew::held_back(settings, node, &config)? {
        Some(held) => converge_held(node, settings, &held),
        None => Ok(()),
    }
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let (file, config) = read(node, settings)?;
    if wait_until(node, settings, "to come up", |_| true)? == Found::Maintenance {
        versions::check_node(settings, node, &config, false)?;
        return install(node, settings, &["apply-config", "--file", file.path()]);
    }
    // A plan has withheld the API servers' upgrade. A run may have left some out.
    if let Some(wanted) = versions::in_config(&config, versions::API_SERVER)
        && node.is_control_plane()
        && !run::is_plan()
        && !versions::api_servers_have(settings, wanted)?
        && let Some(held) = skew::held_back(settings, node, &config)?
    {
        converge_held(node, settings, &held)?;
        let why = format!("{} keeps its older kubelet until every API server is at {wanted}", node.name);
        ensure!(run::chosen().is_some(), Code::Waiting, "{why}; apply again");
        report::note(why);
        return Ok(());
    }
    converge(node, settings, &file, &config)
}

fn read(node: &Node, settings: &Settings) -> Result<(File, String)> {
    configs::require_current(settings)?;
    let file = settings.file(&configs::of(settings, node));
    // Talos's errors quote the config, and the host hides only the secrets that it has seen.
    file.read_secret()?;
    let config = file.read_existing_text()?;
    Ok((file, config))
}

/// It goes by a file of its own, since a plan would show a scratch file's content.
fn converge_held(node: &Node, settings: &Settings, held: &str) -> Result<()> {
    let file = settings.file(&format!("{}.held", configs::of(settings, node))).mode(0o600);
    let is_withheld = file.write(held)? && run::is_plan();
    ensure!(!is_withheld, Code::Withheld, "the API server of {} goes to its new minor first", node.name);
    converge(node, settings, &file, held)
}

/// For a node that has a config.
fn converge(node: &Node, settings: &Settings, file: &File, config: &str) -> Result<()> {
    let apply = ["apply-config", "--file", file.path()];
    if let Some(change) = dry_run(node, settings, &apply)? {
        versions::check_node(settings, node, config, true)?;
        report::note(format!("the config of {} changes:\n{}", node.name, change.diff));
        if !is_ours(node)? {
            care::destroy(format!(
                "replace the config of {}, which Garboard has not managed so far",
                node.name
            ))?;
        }
        health::before_change(settings, node, &[])?;
        if change.reboots {
            drain::run(settings, node)?;
        }
        if !reconfigure(node, settings, &apply, change.reboots)? {
            return Ok(());
        }
    }
    note_as_ours(node)?;
    health::after_change(settings, node, versions::in_config(config, versions::API_SERVER))
}

fn install(node: &Node, settings: &Settings, apply: &[&str]) -> Result<()> {
    report::step("in maintenance mode; installing");
    note_as_ours(node)?;
    health::forget_change(node)?;
    let install = process::change(["talosctl"]).args(apply).args(["--insecure", "--nodes", &node.address]);
    if install.timeout(settings.timeout).run()?.is_withheld() {
        return Ok(());
    }
    wait_until(node, settings, "to boot with its config", |found| *found != Found::Maintenance).map(drop)
}

struct Change {
    diff: String,
    reboots: bool,
}

fn dry_run(node: &Node, settings: &Settings, apply: &[&str]) -> Result<Option<Change>> {
    let trial = |mode| talosctl::observe(settings, node, apply).args(["--dry-run", "--mode", mode]).output();
    // Only a change that needs no reboot passes in the mode `try`, and its status says so even if a long
    // diff pushes out the summary's start. A dry run in any other mode cancels a pending rollback.
    let tried = trial("try")?;
    let stays_up = tried.succeeded()?;
    let summary = if stays_up { tried } else { trial("auto")? }.check()?.stderr_text()?;
    let reboots = !stays_up && !summary.contains("Applied configuration without a reboot");
    let differs = summary.lines().all(|line| line != "No changes.");
    Ok(differs.then(|| Change { diff: diff::masked(&summary), reboots }))
}

/// Returns `false` if a plan withheld it.
fn reconfigure(node: &Node, settings: &Settings, apply: &[&str], reboots: bool) -> Result<bool> {
    let boot = || talosctl::observe(settings, node, &["read", "/proc/sys/kernel/random/boot_id"]).text();
    let before = reboots.then(boot).transpose()?;
    // talosctl 1.14 has no mode `reboot`, even for an older node.
    let mode = if reboots { "auto" } else { "no-reboot" };
    if talosctl::change(settings, node, apply).args(["--mode", mode]).run()?.is_withheld() {
        return Ok(false);
    }
    if let Some(before) = before {
        let is_back = |found: &Found| *found != Found::Maintenance && boot().is_ok_and(|id| id != before);
        wait_until(node, settings, "to come back from its reboot", is_back)?;
    }
    Ok(true)
}

/// Whether the node has ever had a config that this environment generated.
fn is_ours(node: &Node) -> Result<bool> {
    Ok(state::durable().get(&format!("configured/{}", node.name))?.is_some())
}

fn note_as_ours(node: &Node) -> Result<()> {
    if run::is_plan() || is_ours(node)? {
        return Ok(());
    }
    state::durable().set_json(&format!("configured/{}", node.name), &true)
}

/// Waits until it is in maintenance mode or configured, and `suits` agrees.
fn wait_until(node: &Node, settings: &Settings, what: &str, suits: impl Fn(&Found) -> bool) -> Result<Found> {
    talosctl::patiently(settings, format!("{} {what}", node.name)).until(|| {
        Ok(match talosctl::find(settings, node)? {
            Found::NotUp(why) => Look::NotYet(why),
            Found::Locked => return Err(talosctl::locked_out(settings, node)),
            found if suits(&found) => Look::Done(found),
            Found::Maintenance => Look::NotYet("it is in maintenance mode".into()),
            Found::Configured { .. } => Look::NotYet("it has not rebooted".into()),
        })
    })
}
