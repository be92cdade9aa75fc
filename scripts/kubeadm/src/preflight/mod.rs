//! kubeadm's part in the stages `survey` and `preflight`.

mod fit;

use garboard_cluster::{
    machine::Machine,
    preflight::{
        compare,
        survey::{self, Requirements, Survey},
    },
    prelude::*,
    proxy::ProxyRules,
};

use crate::{
    Settings,
    bootstrap::upgrading,
    prepare,
    settings::{JOINED, PROGRAMS, Packages},
};

pub fn run(settings: &Settings) -> Result<()> {
    compare::run(&surveys(settings)?, fit::problems(settings)?, &settings.preflight, &PROGRAMS)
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
        && !proxy.exempts(ip)
    {
        survey.problems.push(format!(
            "its address is a name, so the control plane would reach {ip} through the proxy; add the nodes' \
             range to `proxy.no_proxy`, or set its `cluster_address`"
        ));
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
