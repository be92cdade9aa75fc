//! What can be found wrong before any node is changed.

use garboard_sdk::{apt::Key, prelude::*};

use crate::{Settings, client, install, login, survey::Survey};

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    // These now include the node's overrides.
    settings.check()?;
    let survey = Survey::of(node)?;
    ensure!(survey.says("has systemctl"), "{} has no systemd, which this workflow needs", node.name);
    if !install::missing(&survey, settings).is_empty() {
        survey.release()?;
    }
    if !survey.is_installed() {
        settings.repository.local_key().iter().try_for_each(Key::check)?;
    }
    let needs_login = match survey.says("daemon active") && survey.is_installed() {
        true => client::state(node, settings)? == "NeedsLogin",
        false => !survey.says("has state"),
    };
    if needs_login {
        login::auth_key(node, settings)?.check()?;
    }
    Ok(())
}
