//! A step's schema, which has a key for each operation; and what the schema of an argument says.

use std::borrow::Cow;

use garboard_sdk::{json, prelude::*};
use schemars::{Schema, SchemaGenerator, json_schema};

use crate::settings::{Map, Options, Rest};

/// The keys of [`Options`].
pub const OPTIONS: [&str; 14] = [
    "unless",
    "then",
    "env",
    "status",
    "show_output",
    "secret_output",
    "namespace",
    "ignore_fields",
    "prune",
    "recursive",
    "via",
    "insecure",
    "operation",
    "with",
];

/// These have all of their options beside them, so a map in their place is a slip, as in `run: echo a: b`.
const ONLY_SHORT: [&str; 3] = ["run", "read", "probe"];
const ALTERNATIVES: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// Another module's schema may refer to itself.
const DEEPEST: usize = 12;

/// A `{ render: TEXT }`.
struct Render;

impl JsonSchema for Render {
    fn schema_name() -> Cow<'static, str> {
        "Render".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object", "properties": { "render": { "type": "string" } }, "required": ["render"], "x-implied": true,
        })
    }
}

pub fn conditions(_: &mut SchemaGenerator) -> Schema {
    let one = json!({ "type": ["string", "boolean"], "minLength": 1 });
    json_schema!({ "anyOf": [one, { "type": "array", "items": one }] })
}

impl JsonSchema for Rest {
    fn schema_name() -> Cow<'static, str> {
        "Rest".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let render = generator.subschema_for::<Render>().to_value();
        let mut keys = Map::new();
        for (key, schema) in fields(&Options::json_schema(generator).to_value()) {
            let mut schema = schema.clone();
            match key.as_str() {
                "operation" | "with" => {}
                // A variable may be named `render`.
                "env" => renderable_inside(&mut schema, &render),
                _ => renderable(&mut schema, &render),
            }
            keys.insert(key.clone(), schema);
        }
        for operation in garboard_operations::all() {
            let described = operation.describe();
            let mut whole = inlined(&described["arguments"], &described["arguments"], 0);
            renderable_inside(&mut whole, &render);
            let short = short_key(&whole).map(|key| whole["properties"][key].clone());
            let mut schema = match short {
                Some(short) if ONLY_SHORT.contains(&operation.name()) => short,
                Some(short) => json!({ "anyOf": [short, whole] }),
                None => whole,
            };
            schema["description"] = format!("{}.", json::text(&described["summary"])).into();
            keys.insert(operation.name().into(), schema);
        }
        json_schema!({ "type": "object", "properties": keys })
    }
}

/// The argument that may be given in place of the whole map.
pub fn short_key(arguments: &Json) -> Option<&str> {
    arguments["x-short"].as_str()
}

fn fields(schema: &Json) -> impl Iterator<Item = (&String, &Json)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn target<'a>(root: &'a Json, schema: &Json) -> Option<&'a Json> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

/// A copy that refers to nothing, so that it can stand in another schema.
fn inlined(root: &Json, schema: &Json, depth: usize) -> Json {
    match schema {
        Json::Object(keywords) => {
            let referred = target(root, schema).filter(|_| depth < DEEPEST);
            let mut copy = referred.map_or_else(|| json!({}), |referred| inlined(root, referred, depth + 1));
            let is_root = std::ptr::eq(root, schema);
            for (keyword, inner) in keywords {
                if !(keyword.starts_with('$') || is_root && keyword == "title") {
                    copy[keyword] = inlined(root, inner, depth);
                }
            }
            copy
        }
        Json::Array(parts) => parts.iter().map(|part| inlined(root, part, depth)).collect(),
        other => other.clone(),
    }
}

fn renderable(schema: &mut Json, render: &Json) {
    renderable_inside(schema, render);
    let Some(keywords) = schema.as_object_mut() else { return };
    // These are looked for on the outside.
    let outer = ["description", "default"].into_iter().filter_map(|keyword| keywords.remove_entry(keyword));
    let mut either: Map = outer.collect();
    either.insert("anyOf".into(), json!([schema.take(), render]));
    *schema = either.into();
}

