//! Host calls as free functions: the WIT's imports in a module, and the gate's own in a test.
//!
//! Free functions let the linker drop what a workflow never calls, so that its module imports only
//! the interfaces that it uses.

#[cfg(not(target_arch = "wasm32"))]
mod native;
#[cfg(target_arch = "wasm32")]
mod wasm;

use std::time::Duration;

use garboard_calls as calls;

#[cfg(not(target_arch = "wasm32"))]
pub use self::native::*;
#[cfg(target_arch = "wasm32")]
pub use self::wasm::*;
use crate::{Secret, Value};

pub fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

pub fn to_call(value: impl Into<Value>) -> calls::Value {
    match value.into() {
        Value::Plain(bytes) => calls::Value::Plain(bytes),
        Value::Secret(secret) => calls::Value::Secret(calls::Secret(secret.handle)),
    }
}

pub fn from_call(value: calls::Value) -> Value {
    match value {
        calls::Value::Plain(bytes) => Value::Plain(bytes),
        calls::Value::Secret(secret) => Value::Secret(Secret { handle: secret.0 }),
    }
}
