//! Byte streams to nodes, wherever OpenSSH reaches.
//!
//! A [`Connector`] makes one [`SshLink`] for each node. The link turns the node's settings and
//! ssh_config into a `Target` for each route and user, and connects to the first that works: with
//! russh (`builtin`), or with the system's `ssh` (`system`) where russh can't.

mod builtin;
mod candidates;
mod config;
mod connector;
mod failure;
mod flight;
mod known_hosts;
mod last_user;
mod link;
mod passwords;
mod pattern;
mod probe;
mod prompt;
mod registry;
mod shared;
mod sign_in;
mod startups;
mod stderr;
mod system;
mod target;
mod trust;
mod way;

pub use connector::Connector;
pub use link::SshLink;
pub use prompt::Prompt;
pub use shared::{Notify, Secrets};
pub use trust::{HostKey, KnownKey};
