//! `reboot`: restarts the machine, and waits until it is back.

use std::time::Duration;

use garboard_sdk::Reach;

use super::look;
use crate::prelude::*;

const PATIENCE: Duration = mins(10);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reboot {
    /// Only if the node's updates ask for it, by /run/reboot-required or `dnf needs-restarting`.
    #[serde(default)]
    pub if_needed: bool,
    /// How long it may take to come back [10m].
    pub timeout: Option<TimeSpan>,
}

pub fn run(call: &Call, reboot: &Reboot) -> Result<Changed> {
    let node = call.node()?;
    ensure!(
        node.reach != Reach::Local,
        Code::Invalid,
        "{} is the machine that Garboard runs on; reboot it yourself",
        node.name
    );
    let command = look::command(call, "look at the boot", include_str!("reboot.sh"))?;
    let facts = look::as_root(command.args(reboot.if_needed.then_some("if-needed")))?;
    let now = facts.get("boot");

    // The boot id from before a reboot that no run has seen to its end. A handler's own note is on the node.
    let (store, key) = (state::durable(), format!("reboot/{}/{}/{}", run::action(), run::stage(), node.name));
    let is_remembered = call.handles.is_none() && !reboot.if_needed;
    if reboot.if_needed && !facts.has("needed") {
        return Ok(false.into());
    }
    care::disrupt(node)?;
    let before = if is_remembered { store.get_or_make(&key, || Ok(now))?.into_text()? } else { now.into() };
    if before == now {
        let command = call.change(["systemctl", "reboot"])?.ends_connection();
        call.handles.iter().fold(command, Command::settles).run()?;
    } else {
        report::note("it was rebooted by a run that was cut off");
    }
    if !run::is_plan() {
        let patience = reboot.timeout.map_or(PATIENCE, Duration::from);
        wait_for_boot(node, &before, patience)?;
        // sshd answers before the other units have started.
        Wait::new(format!("{} to start its units", node.name), patience).through_errors().until(|| {
            let state = call.observe(["systemctl", "is-system-running"])?.output()?.stdout_text()?;
            Ok(Look::when(["running", "degraded"].contains(&state.as_str()), format!("it is {state}")))
        })?;
    }
    if is_remembered {
        store.delete(&key)?;
    }
    Ok(true.into())
}

pub fn boot_id(node: &Node) -> Result<String> {
    node.observe(["cat", "/proc/sys/kernel/random/boot_id"]).timeout(mins(1)).text()
}

/// Waits until the node answers with another boot id, and returns that.
pub fn wait_for_boot(node: &Node, before: &str, patience: impl Into<Duration>) -> Result<String> {
    Wait::new(format!("{} to boot", node.name), patience).every(secs(3)).until(|| match boot_id(node) {
        Ok(now) if now != before => Ok(Look::Done(now)),
        Ok(_) => Ok(Look::NotYet("it has not gone down yet".into())),
        Err(error) if error.code == Code::Stopped => Err(error),
        // A system that is going down or coming up refuses logins too.
        Err(error) => Ok(Look::NotYet(error.message)),
    })
}
