//! A scenario's world: how it starts, and what its conditions and effects mean there.

use std::collections::BTreeMap;

use garboard_effect::{Attributes, FileKind, Result};
use garboard_sim::{Cluster, File, Machine, OPERATOR, ROOT, Stored};
use serde_json::{Value as Json, json};

use crate::Site;
use crate::format::{Condition, Effects, FileSpec, Which, is_path};
use crate::text::for_node;

pub type World = garboard_sim::World<()>;

pub fn start(Site { scenario, environment, .. }: &Site) -> World {
    let mut world = World::default();
    world.show_folder(scenario.folder.clone());
    for (name, given) in &scenario.machines {
        let (user, shared) = (given.user.as_deref().unwrap_or(ROOT), &scenario.files[..]);
        let (machine, home, shared) = match user {
            _ if name == OPERATOR => {
                (&mut world.operator, environment.folder.to_string_lossy().into(), &[][..])
            }
            ROOT => (world.nodes.entry(name.clone()).or_default(), "/root".into(), shared),
            _ => (world.nodes.entry(name.clone()).or_default(), format!("/home/{user}"), shared),
        };
        machine.install(user, home);
        machine.unreachable = given.is_unreachable;
        shared.iter().chain(&given.files).for_each(|(path, file)| put(machine, name, path, file));
    }
    for (name, given) in &scenario.machines {
        given.facts.iter().for_each(|fact| set(&mut world, fact, name, true.into()));
    }
    world.cluster = Cluster::with_namespaces();
    scenario.kubernetes.objects.iter().for_each(|object| world.cluster.seed(object.clone()));
    if let Some(version) = scenario.kubernetes.version.as_deref().map(|it| it.trim_start_matches('v')) {
        let body =
            json!({ "major": "1", "minor": version.split('.').nth(1), "gitVersion": format!("v{version}") });
        world.cluster.server_info.insert("/version".into(), body.to_string());
    }
    let plain = |(key, text): &(String, String)| {
        (key.clone(), Stored { content: text.clone().into(), is_secret: false })
    };
    for (workflow, keys) in &scenario.state {
        keys.iter().map(plain).for_each(|(key, value)| world.store(workflow, &key, value));
    }
    let outputs =
        scenario.outputs.iter().map(|(id, keys)| (id.clone(), BTreeMap::from_iter(keys.iter().map(plain))));
    world.outputs_of = outputs.collect();
    world
}

/// A file as the scenario gives it. It belongs to the login user if it is in their home.
fn put(machine: &mut Machine<()>, name: &str, path: &str, spec: &FileSpec) {
    let resolved = machine.resolve(&for_node(path, name), spec.link.is_none());
    let owner = machine.owner_at(&resolved).to_owned();
    let (kind, content) = match &spec.link {
        Some(target) => (FileKind::Symlink, target.as_str()),
        None if spec.is_folder => (FileKind::Directory, ""),
        None => (FileKind::File, spec.content.as_deref().unwrap_or_default()),
    };
    let attributes = Attributes { mode: spec.mode, owner: spec.owner.clone(), group: spec.group.clone() };
    let file = File::new(kind, for_node(content, name).into(), &owner).with(attributes);
    machine.put(&resolved, &resolved, file, &owner);
}

/// A fact is `NAME`, on this machine, or `NODE/NAME`.
fn set(world: &mut World, fact: &str, machine: &str, value: Json) {
    let (machine, name) = fact.split_once('/').unwrap_or((machine, fact));
    world.machine_mut(machine).into_iter().for_each(|machine| machine.set(name, value.clone()));
}

/// A node sees its own facts and the operator's; the operator sees everyone's.
pub fn holds(world: &World, condition: &Condition, machine: &str) -> bool {
    let has = |machine: &str, fact: &str| world.machine(machine).is_ok_and(|it| it.facts.contains_key(fact));
    let is_so = |entry: &String| match entry.split_once('/') {
        _ if is_path(entry) => {
            world.machine(machine).is_ok_and(|it| it.get(&for_node(entry, machine), true).is_some())
        }
        Some((node, fact)) => has(node, fact),
        None if machine == OPERATOR => {
            has(OPERATOR, entry) || world.nodes.keys().any(|node| has(node, entry))
        }
        None => has(machine, entry) || has(OPERATOR, entry),
    };
    world.now >= condition.since && condition.when.iter().all(is_so) && !condition.unless.iter().any(is_so)
}

pub fn undergo(world: &mut World, effects: &Effects, name: &str) -> Result<()> {
    effects.clears.iter().for_each(|fact| set(world, fact, name, Json::Null));
    effects.sets.iter().for_each(|fact| set(world, fact, name, true.into()));
    for path in effects.removes.iter().map(|path| for_node(path, name)) {
        if name == OPERATOR { world.remove_locally(&path) } else { world.machine_mut(name)?.remove(&path) }
    }
    let machine = world.machine_mut(name)?;
    effects.writes.iter().for_each(|(path, file)| put(machine, name, path, file));
    for which in &effects.deletes {
        let which = Which { name: which.name.as_ref().map(|its| for_node(its, name)), ..which.clone() };
        world.cluster.delete_where(|object| which.matches(object));
    }
    for object in &effects.creates {
        // A node's name needs no escaping.
        let named = serde_json::from_str(&for_node(&object.to_string(), name));
        world.cluster.seed(named.unwrap_or_else(|_| object.clone()));
    }
    Ok(())
}

/// What a healthy cluster would soon report.
pub fn settled_status(object: &Json) -> Json {
    let replicas = object["spec"]["replicas"].as_u64().unwrap_or(1);
    let is = |condition: &str| json!([{ "type": condition, "status": "True" }]);
    match object["kind"].as_str().unwrap_or_default() {
        "Deployment" | "StatefulSet" => json!({
            "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas,
            "availableReplicas": replicas, "conditions": is("Available"),
        }),
        "DaemonSet" => {
            json!({ "desiredNumberScheduled": 1, "updatedNumberScheduled": 1, "numberReady": 1, "numberAvailable": 1 })
        }
        "Pod" => json!({ "phase": "Running", "conditions": is("Ready") }),
        "Job" => json!({ "succeeded": 1, "conditions": is("Complete") }),
        "Node" => json!({ "conditions": is("Ready") }),
        "Namespace" => json!({ "phase": "Active" }),
        "CustomResourceDefinition" => json!({ "conditions": is("Established") }),
        kind if kind.ends_with("AccessReview") => json!({ "allowed": true }),
        _ => Json::Null,
    }
}
