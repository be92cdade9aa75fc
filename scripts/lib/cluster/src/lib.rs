//! What the bundled workflows share, whichever program makes the cluster. It uses only the public SDK.
//!
//! Functions take the few options that they need, and never a workflow's whole settings. The folders import one
//! way: `distribution`, `bundle`, `etcd` and `addons` come first, and the others build on them.

pub mod addons;
pub mod address;
pub mod bundle;
pub mod certificate;
pub mod cni;
pub mod control_plane;
mod defaults;
pub mod discovery;
pub mod distribution;
pub mod documents;
pub mod etcd;
pub mod git_ignore;
pub mod health;
pub mod labels;
pub mod machine;
pub mod managed_file;
pub mod node_object;
pub mod preflight;
pub mod problems;
pub mod proxy;
pub mod ready;
pub mod releases;
pub mod roles;
pub mod rollout;
pub mod shell;
pub mod static_pod;
pub mod topology;
pub mod verify;
pub mod version;

pub use garboard_operations::facts;

/// The SDK's prelude, and the small modules that most stages need. It has nothing from a folder.
pub mod prelude {
    pub use garboard_sdk::prelude::*;

    pub use crate::{
        address,
        discovery::{self, Access, Discovery, Live, withhold_before_init},
        documents::{self, merge, put},
        facts::Facts,
        health::{self, Patience, patiently},
        managed_file::{self, MARK},
        node_object::{NodeObject, RollCall},
        problems::Problems,
        releases, roles, sh, static_pod,
        topology::{LiveNetwork, Topology},
        version::Version,
    };
}
