//! Makes a schema of finished values fit one file as it is written: any value may be a var or empty, and
//! any key may be left to a base file.

use serde_json::{Value as Json, json};

/// `home` is the pointer at which the schema will stand.
pub fn for_editors(schema: &mut Json, home: &str) {
    let Some(keywords) = schema.as_object_mut() else { return };
    for dropped in ["required", "$schema", "$id"] {
        keywords.remove(dropped);
    }
    // With nothing required, a value can fit several alternatives.
    if let Some(alternatives) = keywords.remove("oneOf") {
        keywords.insert("anyOf".into(), alternatives);
    }
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("$ref", Json::String(target)) => *target = target.replacen('#', home, 1),
            ("$defs" | "definitions", Json::Object(schemas)) => {
                schemas.values_mut().for_each(|schema| for_editors(schema, home));
            }
            ("anyOf" | "allOf", Json::Array(schemas)) => {
                schemas.iter_mut().for_each(|schema| for_editors(schema, home));
            }
            ("properties" | "patternProperties", Json::Object(schemas)) => {
                schemas.values_mut().for_each(|schema| for_value(schema, home));
            }
            ("items" | "additionalProperties", schema) => for_value(schema, home),
            _ => {}
        }
    }
}

fn for_value(schema: &mut Json, home: &str) {
    if schema.is_object() {
        for_editors(schema, home);
        *schema = or_var(schema.take());
    }
}

/// The description stays outside, where editors look for it.
pub fn or_var(mut schema: Json) -> Json {
    let description = schema.as_object_mut().and_then(|keywords| keywords.remove("description"));
    let mut either = json!({ "anyOf": [schema, { "$ref": "#/$defs/var" }] });
    description.into_iter().for_each(|description| either["description"] = description);
    either
}
