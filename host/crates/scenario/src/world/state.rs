//! All that a simulated world holds, and so all that lasts from one run to the next.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use garboard_effect::{Code, Result};
use garboard_state::{Stored, Values};
use serde_json::Value as Json;

use super::cluster::Cluster;
use super::disk::{Disk, ROOT};
use super::local::Local;
use crate::format::{Condition, Effects, OPERATOR, Which, is_path};
use crate::text::for_node;
use crate::{Scenario, Site};

/// Shorter random text could stand in a file by chance.
const SHORTEST_MASKED: usize = 6;

#[derive(Clone)]
pub struct State {
    /// By node, and [`OPERATOR`].
    pub disks: BTreeMap<String, Disk>,
    pub removed_locally: Vec<String>,
    /// Each with its machine.
    pub facts: BTreeSet<(String, String)>,
    /// Follow-ups, by node.
    pub owed: BTreeMap<String, BTreeSet<String>>,
    pub cluster: Cluster,
    pub values: Values,
    /// Generated secrets, and what was derived from them.
    pub random: Vec<String>,
}

impl State {
    pub fn new(site: &Site) -> Self {
        let (scenario, mut disks, mut facts) = (&site.scenario, BTreeMap::new(), BTreeSet::new());
        for (name, machine) in &scenario.machines {
            let (user, shared) = (machine.user.as_deref().unwrap_or(ROOT), &scenario.files[..]);
            let (home, shared) = match user {
                _ if name == OPERATOR => (site.environment.folder.to_string_lossy().into_owned(), &[][..]),
                ROOT => ("/root".into(), shared),
                _ => (format!("/home/{user}"), shared),
            };
            let mut disk = Disk::new(user, home);
            shared.iter().chain(&machine.files).for_each(|(path, file)| disk.place(path, file, name));
            disks.insert(name.clone(), disk);
            facts.extend(machine.facts.iter().map(|fact| owned(fact, name)));
        }
        let mut cluster = Cluster::new();
        scenario.kubernetes.objects.iter().for_each(|object| cluster.seed(object.clone()));
        let (removed_locally, owed, values, random) = Default::default();
        Self { disks, removed_locally, facts, owed, cluster, values, random }
    }

    pub fn disk(&self, machine: &str) -> Result<&Disk> {
        self.disks.get(machine).ok_or_else(|| no_node(machine))
    }

    pub fn disk_mut(&mut self, machine: &str) -> Result<&mut Disk> {
        self.disks.get_mut(machine).ok_or_else(|| no_node(machine))
    }

    pub fn local<'a>(&'a self, scenario: &'a Scenario) -> Result<Local<'a>> {
        Ok(Local { folder: &scenario.folder, disk: self.disk(OPERATOR)?, removed: &self.removed_locally })
    }

    /// A node sees its own facts and the operator's; the operator sees everyone's.
    pub fn holds(&self, condition: &Condition, machine: &str) -> bool {
        let is_so = |entry: &String| match entry {
            path if is_path(path) => {
                self.disk(machine).is_ok_and(|disk| disk.get(&for_node(path, machine), true).is_some())
            }
            fact if fact.contains('/') => self.facts.contains(&owned(fact, machine)),
            fact if machine == OPERATOR => self.facts.iter().any(|(_, name)| name == fact),
            fact => [machine, OPERATOR].iter().any(|machine| self.facts.contains(&owned(fact, machine))),
        };
        condition.when.iter().all(is_so) && !condition.unless.iter().any(is_so)
    }

    pub fn undergo(&mut self, effects: &Effects, machine: &str) -> Result<()> {
        effects.clears.iter().for_each(|fact| _ = self.facts.remove(&owned(fact, machine)));
        self.facts.extend(effects.sets.iter().map(|fact| owned(fact, machine)));
        let disk = self.disk_mut(machine)?;
        let removed: Vec<_> =
            effects.removes.iter().map(|path| disk.resolve(&for_node(path, machine), false)).collect();
        removed.iter().for_each(|path| disk.remove(path));
        effects.writes.iter().for_each(|(path, file)| disk.place(path, file, machine));
        self.removed_locally.extend(removed.into_iter().filter(|_| machine == OPERATOR));
        for which in &effects.deletes {
            let name = which.name.as_ref().map(|name| for_node(name, machine));
            self.cluster.delete_all(&Which { name, ..which.clone() });
        }
        for object in &effects.creates {
            // A node's name needs no escaping.
            let named = serde_json::from_str(&for_node(&object.to_string(), machine));
            self.cluster.seed(named.unwrap_or_else(|_| object.clone()));
        }
        Ok(())
    }

    /// Each part of the world as text, by its name. Random texts are numbered as they appear, so two
    /// worlds are alike if they differ only by chance, and not if one has two secrets for the other's one.
    pub fn parts(&self) -> BTreeMap<String, String> {
        let mut parts = BTreeMap::new();
        for (machine, disk) in &self.disks {
            for (path, file) in &disk.files {
                let path = path.strip_prefix(&format!("{}/", disk.home)).unwrap_or(path);
                let head = format!("{} {:04o} {}:{}", file.kind, file.mode, file.owner, file.group);
                parts.insert(format!("{path} on {machine}"), format!("{head}\n{}", readable(&file.content)));
            }
        }
        parts.extend(
            self.removed_locally.iter().map(|path| (format!("{path} on {OPERATOR}, removed"), "yes".into())),
        );
        parts.extend(
            self.facts.iter().map(|(machine, fact)| (format!("the fact {fact} on {machine}"), "set".into())),
        );
        for (node, names) in &self.owed {
            parts.extend(names.iter().map(|name| (format!("the follow-up {name} on {node}"), "owed".into())));
        }
        for object in self.cluster.objects() {
            parts.insert(Which::of(object).to_string(), format!("{:#}", comparable(object)));
        }
        for namespace in self.values.namespaces() {
            for key in self.values.keys(namespace) {
                let text = match self.values.get(namespace, key) {
                    Some(Stored::Plain(bytes)) => readable(bytes),
                    _ => "a secret".into(),
                };
                parts.insert(format!("the stored value {namespace}/{key}"), text);
            }
        }
        let mut met = Vec::new();
        for text in parts.values_mut() {
            for random in self.random.iter().rev().filter(|random| random.len() >= SHORTEST_MASKED) {
                if text.contains(random) {
                    met.extend((!met.contains(&random)).then_some(random));
                    let number = met.iter().take_while(|other| **other != random).count() + 1;
                    *text = text.replace(random, &format!("<generated {number}>"));
                }
            }
            *text += if text.ends_with('\n') { "" } else { "\n" };
        }
        parts
    }
}

/// Bytes that aren't UTF-8 are spelt out, so that they still differ.
pub fn readable(bytes: &[u8]) -> String {
    std::str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), str::to_owned)
}

/// With a Secret's data as `stringData`, and without the count of its changes.
pub fn comparable(object: &Json) -> Json {
    let mut object = object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("generation");
    }
    if object["kind"] == "Secret"
        && let Some(Json::Object(data)) = object.as_object_mut().and_then(|fields| fields.remove("data"))
    {
        let decoded = |value: Json| value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        object["stringData"] = data
            .into_iter()
            .map(|(key, value)| (key, readable(&decoded(value).unwrap_or_default())))
            .collect();
    }
    object
}

fn owned(fact: &str, machine: &str) -> (String, String) {
    let (machine, name) = fact.split_once('/').unwrap_or((machine, fact));
    (machine.into(), name.into())
}

fn no_node(name: &str) -> garboard_effect::Error {
    Code::Invalid.with(format!("the scenario has no node {name}"))
}
