//! The stage `packages`: the distribution's packages that are missing.

use garboard_sdk::prelude::*;

use super::{
    apt::{Apt, package},
    script, units,
};
use crate::{Settings, facts::Facts};

pub fn packages(node: &Node, settings: &Settings) -> Result<()> {
    let apt = &settings.prepare.apt;
    let wanted: Vec<_> =
        apt.base_packages.iter().chain(&apt.extra_packages).map(|name| name.to_lowercase()).collect();
    let look =
        || Facts::of(Facts::command(node, "look at the packages", script!("packages.sh")).args(&wanted));
    let missing = |facts: &Facts| -> Vec<&str> {
        wanted.iter().map(String::as_str).filter(|name| !package(facts, name).is_installed).collect()
    };

    let mut facts = look()?;
    let names = missing(&facts);
    if !names.is_empty() && !(Apt { node, settings }).install(&names, false)?.is_withheld() {
        facts = look()?;
        let still = missing(&facts).join(", ");
        ensure!(
            still.is_empty(),
            "apt installed something else for {still}; name the real package, not a virtual one"
        );
    }
    let iscsid_runs = units::is_enabled(&facts, "iscsid") && units::is_active(&facts, "iscsid");
    if wanted.iter().any(|name| name == "open-iscsi") && !iscsid_runs {
        units::explained(node, "iscsid", units::systemctl(node, ["enable", "--now", "iscsid"]).run())?;
    }
    Ok(())
}
