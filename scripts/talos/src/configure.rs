//! The stages `control-planes` and `workers`: each node gets its config, in the way that it takes one.

use garboard_sdk::prelude::*;

use crate::{
    Settings, configs, diff, health,
    talosctl::{self, Found},
    versions,
};

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    configs::require_current(settings)?;
    let file = settings.file(&configs::of(settings, node));
    // Talos's errors quote the config, and the host hides only the secrets that it has seen.
    file.read_secret()?;
    let config = file.read_existing_text()?;
    let apply = ["apply-config", "--file", file.path()];

    if wait_until(node, settings, "to come up", |_| true)? == Found::Maintenance {
        versions::check_node(settings, node, &config, false)?;
        return install(node, settings, &apply);
    }
    if let Some(change) = dry_run(node, settings, &apply)? {
        versions::check_node(settings, node, &config, true)?;
        report::note(format!("the config of {} changes:\n{}", node.name, change.diff));
        if !is_ours(node)? {
            care::destroy(format!(
                "replace the config of {}, which Garboard has not managed so far",
                node.name
            ))?;
        }
        health::before_change(settings, node, &[])?;
        if !reconfigure(node, settings, &apply, change.reboots)? {
            return Ok(());
        }
    }
    note_as_ours(node)?;
    health::after_change(settings, node, versions::in_config(&config, versions::API_SERVER))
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
