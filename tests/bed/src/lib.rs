//! Real sshd nodes and a real API server on loopback, for tests and the demo.

pub mod relay;
pub mod sshd;
