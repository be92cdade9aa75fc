//! The package, from a signed apt repository, and its daemon.

use garboard_sdk::{
    apt::{self, Apt, Key},
    prelude::*,
    systemd::{explained, systemctl},
};

use crate::{Settings, survey::Survey};

const UPSTREAM: &str = "https://pkgs.tailscale.com/stable/{os}";

pub fn missing(survey: &Survey, settings: &Settings) -> Vec<&'static str> {
    let has_rules =
        settings.pod_egress.as_ref().is_some_and(|egress| egress.enabled) || settings.open_ports().is_some();
    let wanted =
        [("tailscale", !survey.is_installed()), ("iptables", has_rules && !survey.says("has iptables"))];
    wanted.into_iter().filter_map(|(name, is_missing)| is_missing.then_some(name)).collect()
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let survey = Survey::of(node)?;
    let packages = missing(&survey, settings);
    if !packages.is_empty() {
        let apt = apt::on(node);
        if !survey.is_installed() {
            add_repository(&apt, settings, &survey)?;
        }
        apt.install(&packages)?;
    }
    if !(survey.says("daemon active") && survey.says("daemon enabled")) {
        explained(node, "tailscaled", systemctl(node, ["enable", "--now", "tailscaled"]).run())?;
    }
    Ok(())
}

fn add_repository(apt: &Apt, settings: &Settings, survey: &Survey) -> Result<()> {
    let (repository, (os, codename)) = (&settings.repository, survey.release()?);
    let fill = |url: &str| url.replace("{os}", os);
    let url = fill(repository.url.as_deref().unwrap_or(UPSTREAM).trim_end_matches('/'));
    let key_url = repository.key_url.as_deref().map_or(format!("{url}/{codename}.noarmor.gpg"), fill);
    let uses_tls = url.starts_with("https:") || key_url.starts_with("https:");
    let tools = [("curl", repository.key_file.is_none()), ("ca-certificates", uses_tls)].into_iter();
    let tools = tools.filter(|(name, is_needed)| *is_needed && !survey.says(&format!("has {name}")));
    let tools: Vec<_> = tools.map(|(name, _)| name).collect();
    if !tools.is_empty() {
        apt.install(&tools)?;
    }
    let key = repository.local_key().unwrap_or(Key::Url(key_url));
    apt.add_source(&apt::source("tailscale", url, codename).components("main"), &key)
}
