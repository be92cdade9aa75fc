//! The actions of a cluster's later days.

pub mod backup;
mod containers;
pub mod download;
pub mod join_command;
pub mod removal;
pub mod renew;
pub mod reset;
pub mod restart;
pub mod restore;
pub mod rollout;
mod settings;
pub mod status;

pub use self::settings::{Settings, problems};
