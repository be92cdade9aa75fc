//! Finding a live cluster or making one, joining nodes to it, and keeping their configuration.

pub mod address;
pub mod api_servers;
pub mod cluster_config;
pub mod configure_control_planes;
pub mod configure_nodes;
pub mod connect;
pub mod detour;
pub mod discover;
pub mod documents;
pub mod etcd;
pub mod external_etcd;
pub mod health;
pub mod init;
pub mod join;
pub mod join_control_planes;
pub mod join_workers;
pub mod loopback;
pub mod node_config;
pub mod patches;
pub mod program;
pub mod quorum;
pub mod rbac;
pub mod records;
pub mod settings;
pub mod tokens;
pub mod traces;
pub mod vip;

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
