//! Checks a custom resource against a definition that no server has yet: its fields' names and types.

use serde_json::Value as Json;

/// Only what the server would surely refuse. It quotes no value.
pub fn mistake(definition: &Json, object: &Json) -> Option<String> {
    let (_, version) = object["apiVersion"].as_str()?.split_once('/')?;
    let version = definition["spec"]["versions"].as_array()?.iter().find(|it| it["name"] == version)?;
    mistake_at("", object, &version["schema"]["openAPIV3Schema"])
}

fn mistake_at(path: &str, value: &Json, schema: &Json) -> Option<String> {
    let fits = matches!(
        (schema["type"].as_str()?, value),
        (_, Json::Null)
            | ("object", Json::Object(_))
            | ("array", Json::Array(_))
            | ("string", Json::String(_))
            | ("boolean", Json::Bool(_))
            | ("number" | "integer", Json::Number(_))
    );
    if !fits {
        return Some(format!("{path} must be of type {}", schema["type"]));
    }
    match value {
        Json::Array(items) => (items.iter().enumerate())
            .find_map(|(index, item)| mistake_at(&format!("{path}[{index}]"), item, &schema["items"])),
        Json::Object(fields) => {
            let is_whole_object = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
            let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true;
            fields.iter().find_map(|(name, value)| {
                let path = format!("{path}.{name}");
                match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                    _ if is_whole_object && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") => {
                        None
                    }
                    Some(schema) => mistake_at(&path, value, schema),
                    None => (!is_open).then(|| format!("{path} is not a field of its definition")),
                }
            })
        }
        _ => None,
    }
}
