//! The stage `add-ons`. Talos creates kube-proxy and CoreDNS, and never updates them from a config.
//!
//! Only their images are moved. `talosctl upgrade-k8s` would also overwrite the Corefile, and apply or prune
//! inline manifests that Flux may have taken over.

use garboard_cluster::version::Version;
use garboard_sdk::{json::text, prelude::*};

use crate::{Settings, configs, machines, talosctl, versions};

/// The kind, the name of both the workload and its container, and Talos's manifest.
const ADD_ONS: [(&str, &str, &str); 2] =
    [("DaemonSet", "kube-proxy", "10-kube-proxy"), ("Deployment", "coredns", "11-core-dns")];

pub fn run(settings: &Settings) -> Result<()> {
    configs::require_current(settings)?;
    for (kind, name, manifest) in ADD_ONS {
        let workload = kubectl::objects("apps/v1", kind).namespace("kube-system").name(name);
        let Some(live) = workload.get()? else { continue };
        if !versions::api_servers_have(settings, settings.kubernetes_version()?)? {
            ensure!(!run::is_plan(), Code::Withheld, "{name} follows the API servers' upgrade");
            report::note(format!("{name} stays as it is until every API server has the new minor"));
            continue;
        }
        let (store, unsettled) = (state::durable(), format!("unsettled/add-ons/{name}"));
        let objects = rendered(settings, manifest)?;
        let wanted = objects.iter().find(|object| object["kind"] == kind).and_then(|one| image(one, name));
        // Going back is only for a rollout of ours that failed.
        let is_ours = store.get(&unsettled)?.is_some();
        let is_due = |wanted: &&str| image(&live, name).is_some_and(|live| is_ours || is_older(live, wanted));
        if let Some(wanted) = wanted.filter(is_due) {
            store.set_json(&unsettled, &true)?;
            workload.edit(|object| with_image(object, name, wanted))?;
        }
        if !run::is_plan() && store.get(&unsettled)?.is_some() {
            workload.wait("rollout", settings.timeout)?;
            store.delete(&unsettled)?;
        }
    }
    Ok(())
}

/// The objects of a manifest, as Talos makes it from the config now. None if the config turns it off.
fn rendered(settings: &Settings, manifest: &str) -> Result<Vec<Json>> {
    let node = machines::first_control_plane()?;
    let answer =
        talosctl::observe(settings, &node, &["get", "manifests", manifest, "--output", "json"]).output()?;
    if !answer.succeeded()? && answer.stderr_text()?.contains("code = NotFound") {
        return Ok(Vec::new());
    }
    Ok(json::items(&answer.json::<Json>()?["spec"]).to_vec())
}

fn containers(workload: &Json) -> &[Json] {
    json::items(&workload["spec"]["template"]["spec"]["containers"])
}

fn image<'a>(workload: &'a Json, name: &str) -> Option<&'a str> {
    containers(workload).iter().find(|container| container["name"] == name).map(|one| text(&one["image"]))
}

fn is_older(image: &str, other: &str) -> bool {
    Version::of_image(image).zip(Version::of_image(other)).is_some_and(|(one, other)| one < other)
}

fn with_image(workload: &Json, name: &str, wanted: &str) -> Option<Json> {
    image(workload, name).filter(|live| *live != wanted)?;
    let mut containers = containers(workload).to_vec();
    containers.iter_mut().find(|container| container["name"] == name)?["image"] = wanted.into();
    Some(json!({ "spec": { "template": { "spec": { "containers": containers } } } }))
}
