//! Connections made with russh.

mod algorithms;
mod channel;
mod client;
mod connection;
mod handshake;
mod identities;
mod login;
mod wire;

pub use client::Client;
pub use connection::Connection;
