//! kubeadm's patches for a node. Unlike edits of a manifest, they can be passed to an upgrade.

use std::{collections::BTreeMap, time::Duration};

use garboard_cluster::prelude::*;

use crate::{
    Settings,
    settings::kubeadm::{Component, PatchStyle, Probe},
};

pub const FOLDER: &str = "/etc/kubernetes/garboard/patches";
const KUBELET: &str = "kubeletconfiguration+merge.json";

/// By file name.
pub type Patches = BTreeMap<String, Json>;

pub fn all(node: &Node, settings: &Settings) -> Result<Patches> {
    let mut patches = if node.is_control_plane() { of_pods(node, settings)? } else { Patches::new() };
    let fields = &settings.kubeadm.kubelet_configuration;
    if !fields.is_empty() {
        patches.insert(KUBELET.into(), fields.clone().into());
    }
    Ok(patches)
}

/// kubeadm applies them in the order of their names, so the operator's come last.
pub fn of_pods(node: &Node, settings: &Settings) -> Result<Patches> {
    let proxy = settings.proxy_rules()?.variables();
    let mut patches = Patches::new();
    for component in Component::ALL {
        let mut container = json!({});
        if let Some(probes) = &settings.probes {
            put(&mut container, "/startupProbe", timing(&probes.startup, 30, 10, None));
            put(&mut container, "/livenessProbe", timing(&probes.liveness, 12, 10, Some(15)));
            if component == Component::KubeApiserver {
                put(&mut container, "/readinessProbe", timing(&probes.readiness, 3, 5, None));
            }
        }
        if settings.loopback && component == Component::KubeApiserver {
            for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
                put(&mut container, &format!("/{probe}/httpGet/host"), "127.0.0.1");
            }
        }
        if !proxy.is_empty() && component != Component::Etcd {
            let variables = proxy.iter().map(|(name, value)| json!({ "name": name, "value": value }));
            put(&mut container, "/env", variables.collect::<Json>());
        }
        if container != json!({}) && (component != Component::Etcd || settings.external_etcd.is_none()) {
            put(&mut container, "/name", component.name());
            let patch = json!({ "spec": { "containers": [container] } });
            patches.insert(format!("{}000+strategic.json", component.name()), patch);
        }
    }
    if let Some(external) = settings.external_etcd.as_ref().filter(|external| external.rotate) {
        let index =
            inventory::control_planes()?.iter().position(|other| other.name == node.name).unwrap_or(0);
        let endpoints = external.endpoints.iter().cycle().skip(index).take(external.endpoints.len());
        let flag = format!("--etcd-servers={}", endpoints.cloned().collect::<Vec<_>>().join(","));
        // The flag's values add up, so this one goes before kubeadm's own.
        let patch = json!([{ "op": "add", "path": "/spec/containers/0/command/1", "value": flag }]);
        patches.insert("kube-apiserver001+json.json".into(), patch);
    }
    for (index, patch) in settings.kubeadm.patches.iter().enumerate() {
        let style = match patch.style {
            PatchStyle::Strategic => "strategic",
            PatchStyle::Merge => "merge",
            PatchStyle::Json => "json",
        };
        let earlier =
            settings.kubeadm.patches.iter().take(index).filter(|other| other.target == patch.target);
        let name = format!("{}{}+{style}.json", patch.target.name(), 100 + earlier.count());
        patches.insert(name, patch.patch.clone());
    }
    Ok(patches)
}

fn timing(probe: &Probe, failures: u32, period: u64, delay: Option<u64>) -> Json {
    let seconds = |time: Option<TimeSpan>| time.map(|time| Duration::from(time).as_secs());
    json!({
        "failureThreshold": probe.failures.unwrap_or(failures),
        "periodSeconds": seconds(probe.period).unwrap_or(period),
        "initialDelaySeconds": seconds(probe.delay).or(delay),
        "timeoutSeconds": seconds(probe.timeout),
    })
}

/// Makes the node's folder hold just its patches.
pub fn write(node: &Node, settings: &Settings) -> Result<()> {
    let patches = all(node, settings)?;
    let file = |name: &str| node.file(format!("{FOLDER}/{name}")).sudo().mode(0o600).show_diff();
    for name in node.file(FOLDER).sudo().entries()?.unwrap_or_default() {
        if !patches.contains_key(&name) {
            file(&name).remove()?;
        }
    }
    write_all(patches.iter().map(|(name, patch)| (file(name), documents::pretty(patch)))).map(drop)
}
