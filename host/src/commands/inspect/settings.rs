//! A module's settings, read from its JSON Schema.

use serde_json::Value as Json;

use crate::view::{Page, Tone, text::clean};

/// A schema may refer to itself, and comes from a stranger: these bound the walk.
const DEEPEST: usize = 6;
const MOST_VISITS: usize = 20_000;

struct Setting {
    path: String,
    kinds: String,
    is_required: bool,
    default: Option<String>,
    description: String,
}

/// The settings, and whether there are more than those.
fn list(schema: &Json) -> (Vec<Setting>, bool) {
    let mut walk = Walk { root: schema, visits: 0, inside: Vec::new(), found: Vec::new() };
    walk.properties(schema, "");
    (walk.found, walk.visits > MOST_VISITS)
}

pub fn write(page: &mut Page, schema: &Json) {
    let (settings, is_cut) = list(schema);
    for Setting { path, kinds, is_required, default, description } in &settings {
        let facts = match default {
            _ if *is_required => format!("{kinds}, required"),
            Some(default) => format!("{kinds}, default {default}"),
            None => kinds.clone(),
        };
        page.led(2, (Tone::Info, &format!("{path}  ")), Tone::Faint, &clean(&facts));
        if !description.is_empty() {
            page.line(6, Tone::Plain, description);
        }
    }
    if is_cut {
        page.line(2, Tone::Faint, "and more: --json gives the whole schema");
    } else if settings.is_empty() {
        page.line(2, Tone::Plain, if schema.is_null() { "It takes none." } else { "Its schema names none." });
    }
}

/// A page of reference. Descriptions are Markdown already, so only what would break the table is escaped.
pub fn markdown(name: &str, schema: &Json) -> String {
    let cell = |text: &str| clean(text).replace('|', "\\|").replace('<', "&lt;");
    let mut page = format!(
        "# Settings of `{}`\n\nMade by `garboard inspect --markdown`. Some defaults stand in brackets, under the meaning.\n\n\
         | setting | takes | default | meaning |\n|---|---|---|---|\n",
        cell(name)
    );
    for Setting { path, kinds, is_required, default, description } in list(schema).0 {
        let default = match default {
            _ if is_required => "required".into(),
            Some(default) => format!("`{default}`"),
            None => String::new(),
        };
        let cells = [format!("`{path}`"), kinds, default, description].map(|text| cell(&text));
        page += &format!("| {} |\n", cells.join(" | "));
    }
    page
}

struct Walk<'a> {
    root: &'a Json,
    visits: usize,
    /// The objects whose properties are being listed.
    inside: Vec<&'a Json>,
    found: Vec<Setting>,
}

