//! The stages `control-planes` and `workers`: each node gets its config, in the way that it takes one.

use garboard_sdk::prelude::*;

use crate::{
    Settings, configs,
    talosctl::{self, Found},
};

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    configs::require_current(settings)?;
    let config = settings.file(&configs::of(settings, node));
    // Talos's diffs and errors quote the config, and the host hides only the secrets that it has seen.
    config.read_secret()?;
    let apply = ["apply-config", "--file", config.path()];

    let found = wait_until(node, settings, "to come up", |_| true)?;
    let Found::Configured { is_ready: was_ready } = found else {
        report::step("in maintenance mode; installing");
        let install =
            process::change(["talosctl"]).args(apply).args(["--insecure", "--nodes", &node.address]);
        if install.timeout(settings.timeout).run()?.is_withheld() {
            return Ok(());
        }
        return wait_until(node, settings, "to boot with its config", |found| *found != Found::Maintenance)
            .map(drop);
    };

    let trial = |mode| talosctl::observe(settings, node, &apply).args(["--dry-run", "--mode", mode]).output();
    // Only a change that needs no reboot passes in the mode `try`, and its status says so even if a long
    // diff pushes out the summary's start. A dry run in any other mode cancels a pending rollback.
    let tried = trial("try")?;
    let stays_up = tried.succeeded()?;
    let summary = if stays_up { tried } else { trial("auto")? }.check()?.stderr_text()?;
    if summary.lines().any(|line| line == "No changes.") {
        return Ok(());
    }
    if stays_up || summary.contains("Applied configuration without a reboot") {
        return talosctl::change(settings, node, &apply).args(["--mode", "no-reboot"]).run().map(drop);
    }
    if node.is_control_plane() {
        // The host's limit doesn't count one that an earlier run left rebooting.
        let is_up = |found: &Found| !was_ready || *found != Found::Configured { is_ready: false };
        for other in inventory::control_planes()?.iter().filter(|other| other.name != node.name) {
            wait_until(other, settings, "to be up before another control plane reboots", is_up)?;
        }
    }
    care::disrupt(node)?;
    let boot = || talosctl::observe(settings, node, &["read", "/proc/sys/kernel/random/boot_id"]).output();
    let before = boot()?.text()?;
    // talosctl 1.14 has no mode `reboot`, even for an older node.
    if talosctl::change(settings, node, &apply).args(["--mode", "auto"]).run()?.is_withheld() {
        return Ok(());
    }
    let is_back = |found: &Found| {
        let Found::Configured { is_ready } = *found else { return false };
        (is_ready || !was_ready) && boot().and_then(|id| id.text()).is_ok_and(|id| id != before)
    };
    wait_until(node, settings, "to come back from its reboot", is_back).map(drop)
}

/// Waits until it is in maintenance mode or configured, and `suits` agrees.
fn wait_until(node: &Node, settings: &Settings, what: &str, suits: impl Fn(&Found) -> bool) -> Result<Found> {
    talosctl::patiently(settings, format!("{} {what}", node.name)).until(|| {
        Ok(match talosctl::find(settings, node)? {
            Found::NotUp(why) => Look::NotYet(why),
            Found::Locked => bail!(
                Code::Invalid,
                "{} is configured with other secrets than those in {}; check its address, or put the right ones back",
                node.address,
                settings.directory
            ),
            found if suits(&found) => Look::Done(found),
            Found::Maintenance => Look::NotYet("it is in maintenance mode".into()),
            Found::Configured { .. } => Look::NotYet("it has not rebooted, or is not ready".into()),
        })
    })
}
