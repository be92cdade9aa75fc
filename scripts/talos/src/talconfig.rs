//! The operator's own input for talhelper, in place of the generated one.

use garboard_sdk::{json::text, prelude::*};

use crate::{Settings, machines};

fn read(settings: &Settings, name: &str) -> Result<Json> {
    let file = settings.file(name);
    json::from_yaml(file.read_existing()?).with_context(|| format!("read {}", file.path()))
}

/// The files that it names with `@`, but for those whose names talhelper has yet to fill in.
pub fn files(settings: &Settings, name: &str) -> Result<Vec<String>> {
    fn collect(json: &Json, found: &mut Vec<String>) {
        match json {
            Json::Object(fields) => fields.values().for_each(|part| collect(part, found)),
            Json::Array(items) => items.iter().for_each(|part| collect(part, found)),
            _ => {
                let path = text(json).strip_prefix('@').filter(|path| !path.contains(['$', '\n']));
                found.extend(path.map(|path| path.trim_start_matches("./").into()));
            }
        }
    }
    let mut found = vec![name.to_owned()];
    if settings.file(name).exists()? {
        collect(&read(settings, name)?, &mut found);
    }
    Ok(found)
}

/// Refuses a file that describes another cluster than the environment does, and settings that it would void.
pub fn check(settings: &Settings) -> Result<()> {
    let Some(name) = &settings.talconfig else { return Ok(()) };
    let (own, cluster, mut problems) = (read(settings, name)?, &settings.cluster, Vec::new());
    let shared = [
        ("clusterName", "cluster.name", &cluster.name),
        ("kubernetesVersion", "cluster.kubernetes_version", &cluster.kubernetes_version),
    ];
    for (key, setting, ours) in shared {
        let theirs = text(&own[key]);
        if !theirs.contains('$') && theirs.trim_start_matches('v') != ours.trim_start_matches('v') {
            problems
                .push(format!("{name} has `{key}: {theirs}`, but `{setting}` is {ours}; make them agree"));
        }
    }
    if own.to_string().contains("\"filenameTmpl\":") {
        problems.push(format!("{name} sets `filenameTmpl`; remove that, so that the configs can be found"));
    }
    let machines = machines::all(settings)?;
    for node in machines.iter().map(|machine| &machine.node) {
        let entry = json::items(&own["nodes"]).iter().find(|entry| entry["hostname"] == node.name);
        if entry.is_none_or(|entry| (entry["controlPlane"] == true) != node.is_control_plane()) {
            let role = if node.is_control_plane() { "control plane" } else { "worker" };
            problems.push(format!("{name} has no {role} with `hostname: {}`; add it", node.name));
        }
    }
    let voided = [
        ("cluster.patches", !cluster.patches.is_empty()),
        ("cluster.domain", cluster.domain.is_some()),
        ("cluster.pod_cidr", cluster.pod_cidr.is_some()),
        ("cluster.service_cidr", cluster.service_cidr.is_some()),
        ("cluster.schedule_on_control_planes", cluster.schedule_on_control_planes),
        ("vm.patches", machines.iter().any(|machine| !machine.patches.is_empty())),
    ];
    for (setting, _) in voided.into_iter().filter(|(_, is_set)| *is_set) {
        problems.push(format!("`{setting}` has no effect beside `talconfig`; move it into {name}"));
    }
    ensure!(problems.is_empty(), Code::Invalid, "{}", problems.join("\n"));
    Ok(())
}
