//! What an upgrade would do to the values of a Cilium release that was made by other means.

use garboard_sdk::{helm::Revision, prelude::*};

use crate::{Settings, cilium};

/// Refuses to drop a value that somebody else set, or to change one that `cilium.values` doesn't name.
pub fn check(installed: &Revision, settings: &Settings, defaults: &[Json]) -> Result<()> {
    if installed.is_ours() {
        return Ok(());
    }
    let values = || helm(&["get", "values", &format!("--revision={}", installed.revision)]);
    let (given, effective): (Json, Json) = (values().json()?, values().arg("--all").json()?);
    let (own, ours) = (json!(settings.cilium.values), Vec::from_iter(defaults.iter().flat_map(leaves)));
    let dropped = leaves(&given).into_iter().filter(|(path, _)| ours.iter().all(|(other, _)| other != path));
    let changed =
        ours.iter().filter(|(path, value)| !at(&effective, path).is_some_and(|it| is_same(it, value)));
    let paths = dropped.map(|(path, _)| path).chain(changed.map(|(path, _)| path.clone()));
    let paths: Vec<_> = paths.filter(|path| at(&own, path).is_none()).map(|path| path.join(".")).collect();
    ensure!(
        paths.is_empty(),
        Code::Invalid,
        "Cilium's release was last changed by other means, and an upgrade would drop or change these values: \
             {}. Put each in `cilium.values`, as `helm -n kube-system get values cilium --all` shows it, or set \
             `cilium.install: if-absent`",
        paths.join(", ")
    );
    Ok(())
}

/// Asks Helm about the release.
pub fn helm(words: &[&str]) -> Command {
    let command = process::observe(["helm"]).args(words).with_kubeconfig();
    command.args(["cilium", "--output=json", "--kube-context=", "--namespace", cilium::NAMESPACE])
}

/// Each value that is no map, with the keys that lead to it.
fn leaves(values: &Json) -> Vec<(Vec<&str>, &Json)> {
    let mut found = Vec::new();
    for (key, value) in values.as_object().into_iter().flatten() {
        let below = if value.is_object() { leaves(value) } else { vec![(Vec::new(), value)] };
        found.extend(below.into_iter().map(|(path, leaf)| ([vec![key.as_str()], path].concat(), leaf)));
    }
    found
}

fn at<'a>(values: &'a Json, path: &[&str]) -> Option<&'a Json> {
    path.iter().try_fold(values, |part, key| part.get(key))
}

/// The chart takes `7445` and `"7445"` alike.
fn is_same(one: &Json, other: &Json) -> bool {
    one.to_string().trim_matches('"') == other.to_string().trim_matches('"')
}
