//! The stage `policies`. The API accepts a NetworkPolicy whether or not anything enforces it.

use garboard_sdk::json::{items, text};

use super::MOST_SHOWN;
use crate::{
    cni::present::{self, Network},
    prelude::*,
};

/// Parts of the names of DaemonSets, or of their images, that enforce policies.
const ENFORCERS: [&str; 10] = [
    "antrea",
    "calico",
    "canal",
    "cilium",
    "kindnet",
    "kube-router",
    "network-polic",
    "kube-ovn",
    "ovnkube",
    "weave-npc",
];

/// Likewise for those that install a CNI config and are known not to.
const BYSTANDERS: [&str; 4] = ["flannel", "istio", "linkerd", "multus"];

pub fn run(access: &Access) -> Result<()> {
    let policies = kubectl::objects("networking.k8s.io/v1", "NetworkPolicy").items()?;
    if policies.is_empty() {
        return Ok(());
    }
    let mut daemon_sets = kubectl::objects("apps/v1", "DaemonSet").items()?;
    daemon_sets.retain(|daemon_set| daemon_set["status"]["desiredNumberScheduled"] != 0);
    let why = match daemon_sets.iter().find(|daemon_set| is_among(daemon_set, &ENFORCERS)) {
        Some(enforcer) if is_cilium_turned_off(enforcer)? => "Cilium has `enable-policy: never`".into(),
        Some(_) => return Ok(()),
        None => {
            let is_unknown = |it: &&Json| present::installs_configs(it) && !is_among(it, &BYSTANDERS);
            match (present::find(access)?, daemon_sets.iter().find(is_unknown)) {
                (Network::Ours(kind), _) => format!("{} ignores them", kind.title()),
                (_, Some(unknown)) => {
                    report::warn(format!("whether {} enforces NetworkPolicies is not known", name(unknown)));
                    return Ok(());
                }
                _ => "no DaemonSet that could is running".into(),
            }
        }
    };
    let mut names: Vec<_> = policies.iter().take(MOST_SHOWN).map(name).collect();
    names.extend((policies.len() > MOST_SHOWN).then(|| format!("and {} more", policies.len() - MOST_SHOWN)));
    bail!(
        "nothing enforces the cluster's NetworkPolicies, since {why}: {}. Add an enforcer, such as \
         kube-network-policies, to `addons`; or delete them; or accept that by `--skip policies`",
        names.join(", ")
    )
}

pub(super) fn has_enforcer() -> Result<bool> {
    Ok(kubectl::objects("apps/v1", "DaemonSet").items()?.iter().any(|it| is_among(it, &ENFORCERS)))
}

fn name(object: &Json) -> String {
    format!("{}/{}", text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
}

pub(super) fn is_among(workload: &Json, parts: &[&str]) -> bool {
    let containers = items(&workload["spec"]["template"]["spec"]["containers"]);
    let mut names = containers.iter().map(|it| &it["image"]).chain([&workload["metadata"]["name"]]);
    names.any(|name| parts.iter().any(|part| text(name).contains(part)))
}

fn is_cilium_turned_off(enforcer: &Json) -> Result<bool> {
    let maps = kubectl::objects("v1", "ConfigMap").namespace(text(&enforcer["metadata"]["namespace"]));
    Ok(is_among(enforcer, &["cilium"])
        && maps.name("cilium-config").get()?.is_some_and(|map| map["data"]["enable-policy"] == "never"))
}
