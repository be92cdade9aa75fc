//! The types that the interfaces share.

use garboard_effect::{Code, Error, Intent, Secret, Value};

use super::wit::types as wit;
use crate::guest::Guest;

impl wit::Host for Guest {}

impl From<Error> for wit::Error {
    fn from(Error { code, message, details }: Error) -> Self {
        Self { code: code.to_string(), message, details: details.map(|details| details.to_string()) }
    }
}

impl From<wit::Error> for Error {
    fn from(wit::Error { code, message, details }: wit::Error) -> Self {
        // Details that aren't JSON are still worth showing.
        let details = details.map(|text| serde_json::from_str(&text).unwrap_or_else(|_| text.into()));
        Self { code: Code::parse(&code), message, details }
    }
}

impl From<wit::Intent> for Intent {
    fn from(intent: wit::Intent) -> Self {
        match intent {
            wit::Intent::Observe => Self::Observe,
            wit::Intent::Change => Self::Change,
        }
    }
}

impl From<Secret> for wit::Secret {
    fn from(Secret(handle): Secret) -> Self {
        Self { handle }
    }
}

impl From<wit::Secret> for Secret {
    fn from(secret: wit::Secret) -> Self {
        Self(secret.handle)
    }
}

impl From<Value> for wit::Value {
    fn from(value: Value) -> Self {
        match value {
            Value::Plain(bytes) => Self::Plain(bytes),
            Value::Secret(secret) => Self::Secret(secret.into()),
        }
    }
}

impl From<wit::Value> for Value {
    fn from(value: wit::Value) -> Self {
        match value {
            wit::Value::Plain(bytes) => Self::Plain(bytes),
            wit::Value::Secret(secret) => Self::Secret(secret.into()),
        }
    }
}
