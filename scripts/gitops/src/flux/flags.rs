//! An installation of Flux, described by the flags that would make it.
//!
//! `flux` makes its manifests from its flags alone, so one that is left out undoes what is installed.

use std::collections::{BTreeMap, BTreeSet};

use garboard_cluster::version::Version;
use garboard_sdk::prelude::*;

use crate::settings::Flux;

/// Values by name, without the dashes. A list is joined by commas, and always in the same order.
pub type Flags = BTreeMap<String, String>;

pub const REGISTRY: &str = "ghcr.io/fluxcd";
const USUAL: [&str; 4] =
    ["source-controller", "kustomize-controller", "helm-controller", "notification-controller"];
const EXTRA: [&str; 3] = ["image-reflector-controller", "image-automation-controller", "source-watcher"];
const LISTS: [&str; 3] = ["components", "components-extra", "toleration-keys"];
const SWITCHES: [&str; 5] =
    ["network-policy", "watch-all-namespaces", "recurse-submodules", "with-bearer-token", "force"];

/// The flags that shape gotk-components.yaml, besides the version, with their defaults.
const OF_COMPONENTS: [(&str, &str); 9] = [
    ("cluster-domain", "cluster.local"),
    ("components", "source-controller,kustomize-controller,helm-controller,notification-controller"),
    ("components-extra", ""),
    ("image-pull-secret", ""),
    ("log-level", "info"),
    ("network-policy", "true"),
    ("registry", REGISTRY),
    ("toleration-keys", ""),
    ("watch-all-namespaces", "true"),
];
/// Those that shape the GitRepository.
const OF_SOURCE: [(&str, &str); 3] =
    [("interval", "1m"), ("recurse-submodules", "false"), ("secret-name", "flux-system")];

fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let sorted: BTreeSet<_> = items.into_iter().filter(|item| !item.is_empty()).collect();
    Vec::from_iter(sorted).join(",")
}

/// The flags that `flux.version` and `flux.args` give, each with the words that spell it.
fn given(flux: &Flux) -> Vec<(&str, &str, &[String])> {
    let mut flags = Vec::from_iter(flux.version.iter().map(|version| ("version", version.as_str(), &[][..])));
    let mut rest = flux.args.as_slice();
    while let [word, after @ ..] = rest {
        let (name, value) = word.split_once('=').map_or((word.as_str(), None), |(name, it)| (name, Some(it)));
        let name = if name == "-v" { "version" } else { name.trim_start_matches('-') };
        let next = after.first().filter(|next| !next.starts_with('-') && !SWITCHES.contains(&name));
        let (words, left) = rest.split_at(if value.is_none() && next.is_some() { 2 } else { 1 });
        flags.push((name, value.or(next.map(String::as_str)).unwrap_or("true"), words));
        rest = left;
    }
    flags
}

/// What the settings give for a flag.
pub fn value_of(flux: &Flux, flag: &str) -> Option<String> {
    let values: Vec<_> = given(flux).into_iter().filter(|it| it.0 == flag).map(|it| it.1).collect();
    Some(match *values.last()? {
        _ if LISTS.contains(&flag) => list(values.iter().flat_map(|value| value.split(','))),
        "1" | "t" | "T" | "True" | "TRUE" if SWITCHES.contains(&flag) => "true".into(),
        "0" | "f" | "F" | "False" | "FALSE" if SWITCHES.contains(&flag) => "false".into(),
        last => last.into(),
    })
}

/// The flags in the settings that go back to their defaults once they leave the settings.
pub fn names_given(flux: &Flux) -> Vec<&'static str> {
    let names = OF_COMPONENTS.iter().chain(&OF_SOURCE).map(|(name, _)| *name);
    names.filter(|name| value_of(flux, name).is_some()).collect()
}

/// The words of `flux.args` that `flags` doesn't stand for.
pub fn other_words<'a>(flux: &'a Flux, flags: &Flags) -> Vec<&'a String> {
    given(flux).into_iter().filter(|it| !flags.contains_key(it.0)).flat_map(|it| it.2).collect()
}

pub fn words(flags: &Flags) -> impl Iterator<Item = String> {
    flags.iter().map(|(name, value)| format!("--{name}={value}"))
}

/// The names of Flux's Deployments.
pub fn controllers(objects: &[Json]) -> impl Iterator<Item = &str> {
    let deployments = objects.iter().filter(|object| object["kind"] == "Deployment");
    let names = deployments.map(|deployment| json::text(&deployment["metadata"]["name"]));
    names.filter(|name| USUAL.contains(name) || EXTRA.contains(name))
}

pub fn source_controller(objects: &[Json]) -> Option<&Json> {
    objects.iter().find(|it| it["kind"] == "Deployment" && it["metadata"]["name"] == "source-controller")
}

/// In the order of `flux` itself, so that a pull request shows only what differs.
fn set_components<'a>(flags: &mut Flags, names: impl Iterator<Item = &'a str>) {
    let mut names = Vec::from_iter(names.filter(|name| !name.is_empty()).collect::<BTreeSet<_>>());
    names.sort_by_key(|name| USUAL.iter().chain(&EXTRA).position(|known| known == name));
    let (usual, extra): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| USUAL.contains(name));
    flags.extend([("components".into(), usual.join(",")), ("components-extra".into(), extra.join(","))]);
}

