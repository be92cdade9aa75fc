//! What the code of `garboard inspect --wrappers rust` is built on.

use serde::{Serialize, Serializer, de::DeserializeOwned, ser};

use crate::{Code, Context, Json, Result, ensure};

/// An operation's arguments. One that JSON can't hold fails the call.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Arguments {
    members: serde_json::Map<String, Json>,
    fault: Option<String>,
}

impl Arguments {
    /// With this argument set.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        match serde_json::to_value(value) {
            Ok(value) => drop(self.members.insert(key.into(), value)),
            Err(cause) => self.fault = Some(format!("the argument `{key}`: {cause}")),
        }
        self
    }
}

impl Serialize for Arguments {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match &self.fault {
            Some(fault) => Err(ser::Error::custom(fault)),
            None => self.members.serialize(output),
        }
    }
}

/// A field of an operation's result. One that a plan can't know is `Withheld`.
pub fn field<T: DeserializeOwned>(result: &Json, key: &str) -> Result<T> {
    let value = &result[key];
    ensure!(value.get("$withheld").is_none(), Code::Withheld, "an operation's `{key}` is known after apply");
    T::deserialize(value).with_context(|| format!("read `{key}` of an operation's result"))
}
