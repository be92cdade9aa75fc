//! The package, from a signed apt repository, and its daemon.

use garboard_operations::system::service::{self, Service};
use garboard_sdk::{apt, operations::Call, prelude::*};

use crate::{Settings, repository, survey::Survey};

fn missing(survey: &Survey, settings: &Settings) -> Vec<&'static str> {
    let wanted = [
        ("tailscale", !survey.is_installed()),
        ("iptables", settings.has_rules() && !survey.says("has iptables")),
    ];
    wanted.into_iter().filter_map(|(name, is_missing)| is_missing.then_some(name)).collect()
}

pub fn check(node: &Node, survey: &Survey, settings: &Settings) -> Result<()> {
    ensure!(
        survey.says("daemon enabled") || !survey.has_read_only_units(),
        "tailscaled can't be enabled on {}, whose /etc/systemd/system is read-only. Enable it in the system's own \
         configuration: on NixOS, `services.tailscale.enable = true`",
        node.name
    );
    if !missing(survey, settings).is_empty() {
        survey.release()?;
    }
    Ok(())
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let (survey, apt) = (Survey::of(node)?, apt::on(node));
    if !survey.is_installed() {
        repository::add(node, &apt, settings, &survey)?;
    }
    repository::move_to_list(node)?;
    let packages = missing(&survey, settings);
    if !packages.is_empty() {
        apt.install(&packages)?;
    }
    if !survey.says("daemon enabled") || !survey.says("daemon active") {
        service::converge(&Call::on(node).sudo(), &Service::running("tailscaled"))?;
    }
    Ok(())
}
