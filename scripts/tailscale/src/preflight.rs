//! What can be found wrong with one node before any is changed.

use garboard_sdk::{apt::Key, prelude::*};

use crate::{
    Settings,
    client::{self, Prefs},
    install, login, network,
    networks::Networks,
    routes::Routing,
    survey::Survey,
};

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    // These now include the node's overrides.
    settings.check()?;
    let survey = Survey::of(node)?;
    ensure!(survey.says("has systemctl"), "{} has no systemd, which this workflow needs", node.name);
    install::check(node, &survey, settings)?;
    if !survey.is_installed() {
        settings.repository.local_key().iter().try_for_each(Key::check)?;
    }
    network::check(node, &survey, settings)?;
    let (needs_login, is_new) = if survey.is_running() {
        let (needs_login, prefs) = (client::state(node, settings)? == "NeedsLogin", Prefs::of(node)?);
        if !needs_login {
            login::refuse_other_server(node, settings, &prefs)?;
        }
        (needs_login, needs_login && prefs.is_new())
    } else {
        (!survey.says("has state"), !survey.says("has state"))
    };
    if needs_login {
        login::auth_key(node, settings)?.check()?;
    }
    if is_new {
        Networks::of(node, settings)?.refuse_tailnet_range()?;
    }
    Routing::keep(node, &survey, settings)
}
