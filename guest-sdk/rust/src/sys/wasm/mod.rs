//! The WIT's imports. This only translates.

/// Calls a resource's setter for each flag that is set.
macro_rules! flags {
    ($resource:ident, $spec:ident: $($flag:ident),*) => {$(
        if $spec.$flag {
            $resource.$flag();
        }
    )*};
}

mod exec;
mod files;
mod http;
mod kubectl;
mod small;

use garboard_calls::{self as calls, Intent, Value};

use self::bindings::garboard::workflow::{self as wit, types};
pub use self::{exec::*, files::*, http::*, kubectl::*, small::*};
use crate::{Code, Error, Secret};

#[allow(unsafe_code, missing_docs, clippy::all)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "workflow",
        pub_export_macro: true,
        export_macro_name: "export_module",
    });
}

// The generated error is a standard one, so a bare `?` would lose its code: always go through this.
fn lift<T>(result: Result<T, types::Error>) -> crate::Result<T> {
    result.map_err(lift_error)
}

fn lift_error(error: types::Error) -> Error {
    let details = error.details.and_then(|details| serde_json::from_slice(details.as_bytes()).ok());
    Error { code: Code::parse(&error.code), message: error.message, details }
}

impl From<Error> for types::Error {
    fn from(error: Error) -> Self {
        let details = error.details.map(|details| details.to_string());
        Self { code: error.code.as_str().into(), message: error.message, details }
    }
}

fn lower_intent(intent: Intent) -> types::Intent {
    match intent {
        Intent::Observe => types::Intent::Observe,
        Intent::Change => types::Intent::Change,
    }
}

fn lower_secret(secret: &Secret) -> types::Secret {
    types::Secret { handle: secret.handle.clone() }
}

fn lift_secret(secret: types::Secret) -> Secret {
    Secret { handle: secret.handle }
}

fn lower_value(value: &Value) -> types::Value {
    match value {
        Value::Plain(bytes) => types::Value::Plain(bytes.clone()),
        Value::Secret(secret) => types::Value::Secret(types::Secret { handle: secret.0.clone() }),
    }
}

fn lift_value(value: types::Value) -> Value {
    match value {
        types::Value::Plain(bytes) => Value::Plain(bytes),
        types::Value::Secret(secret) => Value::Secret(calls::Secret(secret.handle)),
    }
}
