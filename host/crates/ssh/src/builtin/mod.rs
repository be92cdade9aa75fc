//! Connections made with russh.

mod algorithms;
mod channel;
mod connection;
mod handshake;
mod identities;
mod login;
mod wire;

pub use channel::{STDERR_BUFFER, write_what_fits};
pub use connection::{Connection, Refusal};
pub use handshake::{Attempt, Jump};
pub use identities::KeyFiles;
