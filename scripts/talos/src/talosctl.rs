//! Asking a Talos node.

use std::collections::BTreeMap;

use garboard_sdk::{json::text, prelude::*};

use crate::{Settings, configs};

#[derive(Debug, PartialEq, Eq)]
pub enum Found {
    /// It has no config, and takes one from anybody.
    Maintenance,
    /// It has a config, and takes our certificate. `unmet` has each of its conditions that fails, and why.
    Configured { unmet: BTreeMap<String, String> },
    /// It has a config, and we have no certificate that it takes.
    Locked,
    /// Nothing is known of it: why.
    NotUp(String),
}

pub fn observe(settings: &Settings, node: &Node, words: &[&str]) -> Command {
    authenticated(process::observe(["talosctl"]).args(words), settings, node).timeout(secs(30))
}

pub fn change(settings: &Settings, node: &Node, words: &[&str]) -> Command {
    authenticated(process::change(["talosctl"]).args(words), settings, node).timeout(settings.timeout)
}

fn authenticated(command: Command, settings: &Settings, node: &Node) -> Command {
    let talosconfig = settings.path(configs::TALOSCONFIG);
    command.args(["--talosconfig", &talosconfig, "--endpoints", &node.address, "--nodes", &node.address])
}

const STATUS: [&str; 4] = ["get", "machinestatus", "--output", "json"];

/// What each node says to a client with no certificate, so never `Configured`.
pub fn find_as_stranger(nodes: &[Node]) -> Result<Vec<Found>> {
    let ask = |node: &Node| {
        let command =
            process::observe(["talosctl"]).args(STATUS).args(["--insecure", "--nodes", &node.address]);
        command.timeout(secs(15)).capture()
    };
    let judge = |answer| {
        Ok(match status(answer)? {
            Ok(spec) if spec["stage"] == "maintenance" => Found::Maintenance,
            Ok(spec) => Found::NotUp(format!("its stage is {}", spec["stage"])),
            Err(why) if why.contains("certificate required") || why.contains("bad certificate") => {
                Found::Locked
            }
            Err(why) => Found::NotUp(why),
        })
    };
    run_all(nodes.iter().map(ask)).into_iter().map(judge).collect()
}

pub fn find(settings: &Settings, node: &Node) -> Result<Found> {
    let stranger = find_as_stranger(std::slice::from_ref(node))?.pop();
    if stranger == Some(Found::Maintenance) {
        return Ok(Found::Maintenance);
    }
    Ok(match status(observe(settings, node, &STATUS).output())? {
        Ok(spec) if spec["stage"] == "booting" || spec["stage"] == "running" => {
            let unmet = json::items(&spec["status"]["unmetConditions"]).iter();
            Found::Configured {
                unmet: unmet.map(|one| (text(&one["name"]).into(), text(&one["reason"]).into())).collect(),
            }
        }
        Ok(spec) => Found::NotUp(format!("its stage is {}", spec["stage"])),
        // Maintenance mode's own certificate is unknown too, so this alone shows nothing.
        Err(why) if stranger == Some(Found::Locked) && why.contains("unknown authority") => Found::Locked,
        Err(why) => Found::NotUp(why),
    })
}

pub fn locked_out(settings: &Settings, node: &Node) -> Error {
    let message = format!(
        "{} is configured with other secrets than those in {}; check its address, or put the right ones back",
        node.address, settings.directory
    );
    Code::Invalid.with(message)
}

/// The machine's status, or why the node gave none.
fn status(answer: Result<Output>) -> Result<Result<Json, String>> {
    match answer {
        Ok(output) if output.succeeded()? => Ok(Ok(output.json::<Json>()?["spec"].clone())),
        Ok(output) => Ok(Err(output.stderr_text()?)),
        Err(error) if error.code == Code::Timeout => Ok(Err(error.message)),
        Err(error) => Err(error),
    }
}

pub fn patiently(settings: &Settings, what: impl Into<String>) -> Wait {
    Wait::new(what, settings.timeout).every(secs(2))
}
