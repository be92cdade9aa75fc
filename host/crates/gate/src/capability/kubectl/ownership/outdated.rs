//! Fields that made sense only beside a value that the manifest no longer has.
//!
//! Server-side apply leaves them, as they are the server's defaults or another manager's. It then refuses
//! the object, or keeps what a new one would not have.

use serde_json::{Value as Json, json};

use super::fields::{Path, field};
use super::merge::Owners;

pub fn fields(live: &Json, wanted: &Json, owners: Owners) -> Vec<Path> {
    let pod = match (live["apiVersion"].as_str(), live["kind"].as_str()) {
        (Some("apps/v1"), _) => "/spec/template/spec",
        (Some("batch/v1"), Some("CronJob")) => "/spec/jobTemplate/spec/template/spec",
        (Some("networking.k8s.io/v1"), Some("NetworkPolicy")) => return of_policy(live, wanted, owners),
        _ => return Vec::new(),
    };
    let (mut found, is_stateful) = (Vec::new(), live["kind"] == "StatefulSet");
    for name in ["strategy", "updateStrategy"] {
        let (live, wanted) = (&live["spec"][name], &wanted["spec"][name]);
        let [path, type_path] =
            ["rollingUpdate", "type"].map(|last| Path::from(["spec", name, last].map(field)));
        let is_left = match wanted["type"].as_str() {
            // A StatefulSet gets defaults for it only along with a default type.
            Some("RollingUpdate") => is_stateful && owners.is_default(&path) && owners.is_default(&type_path),
            other => other.is_some(),
        };
        if is_left && wanted["rollingUpdate"].is_null() && !live["rollingUpdate"].is_null() {
            found.push(path);
        }
    }
    if let Some((live, wanted)) = live.pointer(pod).zip(wanted.pointer(pod)) {
        let start: Path = pod.split('/').skip(1).map(field).collect();
        let owners = start.iter().fold(owners, |owners, step| owners.at(step));
        found.extend(of_pod(live, wanted, owners).into_iter().map(|rest| [start.clone(), rest].concat()));
    }
    found
}

/// By default a policy limits egress if it has rules for that.
fn of_policy(live: &Json, wanted: &Json, owners: Owners) -> Vec<Path> {
    let [types, rules] = ["policyTypes", "egress"].map(|name| Path::from(["spec", name].map(field)));
    let limits_egress =
        live["spec"]["policyTypes"].as_array().is_some_and(|all| all.contains(&json!("Egress")));
    let has_rules = !wanted["spec"]["egress"][0].is_null() || !owners.others.at_path(&rules).is_empty();
    let is_default = wanted["spec"]["policyTypes"].is_null() && owners.is_default(&types);
    Vec::from_iter((is_default && limits_egress != has_rules).then_some(types))
}

fn of_pod(live: &Json, wanted: &Json, owners: Owners) -> Vec<Path> {
    let is_default = |path: &Path| owners.is_default(path);
    let mut found = Vec::new();
    // A volume has one source.
    for (step, live, wanted) in by_name("volumes", live, wanted) {
        let has_source = wanted.as_object().is_some_and(|fields| fields.len() > 1);
        let left = live.as_object().into_iter().flatten().filter(|(name, _)| wanted.get(name).is_none());
        found.extend(
            left.filter(|_| has_source).map(|(name, _)| vec![field("volumes"), step.clone(), field(name)]),
        );
    }
    // The server fills each of these in from the other.
    for (name, copy) in [("serviceAccountName", "serviceAccount"), ("serviceAccount", "serviceAccountName")] {
        let is_ours = !wanted[name].is_null() || owners.others.at(&field(name)).is_empty();
        if is_ours && wanted[copy].is_null() && !live[copy].is_null() && wanted[name] != live[copy] {
            found.extend(Some(vec![field(copy)]).filter(is_default));
        }
    }
    // The default policy depends on the image's tag.
    for list in ["containers", "initContainers"] {
        for (step, live, wanted) in by_name(list, live, wanted) {
            let image = wanted["image"].as_str().filter(|_| wanted["imagePullPolicy"].is_null());
            let default = image.map(|image| if is_latest(image) { "Always" } else { "IfNotPresent" });
            if default.zip(live["imagePullPolicy"].as_str()).is_some_and(|(default, is)| default != is) {
                found.extend(Some(vec![field(list), step, field("imagePullPolicy")]).filter(is_default));
            }
        }
    }
    found
}

/// The items that both have in a list, each with its step.
fn by_name<'a>(list: &str, live: &'a Json, wanted: &'a Json) -> Vec<(String, &'a Json, &'a Json)> {
    let items = |pod: &'a Json| pod[list].as_array().into_iter().flatten();
    let pair = |wanted: &'a Json| {
        let live = items(live).find(|item| item["name"] == wanted["name"])?;
        Some((format!("k:{}", json!({ "name": wanted["name"] })), live, wanted))
    };
    items(wanted).filter_map(pair).collect()
}

fn is_latest(image: &str) -> bool {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    tag.map_or(digest.is_empty(), |tag| tag == "latest")
}
