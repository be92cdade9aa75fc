//! A connection that has logged in, and the channels that it opens.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use garboard_effect::{ByteStream, Channel};
use russh::{ChannelOpenFailure, Disconnect, Pty};

use super::channel::{Opened, Purpose};
use super::handshake::Established;
use crate::failure::Refusal;
use crate::target::Target;

/// What makes a terminal pass every byte unchanged.
const RAW_OFF: [Pty; 15] = [
    Pty::ECHO,
    Pty::ECHONL,
    Pty::ICANON,
    Pty::ICRNL,
    Pty::IEXTEN,
    Pty::IGNCR,
    Pty::IMAXBEL,
    Pty::INLCR,
    Pty::ISIG,
    Pty::ISTRIP,
    Pty::IXANY,
    Pty::IXOFF,
    Pty::IXON,
    Pty::OPOST,
    Pty::PARMRK,
];

const SESSION_TRIES: usize = 20;

pub struct Connection {
    /// Each channel holds it too.
    server: Arc<Established>,
    target: Arc<Target>,
}

impl Connection {
    pub(super) fn new(server: Established, target: Arc<Target>) -> Self {
        Self { server: server.into(), target }
    }

    pub fn is_alive(&self) -> bool {
        self.server.is_alive()
    }

    pub async fn open(&self, command: &str, pty: bool) -> Result<Channel, Refusal> {
        // Older Dropbears close a session that has no command yet whenever another session's ends.
        // The command may still start there, but gets no input, and ours do nothing without any.
        for _ in 1..SESSION_TRIES {
            match self.start(command, pty).await {
                Err(Refusal::Lost) if self.is_alive() => {}
                started => return started,
            }
        }
        self.start(command, pty).await
    }

    async fn start(&self, command: &str, pty: bool) -> Result<Channel, Refusal> {
        let opened = self.channel(Purpose::Session).await.map_err(|error| match error {
            None => Refusal::Lost,
            Some(_) if self.server.heard.opened_a_channel.load(Ordering::SeqCst) => Refusal::Full,
            Some(_) => Refusal::NoSessions,
        });
        let Opened { streams, control, mut replies } = opened?;
        let lost = |_| Refusal::Lost;
        if pty {
            let modes: Vec<_> = RAW_OFF.iter().map(|mode| (*mode, 0)).chain([(Pty::CS8, 1)]).collect();
            control.request_pty(true, "dumb", 0, 0, 0, 0, &modes).await.map_err(lost)?;
            if !replies.recv().await.ok_or(Refusal::Lost)? {
                return Err(Refusal::NoTerminal);
            }
        }
        for (name, value) in &self.target.env {
            control.set_env(false, name, value).await.map_err(lost)?;
        }
        control.exec(true, command).await.map_err(lost)?;
        // Other servers' replies are not awaited, so the caller's first input travels with the request.
        if self.server.heard.is_dropbear.load(Ordering::SeqCst)
            && replies.recv().await.is_none()
            && self.is_alive()
        {
            return Err(Refusal::Lost);
        }
        Ok(streams)
    }

    pub async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn ByteStream>, Refusal> {
        match self.channel(Purpose::Tunnel(host.into(), port)).await {
            Ok(Opened { streams, .. }) => Ok(Box::new(tokio::io::join(streams.stdout, streams.stdin))),
            Err(None) => Err(Refusal::Lost),
            Err(Some(ChannelOpenFailure::ConnectFailed)) => Err(Refusal::NoListener),
            Err(Some(_)) => Err(Refusal::NoForwarding),
        }
    }

    /// The error is the server's reason, or nothing if the connection is lost.
    async fn channel(&self, purpose: Purpose) -> Result<Opened, Option<ChannelOpenFailure>> {
        let server = self.server.clone();
        // In a task, so that a channel whose caller has given up is still closed, and frees its slot.
        let task = tokio::spawn(async move {
            let handle = &server.handle;
            let channel = match &purpose {
                Purpose::Session => handle.channel_open_session().await,
                Purpose::Tunnel(host, port) => {
                    handle.channel_open_direct_tcpip(host, (*port).into(), "127.0.0.1", 0).await
                }
            };
            match channel {
                Ok(channel) => Ok(Opened::start(channel, &purpose, server)),
                Err(russh::Error::ChannelOpenFailure(reason)) => Err(Some(reason)),
                Err(_) => {
                    server.ended.cancel();
                    Err(None)
                }
            }
        });
        task.await.unwrap_or(Err(None))
    }

    pub async fn close(&self) {
        let politely = async {
            let _ = self.server.handle.disconnect(Disconnect::ByApplication, "", "").await;
            self.server.ended.cancelled().await;
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), politely).await;
        self.server.ended.cancel();
    }
}
