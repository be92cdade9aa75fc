//! Starts a module from a template, builds one from its source, and writes wrappers for its operations.
//!
//! What is particular to a language stands in its folder of guest-sdk: a `template`, a `build.sh`, and the SDK.

mod build;
mod component;
mod inputs;
mod language;
mod new;
mod sdk;
mod source;
mod wrappers;

pub use build::{Builder, Output};
pub use language::Language;
pub use new::new_module;
pub use wrappers::{wrapper_languages, wrappers};

/// What a build leaves in the module's folder.
pub const MODULE_FILE: &str = "module.wasm";

/// Where it keeps the SDK and its own files there.
const WORK_FOLDER: &str = ".build";