impl<'a> Walk<'a> {
    fn properties(&mut self, schema: &'a Json, path: &str) {
        let shapes = self.shapes(schema, 0);
        let has_alternatives = shapes.iter().any(|shape| shape["oneOf"].is_array());
        for shape in shapes.into_iter().filter(|shape| path.is_empty() || !is_secret(shape)) {
            if self.inside.len() > DEEPEST || self.inside.iter().any(|outer| std::ptr::eq(*outer, shape)) {
                continue;
            }
            self.inside.push(shape);
            let dot = if path.is_empty() { "" } else { "." };
            for (name, property) in shape["properties"].as_object().into_iter().flatten() {
                if self.visits > MOST_VISITS {
                    break;
                }
                // The one key of an alternative is a choice, not a need.
                let is_choice =
                    has_alternatives && shape["properties"].as_object().is_some_and(|all| all.len() == 1);
                let is_required = !is_choice
                    && shape["required"]
                        .as_array()
                        .is_some_and(|names| names.iter().any(|other| other == name));
                let path = format!("{path}{dot}{name}");
                self.setting(property, &path, is_required, is_choice.then_some(shape));
                // Its keys are those of a setting that is listed already.
                if property["x-like"].is_null() {
                    self.properties(property, &path);
                }
            }
            for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
                if shape[key].is_object() {
                    self.properties(&shape[key], &format!("{path}{step}"));
                }
            }
            self.inside.pop();
        }
    }

    fn setting(&mut self, schema: &'a Json, path: &str, is_required: bool, choice: Option<&'a Json>) {
        let shapes = self.shapes(schema, 0);
        let mut kinds: Vec<String> = Vec::new();
        for kind in shapes.iter().flat_map(|shape| kinds_of(shape)).take(64) {
            if kind != "null" && !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        let description =
            shapes.iter().chain(&choice).find_map(|shape| shape["description"].as_str()).unwrap_or_default();
        self.found.push(Setting {
            path: path.into(),
            kinds: if kinds.is_empty() { "anything".into() } else { kinds.join(" or ") },
            is_required,
            default: Some(&schema["default"]).filter(|default| !default.is_null()).map(Json::to_string),
            description: description.split_whitespace().collect::<Vec<_>>().join(" "),
        });
    }

    /// The schema, what it refers to within the same document, and its alternatives.
    fn shapes(&mut self, schema: &'a Json, depth: usize) -> Vec<&'a Json> {
        self.visits += 1;
        if depth > DEEPEST || self.visits > MOST_VISITS || schema["x-implied"] == true {
            return Vec::new();
        }
        let alternatives =
            ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        let mut shapes = vec![schema];
        for other in target(self.root, schema).into_iter().chain(alternatives) {
            shapes.extend(self.shapes(other, depth + 1));
        }
        shapes
    }
}

/// What its `$ref` names.
pub fn target<'a>(root: &'a Json, schema: &Json) -> Option<&'a Json> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn is_secret(shape: &Json) -> bool {
    shape["properties"].as_object().is_some_and(|properties| properties.keys().eq(["secret"]))
}

fn kinds_of(shape: &Json) -> Vec<String> {
    let word = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let name = |kind: &Json| match word(kind).as_str() {
        "array" => "list".into(),
        "object" if is_secret(shape) => "{ secret: NAME }".into(),
        "object" => "map".into(),
        "string" => "text".into(),
        other => other.to_owned(),
    };
    match (shape.get("const"), shape["enum"].as_array(), &shape["type"]) {
        (Some(value), ..) => vec![value.to_string()],
        (_, Some(values), _) => values.iter().map(Json::to_string).collect(),
        (.., Json::Array(kinds)) => kinds.iter().map(name).collect(),
        (.., Json::Null) => Vec::from_iter(is_secret(shape).then(|| name(&"object".into()))),
        (.., kind) => vec![name(kind)],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn written(schema: &Json) -> String {
        let mut page = Page::default();
        write(&mut page, schema);
        page.take()
    }

    #[test]
    fn nested_settings_are_listed_by_path_and_cycles_end() {
        let schema = json!({
            "required": ["pools"],
            "properties": { "pools": { "type": "array", "description": "Sets of\nnodes.", "items": { "$ref": "#/$defs/Pool" } } },
            "$defs": { "Pool": { "type": "object", "properties": {
                "disk": { "enum": ["ssd", "hdd"], "default": "ssd" },
                "spare": { "anyOf": [{ "$ref": "#/$defs/Pool" }, { "type": "null" }] },
            } } },
        });
        let expected = "  pools  list, required\n      Sets of nodes.\n  pools[].disk  \"ssd\" or \"hdd\", default \"ssd\"\n  pools[].spare  map\n";
        assert_eq!(written(&schema), expected);
    }

    #[test]
    fn a_value_that_may_be_a_secret_shows_its_other_kinds_too() {
        let value = json!({ "type": ["string", "object", "null"], "properties": { "secret": {} } });
        assert_eq!(written(&json!({ "properties": { "it": value } })), "  it  text or { secret: NAME }\n");
    }

    #[test]
    fn a_schema_that_multiplies_itself_is_cut_short() {
        let schema = json!({ "anyOf": vec![json!({ "$ref": "#" }); 200] });
        assert!(written(&schema).contains("--json gives the whole schema"));
    }
}
