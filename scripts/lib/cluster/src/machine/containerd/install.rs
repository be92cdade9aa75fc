//! containerd's package, from the distribution or from Docker.

use super::settings::RuntimeSource;
use crate::{
    distribution::{Distribution, ledger},
    machine::Machine,
    prelude::*,
};

/// The install's output, if there was one.
pub fn install(machine: &Machine, source: Option<RuntimeSource>, facts: &Facts) -> Result<Option<Output>> {
    let Machine { node, packages, .. } = machine;
    let Distribution { containerd_package, docker_package, docker_conflicts, .. } = *machine.distribution;
    let package = |name| packages.package(facts, name);
    let (name, rivals) = match source {
        Some(RuntimeSource::Docker) => (docker_package, docker_conflicts),
        Some(RuntimeSource::Distribution) => (containerd_package, &[docker_package][..]),
        None if !facts.has("containerd") || package(containerd_package).is_broken => {
            (containerd_package, &[][..])
        }
        _ => return Ok(None),
    };
    let mut installed = None;
    if !package(name).is_installed {
        if name == docker_package {
            packages.add_docker_repository(facts.get("os"), facts.get("codename"))?;
        }
        if !facts.has("containerd") {
            ledger::add(node, "runtime", &["containerd"])?;
        }
        if facts.has("joined") {
            care::disrupt(node)?;
        }
        let rivals: Vec<_> = rivals.iter().copied().filter(|rival| package(rival).is_installed).collect();
        let held: Vec<_> = rivals.iter().copied().chain([name]).filter(|it| package(it).is_held).collect();
        packages.set_held(&held, false)?;
        installed = Some(packages.install(&[name], &rivals)?);
    }
    // Docker's repository would otherwise bring new major versions with any upgrade of the system.
    if name == docker_package && (installed.is_some() || !package(name).is_held) {
        packages.set_held(&[name], true)?;
    }
    Ok(installed)
}
