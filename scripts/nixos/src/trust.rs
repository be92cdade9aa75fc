//! The stage `trust`: the login user may add unsigned paths to the node's store.

use garboard_sdk::{prelude::*, systemd::systemctl};

use crate::{Settings, flake::NIX, survey::Survey};

const RESTART: &str = "restart-nix-daemon";

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let survey = Survey::of(node)?;
    // A switch writes nix.conf anew. Trusting a user who has nothing to copy would change it on every run.
    let is_needed = settings.trust_user && (!settings.rebuild || survey.due(node, settings)?.is_some());
    if is_needed && !is_trusted(node, &survey)? {
        let command = node.change_sh(include_str!("trust.sh")).arg(&survey.user).sudo().owes(RESTART);
        command.label(format!("add {} to nix.conf's trusted users", survey.user)).run()?;
    }
    node.run_if_owed(RESTART, systemctl(node, ["try-restart", "nix-daemon.service"])).map(drop)
}

/// Nix is asked, since its config may include other files.
fn is_trusted(node: &Node, survey: &Survey) -> Result<bool> {
    let config: Json = node.observe(NIX).args(["show-config", "--json"]).sudo().json()?;
    let entries = config["trusted-users"]["value"].as_array().context("nix lists no trusted-users")?;
    let is_in = |group: &str| survey.groups.iter().any(|own| own == group);
    let covers =
        |entry: &str| entry == "*" || entry == survey.user || entry.strip_prefix('@').is_some_and(is_in);
    Ok(entries.iter().filter_map(Json::as_str).any(covers))
}
