//! Host calls in a test: each goes to the real gate. This only passes them on, and tells the kit what is asked.

mod exec;
mod files;
mod http;
mod kubectl;
mod operations;
mod small;

use garboard_effect as effect;

pub use self::{exec::*, files::*, http::*, kubectl::*, operations::*, small::*};
use crate::{Code, Error};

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
