//! The environment file and its inventories.
//!
//! Every file becomes a [`Tree`] whose values know where they were written. `layers` joins the trees of
//! `extends` and puts in the `vars`, an inventory adds a tree of nodes, and one module for each section
//! turns the result into types. Problems are collected on the way and reported together.

mod budget;
mod cache;
mod disruption;
mod environment;
mod inventory;
mod layers;
mod limits;
mod location;
mod names;
mod nodes;
mod permissions;
mod problems;
mod reader;
mod schema;
mod secrets;
mod source;
mod ssh;
mod suggest;
mod tree;
mod vars;
mod workflow;
mod yaml;

pub use cache::cache_folder;
pub use disruption::{Disruption, Quota};
pub use environment::{Environment, Kubernetes, StateLocation};
pub use inventory::{LateInventory, dotenv_variables, inventory_nodes, is_dotenv};
pub use location::Location;
pub use nodes::natural_order;
pub use schema::SCHEMA;
pub use secrets::SecretSource;
pub use ssh::{HostKeys, Ssh, Transport};
pub use suggest::suggest;
pub use tree::{Entry, Kind, Map, Tree};
pub use workflow::{ModuleSource, Placement, Relation, Workflow};
