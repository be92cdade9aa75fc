//! The stage `nodes`: labels, roles and taints.

use std::collections::{BTreeMap, BTreeSet};

use garboard_sdk::json::text;

use crate::{node_object::ROLE, prelude::*};

/// Holds [`Ours`]. It is on the Node, so that it changes with them and colleagues see it too.
const ANNOTATION: &str = "garboard/managed-v1";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
/// kubeadm sets it beside the taint. With it, MetalLB and clouds send a node no traffic.
const NOT_BALANCED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Nodes {
    /// Labels. A node's own, in the inventory, win.
    labels: BTreeMap<String, String>,
    /// Roles, as `kubectl get nodes` shows them [`worker`, for a worker].
    roles: Option<Vec<String>>,
    /// Taints, each `key=value:Effect` or `key:Effect`. A node's own win.
    taints: Vec<String>,
    /// Whether ordinary pods run on control planes [if there is no worker; else as they are].
    schedulable_control_planes: Option<bool>,
}

/// What we set, and so may take back.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Ours {
    labels: BTreeSet<String>,
    /// Each is `key:Effect`, which is what tells taints apart.
    taints: BTreeSet<String>,
    untainted_control_plane: bool,
}

fn parse_taint(written: &str) -> Result<Json> {
    let (pair, effect) = written.rsplit_once(':').unwrap_or_default();
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let Some(effect) = EFFECTS.iter().find(|known| known.eq_ignore_ascii_case(effect) && !key.is_empty())
    else {
        bail!(
            Code::Invalid,
            "the taint `{written}` is not `key=value:Effect`, with one of {}",
            EFFECTS.join(", ")
        )
    };
    let mut taint = json!({ "key": key, "effect": effect });
    if !value.is_empty() {
        taint["value"] = value.into();
    }
    Ok(taint)
}

fn identity(taint: &Json) -> String {
    format!("{}:{}", text(&taint["key"]), text(&taint["effect"]))
}

pub fn check(settings: &Nodes, problems: &mut Problems) {
    for (index, written) in settings.taints.iter().enumerate() {
        if let Err(error) = parse_taint(written) {
            problems.add(&format!("/nodes/taints/{index}"), error.message);
        }
    }
}

pub fn run(node: &Node, settings: &Nodes, timeout: TimeSpan) -> Result<()> {
    if let Some(earlier) = RollCall::BeforeJoins.of(node)?
        && patch(node, settings, &earlier)?.is_none()
    {
        return Ok(());
    }
    let mut tries_left = 10;
    loop {
        let object = NodeObject::once_registered(node, timeout)?;
        let Some(patch) = patch(node, settings, &object)? else { return Ok(()) };
        match kubectl::node(node).merge_patch(&patch) {
            Err(error) if error.code == Code::Conflict && tries_left > 0 => tries_left -= 1,
            result => return result.map(drop),
        }
    }
}

/// Workers may also have joined without being in the inventory.
fn has_no_worker() -> Result<bool> {
    Ok(inventory::workers()?.is_empty()
        && kubectl::objects("v1", "Node").labels(format!("!{CONTROL_PLANE}")).items()?.is_empty())
}

fn patch(node: &Node, settings: &Nodes, object: &NodeObject) -> Result<Option<Json>> {
    let noted =
        object.metadata.annotations.get(ANNOTATION).map(|text| serde_json::from_str(text)).transpose();
    let before: Ours =
        noted.with_context(|| format!("read the annotation {ANNOTATION}"))?.unwrap_or_default();

    let default_roles = Vec::from_iter((!node.is_control_plane()).then(|| "worker".to_owned()));
    let roles = settings.roles.as_ref().unwrap_or(&default_roles).iter();
    let mut wanted_labels: BTreeMap<_, _> =
        roles.map(|role| (format!("{ROLE}{role}"), String::new())).collect();
    wanted_labels.extend(settings.labels.clone());
    wanted_labels.extend(node.labels.clone());
    let mut wanted_taints = BTreeMap::new();
    for written in settings.taints.iter().chain(&node.taints) {
        let taint = parse_taint(written)?;
        wanted_taints.insert(identity(&taint), taint);
    }
    let mut ours = Ours {
        // kubeadm and its upgrades find control planes by this one, so it is never taken back.
        labels: wanted_labels.keys().filter(|key| *key != CONTROL_PLANE).cloned().collect(),
        taints: wanted_taints.keys().cloned().collect(),
        untainted_control_plane: false,
    };

    let (mut labels, mut taints) = (object.metadata.labels.clone(), object.spec.taints.clone());
    labels.retain(|key, _| !before.labels.contains(key));
    taints
        .retain(|taint| !before.taints.contains(&identity(taint)) || ours.taints.contains(&identity(taint)));
    let reserved = json!({ "key": CONTROL_PLANE, "effect": "NoSchedule" });
    if node.is_control_plane() && !ours.taints.contains(&identity(&reserved)) {
        let is_tainted = taints.iter().any(|taint| identity(taint) == identity(&reserved));
        let stated = settings.schedulable_control_planes;
        if stated.map_or_else(has_no_worker, Ok)? {
            ours.untainted_control_plane = is_tainted || before.untainted_control_plane;
            if is_tainted {
                taints.retain(|taint| identity(taint) != identity(&reserved));
                labels.remove(NOT_BALANCED);
            }
        } else if !is_tainted && (stated.is_some() || before.untainted_control_plane) {
            taints.push(reserved);
            labels.insert(NOT_BALANCED.into(), String::new());
        }
    }
    labels.extend(wanted_labels);
    for (name, taint) in wanted_taints {
        match taints.iter_mut().find(|old| identity(old) == name) {
            Some(old) if text(&old["value"]) == text(&taint["value"]) => {}
            Some(old) => *old = taint,
            None => taints.push(taint),
        }
    }

    let mut patch = Json::Null;
    for key in labels.keys().chain(object.metadata.labels.keys()) {
        if labels.get(key) != object.metadata.labels.get(key) {
            patch["metadata"]["labels"][key] = json!(labels.get(key));
        }
    }
    if taints != object.spec.taints {
        patch["spec"]["taints"] = taints.into();
        // The list is replaced whole, and controllers change it too.
        if let Some(version) = &object.metadata.resource_version {
            patch["metadata"]["resourceVersion"] = version.as_str().into();
        }
    }
    if ours != before {
        let note = (ours != Ours::default()).then(|| serde_json::to_string(&ours)).transpose()?;
        patch["metadata"]["annotations"][ANNOTATION] = note.into();
    }
    Ok(Some(patch).filter(|patch| !patch.is_null()))
}
