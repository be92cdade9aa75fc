//! kubeadm's part in the stages `survey` and `preflight`.

mod fit;

use garboard_cluster::{
    distribution::REFUSES_OLD_SIGNATURES,
    machine::Machine,
    preflight::{
        compare, ports,
        survey::{self, Requirements, Survey},
    },
    prelude::*,
    proxy::ProxyRules,
};

use crate::{
    Settings,
    bootstrap::{cluster_config, outline, upgrading},
    prepare,
    settings::{JOINED, PROGRAMS, Packages},
};

pub fn run(settings: &Settings) -> Result<()> {
    let (surveys, mut problems, checks) = (surveys(settings)?, fit::problems(settings)?, &settings.preflight);
    // On another system, what replaces the group `prepare` may yet open the firewall.
    if checks.ports && !checks.any_os && run::action() != "prepare" {
        let is_stacked = !cluster_config::asked(settings)?["etcd"]["external"].is_object();
        problems.extend(ports::blocked(&surveys, settings.kubeadm.api_port, is_stacked)?);
    }
    compare::run(&surveys, problems, checks, &PROGRAMS)
}

pub fn survey(node: &Node, settings: &Settings) -> Result<Survey> {
    let programs = PROGRAMS.iter().filter(|_| settings.packages() == Packages::Existing);
    let runtime = settings.containerd.is_existing().then_some(("containerd", "containerd.source"));
    let wanted = Requirements {
        checks: &settings.preflight,
        cluster: settings.topology(),
        version: settings.version,
        containerd: settings.containerd.source,
        script: include_str!("survey.sh"),
        existing: programs.map(|program| (*program, "packages")).chain(runtime).collect(),
        bundle: settings.bundle.as_deref().map(|path| (path, settings.packages() == Packages::Bundle)),
    };
    let machine = Machine::new(node, &settings.apt, ProxyRules::default(), JOINED);
    let (mut survey, facts) = survey::take(&machine, &wanted)?;
    // The control plane dials nodes by their IP addresses, for which an exempt name doesn't count.
    if let (Some(proxy), Some(ip)) = (&settings.proxy, survey.address)
        && node.cluster_address.parse::<std::net::IpAddr>().is_err()
        && !proxy.exempts(&ip.to_string())
    {
        survey.problems.push(format!(
            "its address is a name, so the control plane would reach {ip} through the proxy; add the nodes' \
             range to `proxy.no_proxy`, or set its `cluster_address`"
        ));
    }
    if let Some(proxy) = settings.proxy.as_ref().filter(|_| survey.is_new) {
        survey.problems.extend(proxy.obstacle_to_join(&node.cluster_address, &outline::live()?.no_proxy));
    }
    if settings.packages() == Packages::Apt
        && facts.has(REFUSES_OLD_SIGNATURES)
        && Version::among(facts.get("kubelet")) != Some(settings.version)
    {
        survey.problems.extend(settings.machine(node)?.packages.old_signature(settings.version)?);
    }
    // The node's overrides weren't there when the settings were checked.
    let mut problems = Problems::default();
    prepare::check(settings, &mut problems);
    survey.problems.splice(..0, problems.lines);
    let versions = Version::among(facts.get("kubelet")).into_iter();
    let mut versions = versions.chain(facts.all("image").filter_map(Version::of_image));
    survey.differs_in_version = facts.has("joined")
        && (versions.any(|version| version != settings.version) || upgrading::is_unfinished(node)?);
    Ok(survey)
}

pub fn surveys(settings: &Settings) -> Result<Vec<Survey>> {
    Survey::all(|node| survey(node, settings))
}
