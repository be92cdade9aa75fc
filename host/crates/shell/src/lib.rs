//! Commands and files on a node, through one long-lived shell. docs/nodes.md has the protocol.

mod local;
mod node;
mod types;

pub use local::LocalLink;
pub use node::NodeShell;
pub use types::*;
