//! Host calls in a test: each goes to the real gate. This only translates, and tells the kit what is asked.

mod exec;
mod files;
mod http;
mod kubectl;
mod small;

use garboard_effect as effect;

pub use self::{exec::*, files::*, http::*, kubectl::*, small::*};
use super::Intent;
use crate::{Code, Error, Secret, Value};

/// Waits for the gate's answer to an expression that uses `host`. What it names is moved there.
macro_rules! ask {
    ($host:ident => $call:expr) => {
        crate::testing::instance::ask(move |$host| async move { $call.await })
    };
}
use ask;

// The gate's error is a standard one, so a bare `?` would lose its code: always go through this.
pub fn lift_error(effect::Error { code, message, details }: effect::Error) -> Error {
    Error { code: Code::parse(&code.to_string()), message, details }
}

pub fn lower_error(Error { code, message, details }: Error) -> effect::Error {
    effect::Error { code: effect::Code::parse(code.as_str()), message, details }
}

impl From<Intent> for effect::Intent {
    fn from(intent: Intent) -> Self {
        match intent {
            Intent::Observe => Self::Observe,
            Intent::Change => Self::Change,
        }
    }
}

fn lower_secret(secret: &Secret) -> effect::Secret {
    effect::Secret(secret.handle.clone())
}

fn lower_value(value: &Value) -> effect::Value {
    match value {
        Value::Plain(bytes) => effect::Value::Plain(bytes.clone()),
        Value::Secret(secret) => effect::Value::Secret(lower_secret(secret)),
    }
}

fn lower_values(values: &[(String, Value)]) -> Vec<(String, effect::Value)> {
    values.iter().map(|(name, value)| (name.clone(), lower_value(value))).collect()
}

fn lift_value(value: effect::Value) -> Value {
    match value {
        effect::Value::Plain(bytes) => Value::Plain(bytes),
        effect::Value::Secret(secret) => Value::Secret(Secret { handle: secret.0 }),
    }
}
