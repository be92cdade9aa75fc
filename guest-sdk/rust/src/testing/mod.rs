//! Runs a whole workflow in process, against fake nodes and a fake cluster. Not in wasm builds.
//!
//! A [`Bed`] holds the workflow, its settings, a [`World`] and the handlers that answer commands and
//! requests. It panics, and so fails the test, when
//!
//! - a command or request has no handler; the message has the line to add;
//! - a secret's text reaches an argv, a URL, a report, an error or a plain state key;
//! - the handler of an observation changes the world;
//! - the workflow uses a permission that it didn't ask for.
//!
//! [`Bed::sweep`] interrupts an action at every effect. A fake proves the workflow's decisions, and
//! nothing about the programs that it stands for.

mod bed;
mod cluster;
mod documents;
mod engine;
mod handlers;
pub(crate) mod host;
mod machine;
mod outcome;
mod permissions;
mod sweep;
mod vault;
mod world;

pub use bed::Bed;
pub use cluster::Cluster;
pub use handlers::{Call, HttpCall, HttpReply, Reply};
pub use outcome::{Change, Outcome, StageRun};
pub use world::{FakeFile, FakeNode, Stored, World};
