//! Bytes and secrets, and how they stand in JSON and in a settings schema.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{Code, Json, Result};

/// Stands for text that a workflow can use but not read. It is valid for one run.
///
/// In settings, the operator writes `{ secret: NAME }`. In a Kubernetes object it may stand
/// wherever a string does.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    #[serde(rename = "$secret")]
    pub(crate) handle: String,
}

/// Bytes that the workflow knows, or a secret that the host fills in.
///
/// In settings it is text, a whole number, a boolean or `{ secret: NAME }`.
#[derive(Debug, Clone)]
pub enum Value {
    /// Known bytes.
    Plain(Vec<u8>),
    /// A handle.
    Secret(Secret),
}

impl Value {
    /// The bytes. A secret is an error.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        match self {
            Self::Plain(bytes) => Ok(bytes),
            Self::Secret(_) => Err(Code::Invalid.with("the value is a secret, which a workflow can't read")),
        }
    }

    /// The bytes as UTF-8. A secret is an error.
    pub fn into_text(self) -> Result<String> {
        Ok(String::from_utf8(self.into_bytes()?)?)
    }

    /// The handle. Plain bytes are an error.
    pub fn into_secret(self) -> Result<Secret> {
        match self {
            Self::Secret(secret) => Ok(secret),
            Self::Plain(_) => Err(Code::Invalid.with("the value is not a secret")),
        }
    }
}

impl Default for Value {
    fn default() -> Self {
        Self::Plain(Vec::new())
    }
}

macro_rules! value_from {
    ($($type:ty => $convert:expr,)*) => {$(
        impl From<$type> for Value {
            fn from(from: $type) -> Self {
                let convert: fn($type) -> Self = $convert;
                convert(from)
            }
        }
    )*};
}

value_from! {
    &str => |text| Self::Plain(text.into()),
    String => |text| Self::Plain(text.into()),
    &String => |text| text.as_str().into(),
    &[u8] => |bytes| Self::Plain(bytes.into()),
    Vec<u8> => Self::Plain,
    &Vec<u8> => |bytes| Self::Plain(bytes.clone()),
    Secret => Self::Secret,
    &Secret => |secret| Self::Secret(secret.clone()),
    &Value => |value| value.clone(),
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Plain(bytes) => output.serialize_str(str::from_utf8(bytes).map_err(ser::Error::custom)?),
            Self::Secret(secret) => secret.serialize(output),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Json::deserialize(input)? {
            Json::String(text) => Ok(text.into()),
            Json::Bool(flag) => Ok(flag.to_string().into()),
            // A fraction is refused, since 1.10 would become 1.1.
            Json::Number(number) if !number.is_f64() => Ok(number.to_string().into()),
            other => Secret::deserialize(&other).map(Self::Secret).map_err(|_| {
                de::Error::custom(format!("{other} is neither text nor a secret; put it in quotes"))
            }),
        }
    }
}

impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "properties": { "secret": { "type": "string" } }, "required": ["secret"] })
    }
}

impl JsonSchema for Value {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Secret::json_schema(generator);
        schema.insert("type".into(), ["string", "integer", "boolean", "object"].as_slice().into());
        schema
    }
}
