//! kubeadm's part in the stages `survey` and `preflight`.

use garboard_cluster::{
    preflight::survey::{self, Requirements, Survey},
    prelude::*,
};

use crate::{
    Settings,
    bootstrap::upgrading,
    prepare,
    settings::{PROGRAMS, Packages},
};

pub fn survey(node: &Node, settings: &Settings) -> Result<Survey> {
    let programs = PROGRAMS.iter().filter(|_| settings.packages() == Packages::Existing);
    let runtime = settings.containerd.is_existing().then_some(("containerd", "containerd.source"));
    let wanted = Requirements {
        checks: &settings.preflight,
        cluster: settings.topology(),
        version: settings.version,
        script: include_str!("survey.sh"),
        existing: programs.map(|program| (*program, "packages")).chain(runtime).collect(),
        bundle: settings.bundle.as_deref().map(|path| (path, settings.packages() == Packages::Bundle)),
    };
    let (mut survey, facts) = survey::take(node, &wanted)?;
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
