//! The stage `packages`: the distribution's packages that are missing.

use garboard_operations::system::service::{self, Service};
use garboard_sdk::operations::Call;

use super::Machine;
use crate::{
    distribution::{Distribution, settings::PackageSettings},
    prelude::*,
};

pub fn run(machine: &Machine, settings: &PackageSettings) -> Result<()> {
    let (node, Distribution { program, iscsi_package, .. }) = (machine.node, machine.distribution);
    let wanted: Vec<_> = settings.wanted().map(str::to_lowercase).collect();
    let look = || Facts::of(machine.look("look at the packages", include_str!("packages.sh")).args(&wanted));
    let missing = |facts: &Facts| -> Vec<&str> {
        let is_missing = |name: &&str| !machine.packages.package(facts, name).is_installed;
        wanted.iter().map(String::as_str).filter(is_missing).collect()
    };

    machine.packages.confirm_repositories()?;
    let mut facts = look()?;
    let names = missing(&facts);
    if !names.is_empty() && !machine.packages.install(&names, &[])?.is_withheld() {
        facts = look()?;
        let still = missing(&facts).join(", ");
        ensure!(
            still.is_empty(),
            "{program} installed something else for {still}; name the real package, not a virtual one"
        );
    }
    let iscsid_runs = facts.is_enabled("iscsid") && facts.is_active("iscsid");
    if wanted.iter().any(|name| name == iscsi_package) && !iscsid_runs {
        service::converge(&Call::on(node).sudo(), &Service::running("iscsid"))?;
    }
    Ok(())
}
