//! Every problem of every node, before any change.

pub mod compare;
pub mod inputs;
pub mod ports;
pub mod survey;

use crate::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Checks {
    /// Accept any Linux, since another module takes the place of the group `prepare`.
    pub any_os: bool,
    /// How far the nodes' clocks may be apart.
    pub clock_skew: TimeSpan,
    /// Try the ports of the API, etcd and the kubelet between each new node and the control planes [true].
    pub ports: bool,
    /// How long a node may take to describe itself.
    pub timeout: TimeSpan,
}

impl Default for Checks {
    fn default() -> Self {
        Self { any_os: false, clock_skew: secs(30).into(), ports: true, timeout: mins(10).into() }
    }
}
