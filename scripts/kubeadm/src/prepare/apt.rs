//! What dpkg knows of a package, and apt as the settings have it.

use garboard_sdk::{apt::Apt, prelude::*};

use super::{ledger, proxy_variables};
use crate::{Settings, facts::Facts};

#[derive(Default)]
pub struct Package<'a> {
    pub is_installed: bool,
    /// Its installation was begun and not finished.
    pub is_broken: bool,
    pub is_held: bool,
    pub version: &'a str,
}

pub fn package<'a>(facts: &'a Facts, name: &str) -> Package<'a> {
    let mut fields = facts.get(&format!("package {name}")).split(' ');
    let (Some(status), Some(want)) = (fields.next(), fields.next()) else { return Package::default() };
    Package {
        is_installed: status == "installed",
        is_broken: !matches!(status, "installed" | "not-installed" | "config-files"),
        is_held: want == "hold",
        version: fields.next().unwrap_or_default(),
    }
}

pub fn on(node: &Node, settings: &Settings) -> Result<Apt> {
    let own = &settings.prepare.apt;
    let apt = garboard_sdk::apt::on(node).timeout(own.timeout).lock_timeout(own.lock_timeout);
    let apt = apt.before_adding(|node, names| ledger::add(node, "package", names));
    // apt and curl read these names in lower case.
    Ok(proxy_variables(settings)?
        .into_iter()
        .fold(apt, |apt, (name, value)| apt.env(name.to_lowercase(), value)))
}
