//! Comparing two worlds.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value as Json;

use crate::{File, OPERATOR, World};

/// Shorter random text could stand in a file by chance.
const SHORTEST_MASKED: usize = 6;

/// Each part of a world as text, by its name. Scenarios use these names, so they never change.
pub type Parts = BTreeMap<String, String>;

/// A part that two worlds don't share.
pub struct Difference {
    pub name: String,
    pub expected: Option<String>,
    pub seen: Option<String>,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shown = |text: &Option<String>| text.as_ref().map_or("absent".into(), |text| format!("{text:?}"));
        write!(f, "{}: {} against {}", self.name, shown(&self.expected), shown(&self.seen))
    }
}

pub fn differences(expected: &Parts, seen: &Parts) -> Vec<Difference> {
    let names: BTreeSet<_> = expected.keys().chain(seen.keys()).collect();
    let differing = names.into_iter().filter(|name| expected.get(*name) != seen.get(*name));
    let difference = |name: &String| Difference {
        name: name.clone(),
        expected: expected.get(name).cloned(),
        seen: seen.get(name).cloned(),
    };
    differing.map(difference).collect()
}

impl<Info> World<Info> {
    /// One line for each thing that differs, apart from the clock and random texts.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        self.compare(other).iter().map(Difference::to_string).collect()
    }

    #[doc(hidden)]
    pub fn compare(&self, seen: &Self) -> Vec<Difference> {
        differences(&self.parts(), &seen.parts())
    }

    /// Random texts are numbered as they appear, so two worlds are alike if they differ only by chance, and
    /// not if one has two secrets for the other's one.
    pub(crate) fn parts(&self) -> Parts {
        let mut parts = Vec::new();
        let mut add = |name: String, text: String| parts.push((name, text));
        let nodes = self.nodes.iter().map(|(name, node)| (name.as_str(), node));
        for (name, machine) in nodes.chain([(OPERATOR, &self.operator)]) {
            for (path, File { kind, content, mode, owner, group }) in &machine.files {
                let path = machine.in_home(path).unwrap_or(path);
                add(
                    format!("{path} on {name}"),
                    format!("{kind} {mode:04o} {owner}:{group}\n{}", readable(content)),
                );
            }
            machine
                .facts
                .iter()
                .for_each(|(fact, it)| add(format!("the fact {fact} on {name}"), it.to_string()));
            machine
                .owed
                .iter()
                .for_each(|owed| add(format!("the follow-up {owed} on {name}"), "owed".into()));
            add(format!("whether {name} is unreachable"), machine.unreachable.to_string());
        }
        self.removed_locally
            .iter()
            .for_each(|path| add(format!("{path} on {OPERATOR}, removed"), "yes".into()));
        self.facts.iter().for_each(|(fact, value)| add(format!("the fact {fact}"), value.to_string()));
        self.cluster.objects().for_each(|object| add(title(object), format!("{:#}", comparable(object))));
        add("whether the API is unreachable".into(), self.cluster.unreachable.to_string());
        for (namespace, keys) in self.namespaces("the workflow") {
            // The host strikes a deleted object from its set only when it next looks.
            let is_set =
                |key: &str| namespace == garboard_state::HOST && key.starts_with(garboard_gate::SET_KEYS);
            keys.iter().filter(|(key, _)| !is_set(key)).for_each(|(key, it)| {
                add(format!("the stored value {namespace}/{key}"), readable(&it.content))
            });
        }
        let mut met = Vec::new();
        let mut masked = |text: String| self.masked(text, &mut met);
        parts.into_iter().map(|(name, text)| (masked(name), masked(text))).collect()
    }

    /// `met` are the random texts that have their numbers already.
    pub(crate) fn masked<'a>(&'a self, mut text: String, met: &mut Vec<&'a str>) -> String {
        let sought = self.randoms.iter().filter(|random| random.len() >= SHORTEST_MASKED);
        let mut found: Vec<_> = sought.filter_map(|random| Some((text.find(random)?, random))).collect();
        found.sort_by_key(|(at, random)| (*at, std::cmp::Reverse(random.len())));
        for (_, random) in found {
            if text.contains(random) {
                met.extend((!met.contains(&&**random)).then_some(&**random));
                let number = met.iter().take_while(|other| *other != random).count() + 1;
                text = text.replace(random, &format!("<generated {number}>"));
            }
        }
        text
    }
}

/// Bytes that aren't UTF-8 are spelt out, so that they still differ.
pub fn readable(bytes: &[u8]) -> String {
    std::str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), str::to_owned)
}

/// Such as `Deployment web/app`.
pub fn title(object: &Json) -> String {
    let text = |json: &'_ Json| json.as_str().unwrap_or_default().to_owned();
    let namespace = object["metadata"]["namespace"].as_str().map(|namespace| format!("{namespace}/"));
    format!(
        "{} {}{}",
        text(&object["kind"]),
        namespace.unwrap_or_default(),
        text(&object["metadata"]["name"])
    )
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
