//! Loads, compiles and runs workflow modules.
//!
//! A guest sees a [`garboard_effect::Host`] through the WIT, and WASI with nothing in it but clocks,
//! random numbers and an output. docs/modules.md states the limits and how the cache works.

mod bindings;
mod cache;
mod contract;
mod cpu;
mod failure;
mod guest;
mod held;
mod jobs;
mod load;
mod memory;
mod module;
mod operations;
mod origin;
mod printed;
mod progress;
mod registry;

pub use load::Runtime;
pub use module::WasmModule;
pub use operations::Operations;
pub use origin::{Origin, builtin_names};
pub use progress::with_progress;
pub use registry::Pushed;
