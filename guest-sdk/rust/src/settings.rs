//! Types for a workflow's settings, and their schema.

use std::{borrow::Cow, ops::Deref, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, de::DeserializeOwned};

use crate::{Code, Json, Result};

/// The settings of a workflow that takes none.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// A duration such as `90s`, `5m` or `1h 30m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeSpan(pub Duration);

impl From<TimeSpan> for Duration {
    fn from(span: TimeSpan) -> Self {
        span.0
    }
}

impl From<Duration> for TimeSpan {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl Serialize for TimeSpan {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(&humantime::format_duration(self.0))
    }
}

impl<'de> Deserialize<'de> for TimeSpan {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        humantime::parse_duration(&text)
            .map(Self)
            .map_err(|_| de::Error::custom(format!("`{text}` is not a duration such as 90s or 5m")))
    }
}

/// Permission bits, written as quoted octal digits: `"0644"`.
///
/// A bare number is refused, since YAML's versions disagree on whether 0644 is octal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mode(pub u32);

impl From<Mode> for u32 {
    fn from(mode: Mode) -> Self {
        mode.0
    }
}

impl From<u32> for Mode {
    fn from(bits: u32) -> Self {
        Self(bits)
    }
}

impl Serialize for Mode {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(&format_args!("{:04o}", self.0))
    }
}

impl<'de> Deserialize<'de> for Mode {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        match u32::from_str_radix(&text, 8) {
            Ok(bits) if bits <= 0o7777 => Ok(Self(bits)),
            _ => Err(de::Error::custom(format!("`{text}` is not a mode such as \"0644\""))),
        }
    }
}

macro_rules! text_schema {
    ($type:ident, $example:literal, $pattern:literal) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "pattern": $pattern, "examples": [$example] })
            }
        }
    };
}

text_schema!(Mode, "0644", "^0?[0-7]{3,4}$");
text_schema!(
    TimeSpan,
    "5m",
    r"^([0-9]+(\.[0-9]+)? ?(ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?) ?)+$"
);

/// A list that may be written as its only item.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'a, T> IntoIterator for &'a OneOrMany<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let written = Json::deserialize(input)?;
        let items = written.as_array().map_or(std::slice::from_ref(&written), Vec::as_slice);
        items.iter().map(T::deserialize).collect::<Result<_, _>>().map(Self).map_err(de::Error::custom)
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany_{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [item, { "type": "array", "items": item }] })
    }
}

pub(crate) fn parse<T: DeserializeOwned>(settings: &Json) -> Result<T> {
    T::deserialize(settings).map_err(|cause| Code::Invalid.with(format!("bad settings: {cause}")))
}

pub(crate) fn schema<T: JsonSchema>() -> Json {
    let mut schema = SchemaGenerator::default().into_root_schema_for::<T>().to_value();
    refuse_unknown_keys(&mut schema, true);
    schema
}

/// Closes every struct's schema, so that a misspelt key is an error even without `deny_unknown_fields`.
/// `whole` is false for a flattened part, which describes only some of its object's keys.
fn refuse_unknown_keys(schema: &mut Json, whole: bool) {
    const ALTERNATIVES: [&str; 3] = ["oneOf", "anyOf", "allOf"];
    let Some(schema) = schema.as_object_mut() else { return };
    let is_struct = schema.contains_key("properties");
    let is_decided =
        schema.contains_key("additionalProperties") || schema.contains_key("unevaluatedProperties");
    if whole && is_struct && !is_decided {
        let has_parts = ALTERNATIVES.iter().any(|key| schema.contains_key(*key));
        schema.insert(
            if has_parts { "unevaluatedProperties" } else { "additionalProperties" }.into(),
            false.into(),
        );
    }
    for (key, child) in schema {
        match (key.as_str(), child) {
            ("properties" | "patternProperties" | "$defs", Json::Object(schemas)) => {
                schemas.values_mut().for_each(|schema| refuse_unknown_keys(schema, true));
            }
            (key, Json::Array(parts)) if ALTERNATIVES.contains(&key) => {
                let whole = whole && !is_struct && key != "allOf";
                parts.iter_mut().for_each(|part| refuse_unknown_keys(part, whole));
            }
            ("items" | "additionalProperties", child) => refuse_unknown_keys(child, true),
            _ => {}
        }
    }
}
