//! The host calls, as the WIT documents them, against the fakes.

mod exec;
mod files;
mod http;
mod kubectl;
mod secrets;
mod small;

pub use self::{exec::*, files::*, http::*, kubectl::*, secrets::*, small::*};
