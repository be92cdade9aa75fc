//! The types that the interfaces share.

use garboard_effect::{Code, Error, Intent, OrCode, Secret, Value};

use super::wit::types as wit;
use crate::{failure, guest::Guest};

impl wit::Host for Guest {}

impl Guest {
    /// Parsed JSON is many times larger than its text, so the text has a bound of its own.
    pub(super) fn parse(&self, text: &str, what: &str) -> garboard_effect::Result<serde_json::Value> {
        if text.len() > self.limits.output_bytes {
            return Err(failure::too_much_output("sent JSON of", &self.limits));
        }
        serde_json::from_str(text).or_code(Code::Invalid, format_args!("the {what} is not JSON"))
    }
}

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
