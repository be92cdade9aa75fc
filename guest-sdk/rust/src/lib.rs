//! Write Garboard workflows in Rust.
//!
//! A workflow is a list of stages, and a stage is a plain function that looks, then changes what
//! differs. The host gives it a plan, a journal, permissions and redaction.
//!
//! ```
//! use garboard_sdk::prelude::*;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Settings {
//!     /// The time server.
//!     server: String,
//! }
//!
//! fn render(settings: &Settings) -> String {
//!     format!("server {} iburst\n", settings.server)
//! }
//!
//! fn time_sync(node: &Node, settings: &Settings) -> Result<()> {
//!     node.file("/etc/chrony/conf.d/site.conf").sudo().owes("restart").write(render(settings))?;
//!     node.if_owed("restart", || node.change(["systemctl", "restart", "chrony"]).sudo().run())?;
//!     wait("clock in sync", secs(60), || node.observe(["chronyc", "waitsync", "1"]).succeeds())
//! }
//!
//! fn workflow() -> Workflow<Settings> {
//!     Workflow::new("clock", "1.0.0")
//!         .wants(Permission::Exec, ["all"])
//!         .wants(Permission::Sudo, ["all"])
//!         .action(Action::new("apply", "Keep the clocks in sync").stages([Stage::each("time-sync", time_sync)]))
//! }
//!
//! garboard_sdk::export!(workflow);
//!
//! // In a test:
//! use garboard_sdk::testing::{Bed, Reply};
//!
//! let mut bed = Bed::new(workflow, json!({ "server": "ntp.example.com" }));
//! bed.add_node("wk-1", ["worker"]);
//! bed.on(["systemctl", "restart"], |_| Reply::ok());
//! bed.on(["chronyc", "waitsync"], |_| Reply::ok());
//! bed.sweep("apply");
//! ```
//!

#![deny(missing_docs)]

pub mod apt;
pub mod care;
mod command;
pub mod drain;
mod error;
mod file;
pub mod git;
pub mod helm;
pub mod http;
pub mod inventory;
pub mod json;
pub mod kubectl;
mod node;
pub mod operations;
pub mod ops;
mod output;
pub mod process;
pub mod report;
pub mod run;
pub mod script;
pub mod secrets;
mod settings;
pub mod state;
pub mod syntax;
mod sys;
pub mod systemd;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod value;
mod wait;
mod workflow;
pub mod wrappers;

pub use command::{Command, Job, outputs, run_all};
pub use error::{Code, Context, Error, Result, all_problems, unless_missing};
pub use file::{File, Metadata, read_all, write_all};
pub use garboard_calls::{ANY, FileKind, Permission};
pub use node::{Node, Reach};
pub use output::Output;
pub use serde_json::{Value as Json, json};
pub use settings::{Mode, NoSettings, OneOrMany, TimeSpan};
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub use sys::bindings;
pub use value::{Secret, Value};
pub use wait::{Look, Wait, millis, mins, secs, wait};
pub use workflow::{Action, Stage, Workflow};

/// What nearly every workflow needs.
pub mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};

    pub use crate::{
        ANY, Action, Code, Command, Context, Error, File, FileKind, Json, Look, Mode, NoSettings, Node,
        OneOrMany, Output, Permission, Result, Secret, Stage, TimeSpan, Value, Wait, Workflow, all_problems,
        bail, care, ensure, http, inventory, join, json, kubectl, millis, mins, outputs, process, read_all,
        report, run, run_all, secrets, secs, state, unless_missing, wait, write_all,
    };
}

/// Makes a `fn() -> Workflow<_>` the module's exports. Use it once, in a `cdylib` crate.
#[cfg(target_arch = "wasm32")]
#[macro_export]
macro_rules! export {
    ($workflow:path) => {
        #[allow(unsafe_code)]
        const _: () = {
            use $crate::bindings::garboard::workflow::types::Error as WitError;

            struct Exported;

            impl $crate::bindings::exports::garboard::workflow::module::Guest for Exported {
                fn describe() -> ::std::string::String {
                    $workflow().describe().to_string()
                }

                fn stages(
                    request: ::std::string::String,
                ) -> ::std::result::Result<::std::string::String, WitError> {
                    Ok($workflow().answer_stages(&request)?.to_string())
                }

                fn run(request: ::std::string::String) -> ::std::result::Result<(), WitError> {
                    Ok($workflow().answer_run(&request)?)
                }
            }

    $crate::bindings::export_module!(Exported with_types_in $crate::bindings);
        };
    };
}

/// Makes a `fn() -> Workflow<_>` the module's exports. Use it once, in a `cdylib` crate.
#[cfg(not(target_arch = "wasm32"))]
#[macro_export]
macro_rules! export {
    ($workflow:path) => {
        const _: fn() -> $crate::Json = || $workflow().describe();
    };
}