/// The flags that made these objects. Empty if Flux is not among them.
pub fn of_components(objects: &[Json]) -> Flags {
    let Some(deployment) = source_controller(objects) else { return Flags::new() };
    let pod = &deployment["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    let argument =
        |start: &str| json::items(&container["args"]).iter().find_map(|it| it.as_str()?.strip_prefix(start));
    let domain = argument("--storage-adv-addr=").and_then(|address| address.split_once(".svc."));
    let version = deployment["metadata"]["labels"]["app.kubernetes.io/version"].as_str();
    let version = version.map(|version| format!("v{}", version.trim_start_matches('v')));
    let tolerated = list(json::items(&pod["tolerations"]).iter().map(|it| json::text(&it["key"])));
    let has_policy =
        objects.iter().any(|it| it["kind"] == "NetworkPolicy" && it["metadata"]["name"] == "allow-egress");
    let found = [
        ("cluster-domain", domain.map(|(_, domain)| domain.trim_end_matches('.'))),
        ("image-pull-secret", pod["imagePullSecrets"][0]["name"].as_str()),
        ("log-level", argument("--log-level=")),
        ("network-policy", Some(if has_policy { "true" } else { "false" })),
        ("registry", json::text(&container["image"]).rsplit_once('/').map(|(registry, _)| registry)),
        ("toleration-keys", Some(&tolerated)),
        ("version", version.as_deref()),
        ("watch-all-namespaces", argument("--watch-all-namespaces=")),
    ];
    let found = found.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let mut flags =
        OF_COMPONENTS.into_iter().chain(found).map(|(name, it)| (name.into(), it.into())).collect();
    set_components(&mut flags, controllers(objects));
    flags
}

/// The flags that made this GitRepository.
pub fn of_source(source: &Json) -> Flags {
    let spec = &source["spec"];
    let found = [
        ("interval", spec["interval"].as_str()),
        ("recurse-submodules", Some(if spec["recurseSubmodules"] == true { "true" } else { "false" })),
        ("secret-name", spec["secretRef"]["name"].as_str()),
    ];
    let found = found.into_iter().filter_map(|(name, value)| Some((name, value?)));
    OF_SOURCE.into_iter().chain(found).map(|(name, value)| (name.into(), value.into())).collect()
}

/// Of a duration such as `1h30m`. `flux` writes `5m` as `5m0s`.
fn seconds(duration: &str) -> Option<u64> {
    duration.split_inclusive(['h', 'm', 's']).try_fold(0_u64, |sum, part| {
        let units = [('h', 3600), ('m', 60), ('s', 1)];
        let (count, unit) =
            units.into_iter().find_map(|(end, unit)| Some((part.strip_suffix(end)?, unit)))?;
        sum.checked_add(count.parse::<u64>().ok()?.checked_mul(unit)?)
    })
}

/// What is installed, with what the settings say laid over it. `earlier` names the flags that they gave before.
pub fn wanted(flux: &Flux, installed: &Flags, earlier: &[String]) -> Flags {
    let mut flags = installed.clone();
    for (name, value) in &mut flags {
        let default =
            OF_COMPONENTS.iter().chain(&OF_SOURCE).find(|it| it.0 == name && earlier.contains(name));
        let Some(new) = value_of(flux, name).or_else(|| default.map(|it| it.1.into())) else { continue };
        if !(name == "interval" && seconds(&new).is_some_and(|new| seconds(value) == Some(new))) {
            *value = new;
        }
    }
    if let (Some(usual), Some(extra)) = (flags.get("components"), flags.get("components-extra")) {
        let all = format!("{usual},{extra}");
        set_components(&mut flags, all.split(','));
    }
    flags
}

fn minor(flags: &Flags) -> Option<(&String, [u32; 2])> {
    let text = flags.get("version")?;
    Version::parse(text).map(|version| (text, [version.major, version.minor]))
}

/// Also true if no version is known to be installed.
pub fn raises_minor(installed: &Flags, wanted: &Flags) -> bool {
    minor(installed).map(|it| it.1) < minor(wanted).map(|it| it.1)
}

/// An older minor version may not read the objects that a newer one has stored.
pub fn refuse_downgrade(installed: &Flags, wanted: &Flags) -> Result<()> {
    let (Some((old, from)), Some((new, to))) = (minor(installed), minor(wanted)) else { return Ok(()) };
    ensure!(to >= from, "Flux is at {old}, and {new} would downgrade it; set `flux.version: {old}`");
    Ok(())
}

/// `flux` makes the manifests of its own minor version only.
pub fn check_program(wanted: &Flags) -> Result<()> {
    let Some((version, needed)) = minor(wanted) else { return Ok(()) };
    let said = process::observe(["flux", "--version"]).text()?;
    ensure!(
        Version::among(&said).is_none_or(|program| [program.major, program.minor] == needed),
        "the manifests of Flux {version} need a `flux` program of that minor version, and this is {said}; \
         install one, or upgrade Flux with `flux.version`"
    );
    Ok(())
}
