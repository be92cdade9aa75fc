//! The stage `packages`: the distribution's packages that are missing.

use garboard_sdk::{
    prelude::*,
    systemd::{explained, systemctl},
};

use super::{
    apt::{self, package},
    script, units,
};
use crate::{Settings, facts::Facts};

pub fn packages(node: &Node, settings: &Settings) -> Result<()> {
    let own = &settings.prepare.apt;
    let wanted: Vec<_> =
        own.base_packages.iter().chain(&own.extra_packages).map(|name| name.to_lowercase()).collect();
    let look =
        || Facts::of(Facts::command(node, "look at the packages", script!("packages.sh")).args(&wanted));
    let missing = |facts: &Facts| -> Vec<&str> {
        wanted.iter().map(String::as_str).filter(|name| !package(facts, name).is_installed).collect()
    };

    let mut facts = look()?;
    let names = missing(&facts);
    if !names.is_empty() && !apt::on(node, settings)?.install(&names)?.is_withheld() {
        facts = look()?;
        let still = missing(&facts).join(", ");
        ensure!(
            still.is_empty(),
            "apt installed something else for {still}; name the real package, not a virtual one"
        );
    }
    let iscsid_runs = units::is_enabled(&facts, "iscsid") && units::is_active(&facts, "iscsid");
    if wanted.iter().any(|name| name == "open-iscsi") && !iscsid_runs {
        explained(node, "iscsid", systemctl(node, ["enable", "--now", "iscsid"]).run())?;
    }
    Ok(())
}
