//! `builtin:tailscale`: joins nodes to a tailnet, and lets pods and peers reach each other through it.

mod client;
mod install;
mod login;
mod network;
mod networks;
mod preflight;
mod repository;
mod routes;
mod settings;
mod survey;

use garboard_sdk::prelude::*;

pub use crate::settings::Settings;

pub fn workflow() -> Workflow<Settings> {
    Workflow::new("tailscale", env!("CARGO_PKG_VERSION"))
        .summary("Joins nodes to a tailnet")
        .wants(Permission::Exec, ["all"])
        .wants(Permission::Sudo, ["all"])
        .wants_setting(Permission::Read, "/repository/key_file")
        .check(Settings::check)
        .action(
            Action::new("apply", "Join the tailnet, and converge routes and firewall rules").stages([
                Stage::each("preflight", preflight::run)
                    .summary("Check each node's settings, system and key"),
                Stage::once("check-routes", routes::check)
                    .summary("Refuse a route that would cut a node off"),
                Stage::each("install", install::run).summary("Install and start tailscaled"),
                Stage::each("login", login::run).summary("Log in, or converge a logged-in node's settings"),
                Stage::each("network", network::run)
                    .summary("Converge forwarding, routes and firewall rules"),
                Stage::each("routes-approved", routes::wait_for_approval)
                    .summary("Check that the tailnet uses the routes"),
            ]),
        )
}

garboard_sdk::export!(workflow);
