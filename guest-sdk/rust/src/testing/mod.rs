//! Runs a whole workflow in process, on the host's own engine and gate, against fake nodes and a fake
//! cluster. Not in wasm builds.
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

mod answers;
mod bed;
mod handlers;
pub(crate) mod instance;
mod log;
mod module;
mod outcome;
mod run;
mod sweep;

pub use bed::Bed;
pub use garboard_sim::{Cluster, File as FakeFile, Stored};
pub use handlers::{Call, HttpCall, HttpReply, Reply};
pub use outcome::{Change, Outcome, StageRun};

/// The nodes, the cluster and the state stores.
pub type World = garboard_sim::World<crate::Node>;

/// One machine.
pub type FakeNode = garboard_sim::Machine<crate::Node>;
