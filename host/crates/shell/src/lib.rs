//! Commands and files on a node, through one long-lived shell. docs/nodes.md has the protocol, and
//! src/sh the node's side of it.

mod change;
mod command;
mod edit;
mod frame;
mod local;
mod look;
mod node;
mod quote;
mod recover;
mod session;
mod streams;
mod sudo;
mod types;
mod waiters;

pub use local::LocalLink;
pub use node::NodeShell;
pub use types::*;
