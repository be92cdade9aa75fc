//! Day-2 operations.

pub mod backup;
pub mod download;
pub mod join_command;
pub mod remove_node;
pub mod renew;
pub mod reset;
pub mod restore;
pub mod rollback;
pub mod rounds;
pub mod status;
