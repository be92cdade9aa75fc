//! A connection, made by either client.

use std::sync::Arc;

use garboard_effect::{ByteStream, Channel};

use crate::builtin::Connection;
use crate::failure::Refusal;
use crate::system::Master;

#[derive(Clone)]
pub enum Way {
    Builtin(Arc<Connection>),
    System(Arc<Master>),
}

impl Way {
    pub fn is_alive(&self) -> bool {
        match self {
            Self::Builtin(connection) => connection.is_alive(),
            Self::System(master) => master.is_alive(),
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Builtin(a), Self::Builtin(b)) => Arc::ptr_eq(a, b),
            (Self::System(a), Self::System(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    pub async fn open(&self, command: &str, pty: bool) -> Result<Channel, Refusal> {
        match self {
            Self::Builtin(connection) => connection.open(command, pty).await,
            Self::System(master) => master.open(command, pty).await,
        }
    }

    pub async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn ByteStream>, Refusal> {
        match self {
            Self::Builtin(connection) => connection.dial(host, port).await,
            Self::System(master) => master.dial(host, port).await,
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Builtin(connection) => connection.close().await,
            Self::System(master) => master.close(),
        }
    }
}
