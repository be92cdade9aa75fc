//! containerd's package, from the distribution or from Docker.

use garboard_sdk::{apt::Apt, prelude::*};

use crate::{
    Settings,
    facts::Facts,
    prepare::{
        RuntimeSource,
        apt::{self, package},
        ledger,
        repository::Upstream,
    },
};

const DISTRIBUTIONS: &str = "containerd";
const DOCKERS: &str = "containerd.io";

/// The install's output, if there was one.
pub fn install(node: &Node, settings: &Settings, facts: &Facts) -> Result<Option<Output>> {
    let apt = apt::on(node, settings)?;
    let (name, rivals) = match settings.prepare.containerd.source {
        Some(RuntimeSource::Docker) => (DOCKERS, &[DISTRIBUTIONS, "runc", "docker.io"][..]),
        Some(RuntimeSource::Distribution) => (DISTRIBUTIONS, &[DOCKERS][..]),
        None if !facts.has("containerd") || package(facts, DISTRIBUTIONS).is_broken => {
            (DISTRIBUTIONS, &[][..])
        }
        _ => return Ok(None),
    };
    let mut installed = None;
    if !package(facts, name).is_installed {
        if name == DOCKERS {
            add_repository(&apt, settings, facts)?;
        }
        if !facts.has("containerd") {
            ledger::add(node, "runtime", &["containerd"])?;
        }
        if facts.has("joined") {
            care::disrupt(node)?;
        }
        let rivals: Vec<_> =
            rivals.iter().copied().filter(|rival| package(facts, rival).is_installed).collect();
        let held: Vec<_> =
            rivals.iter().copied().chain([name]).filter(|it| package(facts, it).is_held).collect();
        apt.unhold(&held)?;
        // With `NAME-`, the rivals go in the same step, and so only once the new package is downloaded.
        let arguments: Vec<_> =
            [name.into()].into_iter().chain(rivals.iter().map(|rival| format!("{rival}-"))).collect();
        installed = Some(apt.install(&arguments)?);
    }
    // Docker's repository would otherwise bring new major versions with any upgrade of the system.
    if name == DOCKERS && (installed.is_some() || !package(facts, name).is_held) {
        apt.hold(&[name])?;
    }
    Ok(installed)
}

fn add_repository(apt: &Apt, settings: &Settings, facts: &Facts) -> Result<()> {
    let codename = facts.get("codename");
    ensure!(!codename.is_empty(), "/etc/os-release has no VERSION_CODENAME, which Docker's repository needs");
    let upstream = Upstream {
        name: "docker",
        url: "https://download.docker.com/linux/{os}",
        key: "gpg",
        placeholder: ("{os}", facts.get("os")),
        suite: codename,
        component: Some("stable"),
    };
    settings.prepare.apt.docker.add(apt, &upstream)
}
