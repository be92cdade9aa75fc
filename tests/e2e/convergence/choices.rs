//! Seeded choices, some of which change from each edition of a manifest to the next.
//!
//! A manifest is a function of its choices, so every edition is valid, and a changed choice is an edit:
//! it adds, drops, changes, reorders or renames something.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value as Json;

/// The share of its choices that an edition draws again. With none, an object can only change hands.
const PERCENT_REDRAWN: [usize; 5] = [0, 10, 30, 50, 80];

pub fn below(what: impl Hash, bound: usize) -> usize {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    (hasher.finish() % bound as u64) as usize
}

/// The choices for one part of one edition of one object.
pub struct Choices {
    seed: u64,
    edition: usize,
    path: String,
}

impl Choices {
    pub fn new(seed: u64, edition: usize) -> Self {
        Self { seed, edition, path: String::new() }
    }

    pub fn at(&self, part: &str) -> Self {
        Self { path: format!("{}/{part}", self.path), ..*self }
    }

    /// The same in every edition, for a field that Kubernetes lets nobody change.
    pub fn immutable(&self) -> Self {
        Self { edition: 0, path: self.path.clone(), ..*self }
    }

    pub fn below(&self, name: &str, bound: usize) -> usize {
        let is_redrawn = |edition: &usize| {
            let percent = PERCENT_REDRAWN[below((self.seed, edition), PERCENT_REDRAWN.len())];
            below((self.seed, edition, &self.path, name, "redrawn"), 100) < percent
        };
        let drawn = (1..=self.edition).rev().find(is_redrawn);
        below((self.seed, drawn, &self.path, name), bound)
    }

    /// One item of an array. Null leaves the field out.
    pub fn pick(&self, name: &str, options: Json) -> Json {
        options[self.below(name, options.as_array().unwrap().len())].clone()
    }

    pub fn maybe(&self, name: &str, value: Json) -> Json {
        if self.below(name, 3) == 0 { Json::Null } else { value }
    }

    /// An item for some of `slots`, in any order, or null for none. Each item is given its slot's
    /// choices, and a name that starts with the slot's.
    pub fn list(&self, name: &str, slots: &[&str], item: impl Fn(&Self, &str) -> Json) -> Json {
        let kept: Vec<_> = slots.iter().copied().filter(|slot| self.at(name).below(slot, 5) < 3).collect();
        if kept.is_empty() { Json::Null } else { self.items(name, kept, item) }
    }

    /// A list that always has the first slot.
    pub fn filled(&self, name: &str, slots: &[&str], item: impl Fn(&Self, &str) -> Json) -> Json {
        let is_kept = |slot: &&str| *slot == slots[0] || self.at(name).below(slot, 2) == 0;
        self.items(name, slots.iter().copied().filter(is_kept).collect(), item)
    }

    /// A list of names.
    pub fn names(&self, name: &str, slots: &[&str]) -> Json {
        self.list(name, slots, |_, name| name.into())
    }

    /// A map from names to short texts.
    pub fn map(&self, name: &str, slots: &[&str]) -> Json {
        let names = self.names(name, slots);
        let entry = |key: &Json| {
            let key = key.as_str().unwrap();
            (key.to_owned(), ["red", "green", "80", ""][self.at(name).at(key).below("value", 4)])
        };
        names.as_array().map_or(Json::Null, |names| names.iter().map(entry).collect())
    }

    fn items(&self, name: &str, mut slots: Vec<&str>, item: impl Fn(&Self, &str) -> Json) -> Json {
        slots.sort_by_key(|slot| self.at(name).at(slot).below("rank", 100));
        let named = |slot: &str| {
            let choices = self.at(name).at(slot);
            item(&choices, &format!("{slot}{}", if choices.below("renamed", 4) == 0 { "-2" } else { "" }))
        };
        slots.into_iter().map(named).collect()
    }
}

/// The fields of both objects. `more` may be null.
pub fn with(mut object: Json, more: Json) -> Json {
    if let Json::Object(more) = more {
        object.as_object_mut().unwrap().extend(more);
    }
    object
}

pub fn without_nulls(value: Json) -> Json {
    match value {
        Json::Array(items) => items.into_iter().map(without_nulls).collect(),
        Json::Object(fields) => {
            let kept = fields.into_iter().filter(|(_, value)| !value.is_null());
            kept.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        other => other,
    }
}
