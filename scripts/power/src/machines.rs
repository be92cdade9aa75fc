//! The stages that act on the machines.

use garboard_sdk::{Reach, prelude::*, systemd::systemctl};

use crate::{Settings, nodes, settings::Mode, survey::Survey};

/// In /run, so that a boot takes it away.
const MARK: &str = "/run/garboard-shutdown-v1";

/// Containers outlive the kubelet. With systemd's cgroups they are all in here.
const PODS: &str = "kubepods.slice";

pub fn is_marked(node: &Node) -> Result<bool> {
    node.observe(["test", "-e", MARK]).timeout(mins(1)).succeeds()
}

fn is_to_stop(node: &Node, settings: &Settings) -> Result<bool> {
    Ok(Survey::get(settings)?.to_stop.contains(&node.name))
}

pub fn mark(node: &Node, settings: &Settings) -> Result<()> {
    mark_machine(node, settings)?;
    if Survey::get(settings)?.to_drain.contains(&node.name) {
        nodes::note_drained(node, true)?;
    }
    Ok(())
}

fn mark_machine(node: &Node, settings: &Settings) -> Result<()> {
    if node.reach == Reach::Ssh && is_to_stop(node, settings)? {
        node.file(MARK).sudo().write("")?;
    }
    Ok(())
}

pub fn stop(node: &Node, settings: &Settings) -> Result<()> {
    // For a run that left out `mark`: `startup` starts only what is marked.
    mark_machine(node, settings)?;
    match settings.mode {
        _ if !is_to_stop(node, settings)? => {}
        _ if node.reach != Reach::Ssh => {
            report::warn(format!("{} is drained, but not reached by SSH: stop it yourself", node.name));
        }
        Mode::Stop => {
            // The kubelet goes first, or it would start the containers again.
            for units in [&settings.services[..], &[PODS.into()]] {
                if states(node, units)?.lines().any(|state| !["inactive", "failed"].contains(&state)) {
                    systemctl(node, ["stop", "--"]).args(units).run()?;
                }
            }
        }
        Mode::PowerOff => power_off(node, settings)?,
    }
    Ok(())
}

/// Those of `services` that the node lacks. `stop` would take them for stopped.
pub fn missing_services(node: &Node, settings: &Settings) -> Result<Vec<String>> {
    let mut missing = Vec::new();
    for unit in settings.services.iter().filter(|_| settings.mode == Mode::Stop) {
        let state = node.observe(["systemctl", "show", "--property=LoadState", "--", unit]).sudo().text()?;
        missing.extend((state == "LoadState=not-found").then(|| unit.clone()));
    }
    Ok(missing)
}

/// One line for each unit.
fn states(node: &Node, units: &[String]) -> Result<String> {
    let output = node.observe(["systemctl", "is-active", "--"]).args(units).sudo().output()?;
    let states = output.stdout_text()?;
    if states.is_empty() { output.text() } else { Ok(states) }
}

fn power_off(node: &Node, settings: &Settings) -> Result<()> {
    if systemctl(node, ["poweroff"]).ends_connection().run()?.is_withheld() {
        return Ok(());
    }
    Wait::new(format!("{} to go down", node.name), settings.timeout).every(secs(2)).until(|| match is_marked(
        node,
    ) {
        Ok(true) => Ok(Look::NotYet("it still answers".into())),
        Ok(false) => bail!("{} has booted again; does something switch it on?", node.name),
        Err(error) if error.code == Code::Stopped => Err(error),
        Err(_) => Ok(Look::Done(())),
    })
}

pub fn wake(node: &Node, settings: &Settings) -> Result<()> {
    if node.reach != Reach::Ssh {
        return Ok(());
    }
    let wait =
        Wait::new(format!("{} to answer", node.name), settings.timeout).every(secs(3)).through_errors();
    if !wait.until(|| is_marked(node).map(Look::Done))? {
        return Ok(());
    }
    if states(node, &settings.services)?.lines().any(|state| state != "active") {
        systemctl(node, ["start", "--"]).args(&settings.services).run()?;
    }
    node.file(MARK).sudo().remove().map(drop)
}
