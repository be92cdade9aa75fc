//! The bundled operations. `builtin:steps` offers them to every module, and the bundled workflows call them directly.
//!
//! Each is a type of arguments, whose doc comments are the reference, and a function that looks first and changes
//! only what differs. In the arguments' schemas, `"x-local": "path"` marks a file or folder on the operator's
//! machine and `"x-local": "template"` a template there, which steps check before anything connects.
//! `"x-short": KEY` on the whole lets a step give that one argument in place of the map.

pub mod cluster;
pub mod command;
pub mod facts;
pub mod files;
pub mod probe;
pub mod refusal;
pub mod system;
pub mod template;

use garboard_sdk::operations::Operation;

/// What every operation's file needs.
mod prelude {
    pub use garboard_sdk::{
        operations::{Call, Changed, Operation},
        prelude::*,
    };
}

pub fn all() -> Vec<Operation> {
    let groups = [
        files::operations(),
        system::operations(),
        command::operations(),
        cluster::operations(),
        probe::operations(),
    ];
    groups.into_iter().flatten().collect()
}
