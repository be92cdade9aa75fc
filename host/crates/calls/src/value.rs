//! Bytes and secrets: how they stand in JSON, where they are stored, and what can be made of them.

use serde::{Deserialize, Serialize};

/// The only key of a JSON object that stands for a secret.
pub const SECRET_KEY: &str = "$secret";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Intent {
    Observe,
    #[default]
    Change,
}

/// A handle. Only the gate knows its text.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Secret(pub String);

impl Secret {
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({ SECRET_KEY: self.0 })
    }

    pub fn from_json(json: &serde_json::Value) -> Option<Self> {
        let object = json.as_object().filter(|object| object.len() == 1)?;
        Some(Self(object.get(SECRET_KEY)?.as_str()?.to_owned()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Plain(Vec<u8>),
    Secret(Secret),
}

impl Default for Value {
    fn default() -> Self {
        Self::Plain(Vec::new())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Plain(text.into())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Store {
    Durable,
    ThisRun,
    /// `None` is the calling workflow's own.
    Outputs(Option<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum SecretOp {
    Generate { bytes: u32, encoding: String },
    Join(Vec<Value>),
    Fill(serde_json::Value),
    Transform { input: Value, how: String },
    Merge { document: Value, patch: serde_json::Value },
}
