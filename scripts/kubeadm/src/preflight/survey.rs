//! The stage `survey`: what one node is, and what is wrong with it alone.
//!
//! It fails for no problem of the node, so that `preflight` can report those of all nodes together.

use std::{net::IpAddr, time::SystemTime};

use garboard_sdk::prelude::*;

use crate::{
    Settings, addresses,
    facts::Facts,
    prepare::{self, Packages, RuntimeSource},
    upgrade,
    version::Version,
};

pub const KEYS: &str = "survey/";

/// Devices that a pod network leaves behind, with addresses from the cluster's own ranges.
const CLUSTER_DEVICES: [&str; 8] = ["cni", "cilium", "flannel", "kube-", "cali", "tunl", "vxlan", "weave"];

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    pub node: String,
    pub problems: Vec<String>,
    pub machine_id: Option<String>,
    /// What its cluster address resolves to there.
    pub address: Option<IpAddr>,
    /// Seconds by which its clock is ahead of the operator's.
    pub clock: Option<i64>,
    /// The folder of the bundle that it needs, and whether it needs the programs too.
    pub bundle: Option<(String, bool)>,
    /// It is a member, and its kubelet or control plane is not at `version`, or not all the way.
    pub differs_in_version: bool,
}

pub fn survey(node: &Node, settings: &Settings) -> Result<()> {
    state::this_run().set_json(&format!("{KEYS}{}", node.name), &take(node, settings)?)
}

pub fn take(node: &Node, settings: &Settings) -> Result<Survey> {
    let mut survey = Survey { node: node.name.clone(), ..Survey::default() };
    // The node's overrides weren't there when the settings were checked.
    survey.problems.extend(prepare::problems(settings).into_iter().map(|problem| problem.text));
    let command = Facts::command(node, "survey the node", include_str!("survey.sh"));
    let facts = match Facts::of(command.arg(&node.cluster_address).timeout(settings.preflight.checks.timeout))
    {
        Ok(facts) => facts,
        Err(error) if matches!(error.code, Code::Denied | Code::Stopped | Code::Withheld) => {
            return Err(error);
        }
        Err(error) => {
            let cause = error.message.split_whitespace().collect::<Vec<_>>().join(" ");
            survey.problems.push(format!("it doesn't answer as root: {cause}"));
            return Ok(survey);
        }
    };
    let now = i64::try_from(SystemTime::UNIX_EPOCH.elapsed()?.as_secs())?;
    survey.clock = facts.get("clock").parse().ok().map(|clock: i64| clock.saturating_sub(now));
    survey.machine_id = Some(facts.get("machine-id").to_owned()).filter(|id| !id.is_empty());
    let versions = Version::among(facts.get("kubelet")).into_iter();
    let mut versions = versions.chain(facts.all("image").filter_map(Version::of_image));
    survey.differs_in_version = facts.has("joined")
        && (versions.any(|version| version != settings.version) || upgrade::is_unfinished(node)?);
    let resolved = [node.cluster_address.as_str()].into_iter().chain(facts.all("resolved"));
    survey.address = resolved.filter_map(|text| text.parse().ok()).find(|ip: &IpAddr| !ip.is_loopback());

    match prepare::architecture(facts.get("machine")) {
        Ok(architecture) => {
            let folder =
                settings.prepare.bundle.as_ref().map(|bundle| prepare::bundle::folder(bundle, architecture));
            survey.bundle = folder.map(|folder| (folder, settings.prepare.packages() == Packages::Bundle));
        }
        Err(error) if !settings.preflight.checks.any_os => survey.problems.push(error.message),
        Err(_) => {}
    }
    if !settings.preflight.checks.any_os {
        check_system(&facts, settings, &mut survey.problems);
    }
    check_fit(&facts, settings.version, &mut survey.problems);
    check_addresses(node, &facts, settings, &mut survey.problems);
    Ok(survey)
}

/// What the group `prepare` needs.
fn check_system(facts: &Facts, settings: &Settings, problems: &mut Vec<String>) {
    let (os, release) = (facts.get("os"), facts.get("release"));
    // Debian's testing and unstable have no number.
    let number = release.split('.').next().and_then(|number| number.parse().ok()).unwrap_or(u32::MAX);
    if !matches!((os, number), ("debian", 12..) | ("ubuntu", 22..)) {
        problems.push(format!(
            "it runs {os} {release}, not Debian 12, Ubuntu 22.04 or later; for another system, replace the \
             group `prepare` and set `preflight.any_os`"
        ));
    } else if !facts.has("systemd") {
        problems.push("it wasn't booted with systemd".into());
    }
    let mut needed = Vec::new();
    if settings.prepare.packages() == Packages::Existing {
        needed.extend(prepare::PROGRAMS.map(|program| (program, "packages")));
    }
    if settings.prepare.containerd.source == Some(RuntimeSource::Existing) {
        needed.push(("containerd", "containerd.source"));
    }
    for (program, setting) in needed.into_iter().filter(|(program, _)| !facts.lists("program", program)) {
        problems.push(format!("it has no {program}, although `{setting}` is `existing`"));
    }
}

/// What this version of Kubernetes needs.
fn check_fit(facts: &Facts, version: Version, problems: &mut Vec<String>) {
    if !facts.has("controllers") {
        if version.minor >= 35 {
            problems.push(format!(
                "it uses cgroup v1, which Kubernetes {version} refuses; boot it with \
                 systemd.unified_cgroup_hierarchy=1"
            ));
        }
    } else if !facts.get("controllers").split(' ').any(|controller| controller == "memory") {
        problems.push("its memory cgroup is off; boot it with cgroup_enable=memory".into());
    }
}

fn check_addresses(node: &Node, facts: &Facts, settings: &Settings, problems: &mut Vec<String>) {
    let address = &node.cluster_address;
    match address.parse::<IpAddr>() {
        Ok(ip) if ip.is_loopback() => {
            problems.push(format!("other nodes can't reach it at {ip}; set its `cluster_address`"));
        }
        Err(_) if !facts.has("resolved") => {
            problems.push(format!("it can't resolve its own address `{address}`; set its `cluster_address`"));
        }
        _ => {}
    }
    // A member's network may give any device an address from the ranges.
    if facts.has("joined") {
        return;
    }
    let own = facts.all("address").filter_map(|line| line.split_once(' '));
    for (device, ip) in own.filter(|(device, _)| !CLUSTER_DEVICES.iter().any(|name| device.starts_with(name)))
    {
        let Ok(ip) = ip.parse::<IpAddr>() else { continue };
        for (key, text) in [("pod_cidr", &settings.pod_cidr), ("service_cidr", &settings.service_cidr)] {
            for range in addresses::ranges(text).iter().flatten().filter(|range| range.contains(&ip)) {
                problems
                    .push(format!("{key} {range} holds its address {ip} on {device}; choose a free range"));
            }
        }
    }
}
