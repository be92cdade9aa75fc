//! Finding a live cluster or making one, joining nodes to it, and keeping their configuration.

mod address;
pub mod cluster_config;
pub mod configure_control_planes;
pub mod configure_nodes;
pub mod connect;
pub mod discover;
mod documents;
mod etcd;
mod health;
pub mod init;
mod join;
pub mod join_control_planes;
pub mod join_workers;
mod loopback;
mod node_config;
mod patches;
mod program;
pub mod rbac;
mod records;
mod settings;
pub mod tokens;
mod traces;
mod vip;

use garboard_sdk::prelude::*;

pub use self::{
    connect::{Facts, facts},
    discover::{live_control_plane, withhold_before_init},
    settings::{Settings, problems},
    vip::Vip,
};

/// The host and port by which nodes reach the API.
pub fn endpoint(settings: &crate::Settings) -> Result<(String, u16)> {
    let Facts { host, port, .. } = facts(settings)?;
    Ok((host, port))
}
