//! The stage `survey`: what one node is, and what is wrong with it alone.
//!
//! It fails for no problem of the node, so that `preflight` can report those of all nodes together.

use std::{net::IpAddr, time::SystemTime};

use super::Checks;
use crate::{
    bundle,
    distribution::{self, SUPPORTED},
    machine::{
        Machine,
        containerd::{install::Runtime, settings::RuntimeSource},
    },
    prelude::*,
};

/// Devices that a pod network leaves behind, with addresses from the cluster's own ranges.
const CLUSTER_DEVICES: [&str; 9] =
    ["cni", "garboard", "cilium", "flannel", "kube-", "cali", "tunl", "vxlan", "weave"];

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    pub node: String,
    pub problems: Vec<String>,
    /// It answers, and is in no cluster.
    pub is_new: bool,
    pub machine_id: Option<String>,
    /// What its cluster address resolves to there.
    pub address: Option<IpAddr>,
    /// Seconds by which its clock is ahead of the operator's.
    pub clock: Option<i64>,
    /// The folder of the bundle that it needs, and whether it needs the programs too.
    pub bundle: Option<(String, bool)>,
    pub containerd: Option<String>,
    /// It is a member, and its kubelet or control plane is not at `version`, or not all the way.
    pub differs_in_version: bool,
}

pub struct Requirements<'a> {
    pub checks: &'a Checks,
    pub cluster: Topology<'a>,
    pub version: Version,
    pub containerd: Option<RuntimeSource>,
    /// Shell that prints `joined` on a member, `program NAME` for each that it has, `kubelet VERSION`, and the
    /// workflow's own facts.
    pub script: &'a str,
    /// The programs that a node must have, each with the setting that says so.
    pub existing: Vec<(&'a str, &'a str)>,
    /// The bundle's folder, and whether the programs come from it.
    pub bundle: Option<(&'a str, bool)>,
}

impl Survey {
    pub fn keep(&self) -> Result<()> {
        state::this_run().set_json(&format!("survey/{}", self.node), self)
    }

    /// Those of the nodes that this run covers. If the stage `survey` was left out, they are taken now.
    pub fn all(take: impl Fn(&Node) -> Result<Self>) -> Result<Vec<Self>> {
        let mut surveys = Vec::new();
        for node in &inventory::nodes("all")? {
            surveys.extend(state::this_run().get_json::<Self>(&format!("survey/{}", node.name))?);
        }
        if surveys.is_empty() { roles::chosen()?.iter().map(take).collect() } else { Ok(surveys) }
    }
}

/// The facts are empty if the node doesn't answer.
pub fn take(machine: &Machine, wanted: &Requirements) -> Result<(Survey, Facts)> {
    let node = machine.node;
    let mut survey = Survey { node: node.name.clone(), ..Survey::default() };
    let command = machine.look("survey the node", &[wanted.script, include_str!("survey.sh")].concat());
    let facts = match Facts::of(command.arg(&node.cluster_address).timeout(wanted.checks.timeout)) {
        Ok(facts) => facts,
        Err(error) if matches!(error.code, Code::Denied | Code::Stopped | Code::Withheld) => {
            return Err(error);
        }
        Err(error) => {
            let cause = error.message.split_whitespace().collect::<Vec<_>>().join(" ");
            survey.problems.push(format!("it doesn't answer as root: {cause}"));
            return Ok((survey, Facts::default()));
        }
    };
    survey.is_new = !facts.has("joined");
    let now = i64::try_from(SystemTime::UNIX_EPOCH.elapsed()?.as_secs())?;
    survey.clock = facts.get("clock").parse().ok().map(|clock: i64| clock.saturating_sub(now));
    survey.machine_id = Some(facts.get("machine-id").to_owned()).filter(|id| !id.is_empty());

    let resolved = [node.cluster_address.as_str()].into_iter().chain(facts.all("resolved"));
    survey.address = resolved.filter_map(|text| text.parse().ok()).find(|ip: &IpAddr| !ip.is_loopback());

    match bundle::architecture(facts.get("machine")) {
        Ok(architecture) => {
            survey.bundle =
                wanted.bundle.map(|(path, programs)| (bundle::folder(path, architecture), programs));
        }
        Err(error) if !wanted.checks.any_os => survey.problems.push(error.message),
        Err(_) => {}
    }
    if !wanted.checks.any_os {
        check_system(&facts, &wanted.existing, &mut survey.problems);
    }
    // On another system, what replaces the group `prepare` may yet bring a newer one.
    if !wanted.checks.any_os && distribution::is_supported(facts.get("os"), facts.get("release")) {
        let (source, kubernetes) = (wanted.containerd, wanted.version);
        let runtime =
            Runtime { machine, facts: &facts, source, kubernetes, is_drained: false, running_kubelet: None };
        match runtime.check() {
            Err(error) if matches!(error.code, Code::Failed | Code::Exited) => {
                survey.problems.push(error.message)
            }
            checked => checked?,
        }
    }
    survey.containerd = Version::among(facts.get("containerd")).map(|version| version.to_string());
    check_fit(&facts, wanted.version, &mut survey.problems);
    check_addresses(node, &facts, &wanted.cluster, &mut survey.problems);
    Ok((survey, facts))
}

/// What the group `prepare` needs.
fn check_system(facts: &Facts, existing: &[(&str, &str)], problems: &mut Vec<String>) {
    let (os, release) = (facts.get("os"), facts.get("release"));
    if !distribution::is_supported(os, release) {
        problems.push(format!(
            "it runs {os} {release}, not {SUPPORTED}; for another system, replace the \
             group `prepare` and set `preflight.any_os`"
        ));
    } else if !facts.has("systemd") {
        problems.push("it wasn't booted with systemd".into());
    }
    for (program, setting) in existing.iter().filter(|(program, _)| !facts.lists("program", program)) {
        problems.push(format!("it has no {program}, although `{setting}` is `existing`"));
    }
}

/// What this version of Kubernetes needs.
fn check_fit(facts: &Facts, version: Version, problems: &mut Vec<String>) {
    if !facts.has("controllers") {
        if !releases::of(version).takes_cgroup_v1 {
            problems.push(format!(
                "it uses cgroup v1, which Kubernetes {version} refuses; boot it with \
                 systemd.unified_cgroup_hierarchy=1"
            ));
        }
    } else if !facts.get("controllers").split(' ').any(|controller| controller == "memory") {
        problems.push("its memory cgroup is off; boot it with cgroup_enable=memory".into());
    }
}

fn check_addresses(node: &Node, facts: &Facts, cluster: &Topology, problems: &mut Vec<String>) {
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
        for (key, text) in [("pod_cidr", cluster.pod_cidr), ("service_cidr", cluster.service_cidr)] {
            for range in address::ranges(text).iter().flatten().filter(|range| range.contains(&ip)) {
                problems
                    .push(format!("{key} {range} holds its address {ip} on {device}; choose a free range"));
            }
        }
    }
}
