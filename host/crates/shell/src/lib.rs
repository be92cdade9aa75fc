//! Commands and files on a node, through one long-lived shell. docs/nodes.md has the protocol, and
//! src/sh the node's side of it.

mod cancel;
mod change;
mod command;
mod edit;
mod elsewhere;
mod follow_up;
mod frame;
mod local;
mod look;
mod node;
mod quote;
mod reconnect;
mod recover;
mod session;
mod streams;
mod sudo;
mod types;
mod waiters;
mod watcher;

pub use follow_up::torn_name;
pub use local::LocalLink;
pub use node::NodeShell;
pub use quote::sha256;
pub use types::*;
