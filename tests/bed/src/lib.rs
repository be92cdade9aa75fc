//! Real sshd nodes and a real API server on loopback, for tests and the demo.

pub mod api_server;
pub mod certificates;
mod daemons;
pub mod gitea;
pub mod guests;
pub mod http_server;
pub mod kubelet;
pub mod registry;
pub mod relay;
pub mod sshd;
pub mod tools;
pub mod vault;
