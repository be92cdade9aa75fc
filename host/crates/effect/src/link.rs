//! Byte streams to a node. All that differs between russh, the system's `ssh` and this machine.

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::Result;

pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

/// A running program's standard streams. Shutting `stdin` down sends the end of input, and dropping
/// all three frees the channel. A lost connection ends `stdout`.
pub struct Channel {
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    /// Bounded: what nobody reads is dropped, and never blocks `stdout`.
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
}

/// Opens TCP connections from somewhere. Failing to is `unreachable`.
#[async_trait]
pub trait Dialer: Send + Sync {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn ByteStream>>;
}

/// The way to one node. It connects on first use, and again after a lost connection.
#[async_trait]
pub trait Link: Dialer {
    /// Gives `command` to the login shell, whichever that is, with a raw terminal if `pty`.
    /// Failing to connect is `unreachable`, and a refused host key is `denied`.
    async fn open(&self, command: &str, pty: bool) -> Result<Channel>;

    /// Ends the connection. A later call makes a new one.
    async fn close(&self);
}

/// Text that is fetched only when needed, such as a password.
#[async_trait]
pub trait LazyText: Send + Sync {
    async fn text(&self) -> Result<Vec<u8>>;
}
