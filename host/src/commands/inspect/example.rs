//! The made-up environment and settings for which a module lists its stages.

use garboard_effect::{CONTROL_PLANE, Node, Secret, WORKER};
use garboard_environment::Environment;
use serde_json::{Value as Json, json};

use super::settings::target;

pub const NAME: &str = "example";

/// A schema may refer to itself, and comes from a stranger: these bound the work.
const DEEPEST: usize = 12;
const MOST_BYTES: usize = 1 << 20;

/// Each node is named after its role, so that a list of nodes that a module computes reads as one of groups.
pub fn environment() -> Environment {
    let node = |(role, address): (&str, &str)| Node {
        name: role.into(),
        groups: vec![role.into()],
        address: address.into(),
        cluster_address: address.into(),
        ..Node::default()
    };
    let mut environment = Environment::empty(NAME);
    environment.nodes = [(CONTROL_PLANE, "192.0.2.1"), (WORKER, "192.0.2.2")].map(node).into();
    environment
}

/// The schema's first example, or else the least that it requires.
pub fn settings(schema: &Json) -> Json {
    let mut settings = Maker { root: schema, room: MOST_BYTES }.value(schema, 0);
    settings.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()).for_each(give_handles);
    if settings.is_object() { settings } else { json!({}) }
}

/// As a run does for each `{ secret: NAME }`.
fn give_handles(value: &mut Json) {
    match value {
        Json::Object(fields) if fields.keys().eq(["secret"]) => *value = Secret(NAME.into()).to_json(),
        Json::Object(fields) => fields.values_mut().for_each(give_handles),
        Json::Array(items) => items.iter_mut().for_each(give_handles),
        _ => {}
    }
}

struct Maker<'a> {
    root: &'a Json,
    room: usize,
}

impl Maker<'_> {
    fn value(&mut self, schema: &Json, depth: usize) -> Json {
        if !self.spend(16) || depth > DEEPEST {
            return Json::Null;
        }
        let given = [&schema["examples"][0], &schema["default"], &schema["const"], &schema["enum"][0]];
        if let Some(given) = given.into_iter().find(|given| !given.is_null()) {
            return if self.spend(given.to_string().len()) { given.clone() } else { Json::Null };
        }
        let first = ["anyOf", "oneOf", "allOf"].into_iter().find_map(|key| schema[key].get(0));
        let other = target(self.root, schema).or(first);
        let mut value = other.map_or(Json::Null, |other| self.value(other, depth + 1));
        match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            _ if !(value.is_null() || value.is_object()) => {}
            Some("string") => value = NAME.into(),
            Some("integer" | "number") => value = schema["minimum"].as_i64().unwrap_or(1).max(1).into(),
            Some("boolean") => value = false.into(),
            Some("array") => value = json!([self.value(&schema["items"], depth + 1)]),
            _ if other.is_some() && schema["required"].is_null() => {}
            _ => {
                let mut fields = value.as_object_mut().map(std::mem::take).unwrap_or_default();
                for name in schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str) {
                    if !self.spend(name.len()) {
                        break;
                    }
                    fields.insert(name.into(), self.value(&schema["properties"][name], depth + 1));
                }
                value = fields.into();
            }
        }
        value
    }

    fn spend(&mut self, bytes: usize) -> bool {
        self.room = self.room.saturating_sub(bytes);
        self.room > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_required_setting_gets_a_value_of_its_kind() {
        let schema = json!({
            "type": "object",
            "required": ["level", "mode", "pools", "token"],
            "properties": {
                "level": { "type": "integer", "minimum": 3 },
                "mode": { "enum": ["fast", "safe"] },
                "pools": { "type": "array", "items": { "$ref": "#/$defs/Pool" } },
                "token": { "required": ["secret"], "properties": { "secret": { "type": "string" } } },
                "optional": { "type": "string" },
            },
            "$defs": { "Pool": { "required": ["name"], "properties": { "name": { "type": ["string", "null"] } } } },
        });
        let pools = json!([{ "name": "example" }]);
        let token = json!({ "$secret": "example" });
        assert_eq!(settings(&schema), json!({ "level": 3, "mode": "fast", "pools": pools, "token": token }));
        let given = json!({ "required": ["a"], "examples": [{ "a": [{ "secret": "key" }] }] });
        assert_eq!(settings(&given), json!({ "a": [token] }));
    }

    #[test]
    fn a_schema_that_multiplies_itself_gives_bounded_settings() {
        let names: Vec<_> = (0..50).map(|number| number.to_string()).collect();
        let properties: Json = names.iter().map(|name| (name.clone(), json!({ "$ref": "#" }))).collect();
        let made = settings(&json!({ "required": names, "properties": properties }));
        assert!(made.to_string().len() < MOST_BYTES);
    }
}
