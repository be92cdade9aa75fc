//! What guests may ask of the host, as plain data. The Rust SDK builds the same types, so this compiles for wasm too.

mod command;
mod file;
mod http;
mod kube;
mod permissions;
mod value;

pub use self::{command::*, file::*, http::*, kube::*, permissions::*, value::*};
