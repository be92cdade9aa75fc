//! The runtime with real guests and a fake host.

mod bindings;
mod cache;
mod fake;
mod limits;
mod loading;
mod python;
mod versions;
