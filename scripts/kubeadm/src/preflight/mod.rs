//! Every problem of every node, before any change.

mod compare;
mod inputs;
mod survey;

use garboard_sdk::prelude::*;

pub use self::{
    compare::{preflight, surveys},
    inputs::problems,
    survey::survey,
};

#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// The cluster is meant to have control planes only.
    #[serde(default)]
    pub allow_no_workers: bool,
    /// What the nodes are checked for.
    #[serde(default, rename = "preflight")]
    pub checks: Checks,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Checks {
    /// Accept any Linux, since another module takes the place of the group `prepare`.
    pub any_os: bool,
    /// How far the nodes' clocks may be apart.
    pub clock_skew: TimeSpan,
    /// How long a node may take to describe itself.
    pub timeout: TimeSpan,
}

impl Default for Checks {
    fn default() -> Self {
        Self { any_os: false, clock_skew: secs(30).into(), timeout: mins(10).into() }
    }
}
