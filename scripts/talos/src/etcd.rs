//! The stage `etcd`. A second bootstrap would start a second cluster, so any doubt stops it.

use garboard_sdk::prelude::*;

use crate::{Settings, configs, machines, talosctl};

pub fn run(settings: &Settings) -> Result<()> {
    configs::require_current(settings)?;
    let nodes = inventory::control_planes()?;
    let is_bootstrapped =
        talosctl::patiently(settings, "every control plane to say whether it has etcd data").until(|| {
            let mut unknown = Vec::new();
            for node in &nodes {
                match has_data(settings, node) {
                    Ok(true) => return Ok(Look::Done(true)),
                    Ok(false) => {}
                    Err(error) if error.may_pass() => unknown.push(format!("{}: {error}", node.name)),
                    Err(error) => return Err(error),
                }
            }
            Ok(if unknown.is_empty() { Look::Done(false) } else { Look::NotYet(unknown.join("; ")) })
        })?;
    if !is_bootstrapped && !bootstrap(settings)? {
        return Ok(());
    }
    for node in &nodes {
        talosctl::patiently(settings, format!("etcd to be healthy on {}", node.name))
            .through_errors()
            .until(|| require_healthy(settings, node).map(Look::Done))?;
    }
    Ok(())
}

pub fn require_healthy(settings: &Settings, node: &Node) -> Result<()> {
    let service = service(settings, node)?;
    ensure!(field(&service, "HEALTH") == Some("OK"), "{service}");
    Ok(())
}

/// Returns `false` if a plan withheld it.
fn bootstrap(settings: &Settings) -> Result<bool> {
    let node = machines::first_control_plane()?;
    talosctl::patiently(settings, format!("{} to take the bootstrap", node.name)).until(|| {
        let output = talosctl::change(settings, &node, &["bootstrap"]).output()?;
        if output.is_withheld() {
            return Ok(Look::Done(false));
        }
        // With these answers Talos has done nothing: it is too early, or an earlier call took effect.
        let said = output.stderr_text()?;
        if said.contains("code = FailedPrecondition") || said.contains("bootstrap is not allowed during") {
            return Ok(Look::NotYet(said));
        }
        if !said.contains("code = AlreadyExists") {
            output.check()?;
        }
        Ok(Look::Done(true))
    })
}

/// `false` only if its data folder is empty and its etcd is waiting to join.
fn has_data(settings: &Settings, node: &Node) -> Result<bool> {
    let listing = ask(settings, node, &["list", "/var/lib/etcd"])?;
    // talosctl 1.14 prints no heading for one node; earlier ones print it first or last.
    let rows = listing.lines().filter(|line| !line.split_whitespace().eq(["NODE", "NAME"]));
    let names: Vec<_> = rows.filter_map(|line| line.split_whitespace().last()).collect();
    if names.iter().any(|name| *name != ".") {
        return Ok(true);
    }
    let service = service(settings, node)?;
    ensure!(!names.is_empty() && field(&service, "STATE") == Some("Preparing"), "{service}");
    Ok(false)
}

fn service(settings: &Settings, node: &Node) -> Result<String> {
    ask(settings, node, &["service", "etcd"])
}

fn ask(settings: &Settings, node: &Node, words: &[&str]) -> Result<String> {
    let output = talosctl::observe(settings, node, words).output()?;
    ensure!(output.succeeded()?, "{}", output.stderr_text()?);
    output.stdout_text()
}

fn field<'a>(service: &'a str, name: &str) -> Option<&'a str> {
    service.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()))
}
