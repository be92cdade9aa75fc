//! Between JSON and a template's values.

use garboard_sdk::{Code, Json, bail, ensure};
use minijinja::Value;
use minijinja::value::ValueKind;

use super::errors::{Result, explain};
use super::objects::Unknown;
use super::sealed::{self, Opener};
use super::{guards, results};

const SECRET: &str = "$secret";
const RENDER: &str = "render";

fn sole_text<'a>(json: &'a Json, key: &str) -> Option<&'a str> {
    json.as_object().filter(|map| map.len() == 1)?.get(key)?.as_str()
}

/// The text of a `{ render: TEXT }`.
pub fn template_of(json: &Json) -> Option<&str> {
    sole_text(json, RENDER)
}

pub fn holds_template(json: &Json) -> bool {
    match json {
        Json::Array(items) => items.iter().any(holds_template),
        Json::Object(fields) => template_of(json).is_some() || fields.values().any(holds_template),
        _ => false,
    }
}

/// `name` is that of the var or result. Without one the JSON was parsed from some text, and no map in it has a
/// meaning of its own.
pub fn from_json(json: &Json, name: Option<&str>) -> Result<Value> {
    if let Some(name) = name {
        if let Some(handle) = sole_text(json, SECRET) {
            return Ok(sealed::seal(sealed::HANDLE, sealed::admit(handle)?).into());
        } else if results::is_withheld(json) {
            return Ok(Unknown::named(name));
        }
    }
    Ok(match json {
        Json::Null => Value::from(()),
        Json::Bool(flag) => Value::from(*flag),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => whole.into(),
            (_, Some(whole)) => whole.into(),
            _ => number.as_f64().into(),
        },
        Json::String(text) => sealed::admit(text)?.into(),
        Json::Array(items) => items.iter().map(|item| from_json(item, name)).collect::<Result<Value>>()?,
        Json::Object(fields) => {
            let entry = |(key, json): (&String, &Json)| {
                Ok((Value::from(sealed::admit(key)?), from_json(json, name)?))
            };
            Value::from_pairs(fields.iter().map(entry).collect::<Result<Vec<_>>>()?)
        }
    })
}

/// The value must have passed [`guards::present_throughout`].
pub fn to_json(value: &Value, opener: &Opener) -> garboard_sdk::Result<Json> {
    Ok(match value.kind() {
        ValueKind::None => Json::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => match serde_json::from_str(&value.to_string()) {
            Ok(number) => number,
            Err(_) => bail!(Code::Invalid, "JSON has no number {value}"),
        },
        ValueKind::String => serde_json::to_value(opener.open(value.as_str().unwrap_or_default())?)?,
        ValueKind::Seq | ValueKind::Iterable => {
            let items = guards::items(value).map_err(|error| explain(&error))?;
            items.iter().map(|item| to_json(item, opener)).collect::<garboard_sdk::Result<Json>>()?
        }
        ValueKind::Map => {
            let mut map = serde_json::Map::new();
            for (key, value) in guards::pairs(value).map_err(|error| explain(&error))? {
                map.insert(key.to_string(), to_json(&value, opener)?);
            }
            let json = Json::Object(map);
            // The map may come from a node's output, and whoever gets it would act on these.
            let is_special =
                json.get(SECRET).is_some() || results::is_withheld(&json) || template_of(&json).is_some();
            ensure!(!is_special, Code::Invalid, "it gives a map that would pass for a secret or a template");
            json
        }
        _ => bail!(Code::Invalid, "it gives something that is not data, such as a macro"),
    })
}