fn renderable_inside(schema: &mut Json, render: &Json) {
    let is_secret = is_secret(schema);
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties", Json::Object(each)) if !is_secret => {
                each.values_mut().for_each(|field| renderable(field, render));
            }
            ("items" | "additionalProperties", inner) => renderable(inner, render),
            (keyword, Json::Array(forms)) if ALTERNATIVES.contains(&keyword) => {
                forms.iter_mut().for_each(|form| renderable_inside(form, render));
            }
            _ => {}
        }
    }
}

fn is_secret(schema: &Json) -> bool {
    fields(schema).map(|(key, _)| key).eq(["secret"])
}

/// The forms that one value may take. With none, it may be anything.
#[derive(Clone)]
pub struct Shape<'a> {
    root: &'a Json,
    forms: Vec<&'a Json>,
}

impl<'a> Shape<'a> {
    pub fn of(root: &'a Json) -> Self {
        Self::gather(root, [root])
    }

    fn gather(root: &'a Json, schemas: impl IntoIterator<Item = &'a Json>) -> Self {
        let mut forms: Vec<_> = schemas.into_iter().filter(|schema| schema.is_object()).collect();
        let mut next = 0;
        while let Some(&form) = forms.get(next) {
            let alternatives = ALTERNATIVES.iter().flat_map(|keyword| json::items(&form[keyword]));
            for other in target(root, form).into_iter().chain(alternatives) {
                if !forms.iter().any(|known| std::ptr::eq(*known, other)) {
                    forms.push(other);
                }
            }
            next += 1;
        }
        Self { root, forms }
    }

    pub fn field(&self, key: &str) -> Self {
        let of = |form: &&'a Json| form["properties"].get(key).unwrap_or(&form["additionalProperties"]);
        Self::gather(self.root, self.forms.iter().map(of))
    }

    pub fn item(&self) -> Self {
        Self::gather(self.root, self.forms.iter().map(|form| &form["items"]))
    }

    pub fn has_field(&self, key: &str) -> bool {
        self.forms.iter().any(|form| form["properties"].get(key).is_some())
    }

    /// `kind` is a JSON Schema type. A secret is no `object`.
    pub fn takes(&self, kind: &str) -> bool {
        let names_it = |form: &&Json| {
            let is_named = form["type"] == kind || json::items(&form["type"]).iter().any(|one| one == kind);
            is_named && !(kind == "object" && is_secret(form))
        };
        self.is_open() || self.forms.iter().any(names_it)
    }

    /// Whether its text has a form of its own, such as a mode's octal digits, which a number's digits are not.
    pub fn has_pattern(&self) -> bool {
        self.forms.iter().any(|form| form["pattern"].is_string())
    }

    pub fn takes_secret(&self) -> bool {
        self.is_open() || self.forms.iter().any(|form| is_secret(form))
    }

    pub fn is_open(&self) -> bool {
        self.forms.iter().all(|form| form["type"].is_null())
    }

    /// The local paths in a value that are marked with this `x-local`, each with its pointer.
    pub fn locals(&self, kind: &str, value: &Json) -> Vec<(String, String)> {
        let is_marked = self.forms.iter().any(|form| form["x-local"] == kind);
        let below = |step: String, found: Vec<(String, String)>| {
            found.into_iter().map(move |(rest, path)| (format!("/{step}{rest}"), path))
        };
        match value {
            Json::String(path) if is_marked => vec![(String::new(), path.clone())],
            Json::Array(items) => {
                let shape = if is_marked { self.clone() } else { self.item() };
                let each = items.iter().enumerate();
                each.flat_map(|(index, item)| below(index.to_string(), shape.locals(kind, item))).collect()
            }
            Json::Object(each) if !self.is_open() => each
                .iter()
                .flat_map(|(key, inner)| below(key.clone(), self.field(key).locals(kind, inner)))
                .collect(),
            _ => Vec::new(),
        }
    }
}
