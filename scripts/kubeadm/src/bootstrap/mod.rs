//! Finding a live cluster or making one, joining nodes to it, and keeping their configuration.

pub mod arguments;
pub mod cluster_config;
pub mod configure_control_planes;
pub mod configure_nodes;
pub mod connect;
pub mod discover;
pub mod endpoint;
pub mod hand_edits;
pub mod init;
pub mod join;
pub mod join_control_planes;
pub mod join_workers;
pub mod kubelet;
pub mod loopback;
pub mod named_files;
pub mod node_config;
pub mod outline;
pub mod patches;
pub mod program;
pub mod records;
pub mod stacked_etcd;
pub mod tokens;
pub mod traces;
pub mod upgrading;
