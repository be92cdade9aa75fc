//! The environment file and its inventories.

mod environment;
mod location;
mod ssh;
mod suggest;
mod workflow;

pub use environment::*;
pub use location::Location;
pub use ssh::{HostKeys, Ssh, Transport};
pub use suggest::suggest;
pub use workflow::{ModuleSource, Placement, Relation, Workflow};
