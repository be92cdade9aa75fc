//! The one gate that every effect passes: permission, plan, journal, do, redact, event.
//!
//! Imports lead down this table, never up. tests/imports.rs refuses a cycle.
//!
//! | modules | job |
//! |---|---|
//! | `run`, `orphans` | the gate as the engine and the command line see it |
//! | `capability`, `verdict` | one file for each WIT interface: checks a request, and finds what must change |
//! | `change` | the way of every change: withheld by a plan, or journalled and then made |
//! | `instance` | one guest instance |
//! | `recovery` | what earlier runs left on a node |
//! | `run_state` | what the guests of a run share |
//! | `grants`, `recording` | what a workflow may do; what a plan observed |
//! | `context` | the environment, with its `vault` of secrets and the `outlet` for text |
//! | `privacy` | what may be shown or stored |
//! | `world`, `machine`, `secrets` | where effects land; the operator's machine; secrets' text |

mod capability;
mod change;
mod cluster_cache;
mod context;
mod diff;
mod evidence;
mod grants;
mod instance;
mod lines;
mod machine;
mod orphans;
mod outlet;
mod plan;
mod privacy;
mod recording;
mod recovery;
mod run;
mod run_state;
mod secrets;
mod standing;
mod text;
mod vault;
mod verdict;
mod world;

pub use context::RunContext;
pub use machine::{OperatorMachine, STATE_FOLDER};
pub use orphans::Orphan;
pub use outlet::{Outlet, Sink};
pub use recording::Recording;
pub use run::{Mode, RunGate};
pub use secrets::whole_lines;
pub use vault::mask;
pub use world::{
    Execution, GrantedPath, KubeRequest, KubeconfigAt, LocalPath, OPERATOR, Published, Sensitive, Wanted,
    World, WriteContent,
};

/// How the host's state keys start under which it remembers sets of Kubernetes objects.
pub const SET_KEYS: &str = "object-set-";
