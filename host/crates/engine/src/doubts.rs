//! Settings that fit their schema and may still be slips: keys left empty, and names of nodes.

use std::collections::BTreeMap;

use garboard_environment::{Environment, Workflow};
use serde_json::Value as Json;

use crate::explain::escape;

/// A schema's keyword. Its value `nodes` marks names of nodes or groups, and `node` one that must give a node.
const SELECTS: &str = "x-selects";

/// Each is kept by its JSON pointer.
#[derive(Default)]
pub(crate) struct Doubts {
    nulls: BTreeMap<String, Null>,
    /// With whether it must give a node.
    selectors: BTreeMap<String, (String, bool)>,
}

/// What the schemas of a null say.
#[derive(Default)]
struct Null {
    is_allowed: bool,
    takes_list: bool,
    takes_texts: bool,
    needs_text: bool,
    selects: bool,
    is_default_empty: Option<bool>,
}

fn takes(schema: &Json, kind: &str) -> bool {
    schema["type"] == kind || schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|it| it == kind))
}

impl Doubts {
    pub fn note(&mut self, pointer: &str, schema: &Json, value: &Json) {
        let selects = schema[SELECTS].as_str();
        let mut select = |step: &str, name: &str| {
            self.selectors.insert(format!("{pointer}{step}"), (name.to_owned(), selects == Some("node")));
        };
        match value {
            Json::Null => self.nulls.entry(pointer.to_owned()).or_default().note(schema),
            _ if selects.is_none() => {}
            Json::String(name) => select("", name),
            Json::Array(names) => {
                let names =
                    names.iter().enumerate().filter_map(|(index, name)| Some((index, name.as_str()?)));
                names.for_each(|(index, name)| select(&format!("/{index}"), name));
            }
            Json::Object(by_name) if schema["type"].is_null() || takes(schema, "object") => {
                by_name.keys().for_each(|name| select(&format!("/{}", escape(name)), name))
            }
            _ => {}
        }
    }

    /// Each with its pointer. `is_blank` tells a key with nothing after it from one that says `null`.
    pub fn problems(
        self,
        environment: &Environment,
        entry: &Workflow,
        is_blank: impl Fn(&str) -> bool,
    ) -> Vec<(String, String)> {
        let empty = self.nulls.into_iter().filter_map(|(pointer, null)| {
            let problem = null.problem(is_blank(&pointer))?;
            Some((pointer, problem.to_owned()))
        });
        let unknown = self.selectors.into_iter().filter_map(|(pointer, (name, needs_node))| {
            if let Err(error) = environment.check_selector(&name) {
                return Some((pointer, error.message));
            }
            let mut own = environment.nodes.iter().filter(|node| node.matches_any(&entry.nodes));
            (needs_node && environment.late_inventory.is_none() && !own.any(|node| node.matches(&name)))
                .then(|| (pointer, format!("`{name}` is none of this workflow's `nodes`; name one of them")))
        });
        empty.chain(unknown).collect()
    }
}

impl Null {
    fn note(&mut self, schema: &Json) {
        self.is_allowed |= takes(schema, "null");
        self.takes_list |= takes(schema, "array");
        let item = &schema["items"];
        let mut forms = item["anyOf"].as_array().into_iter().flatten().chain([item]);
        self.takes_texts |= forms.any(|form| takes(form, "string"));
        self.needs_text |= schema["minLength"].as_u64() > Some(0);
        self.selects |= schema[SELECTS].is_string();
        if let Some(default) = schema.get("default") {
            self.is_default_empty = Some(default.as_array().is_some_and(Vec::is_empty));
        }
    }

    /// An empty key counts as left out, which is a slip where that means something else than empty.
    fn problem(&self, is_blank: bool) -> Option<&'static str> {
        let is_usually_empty = self.is_default_empty.unwrap_or(!self.is_allowed && !self.takes_texts);
        match self {
            Self { selects: true, takes_list: true, .. } => {
                Some("it is empty; name nodes or groups, or `all`")
            }
            _ if !is_blank => None,
            Self { takes_list: true, .. } if !is_usually_empty => {
                Some("it has nothing after it; list its items, or remove the key for its default")
            }
            Self { needs_text: true, .. } | Self { selects: true, is_allowed: true, .. } => {
                Some("it has nothing after it; give it a value, or remove the key")
            }
            _ => None,
        }
    }
}
