//! From a target to a connection that is yet to log in: the wire, the key exchange and the host key's check.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use garboard_effect::ByteStream;
use parking_lot::Mutex;
use russh::client::{self, DisconnectReason, Handle, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelId, SshId};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::algorithms;
use super::wire::{self, Wire};
use crate::failure::{Failure, Kind, printable, tells_of_a_drop};
use crate::shared::Attempt;
use crate::sign_in;
use crate::stderr::Tail;
use crate::target::Proxy;

const MAX_BANNER_BYTES: usize = 64 << 10;

/// What the server has said outside any request of ours.
#[derive(Default)]
pub struct Heard {
    /// As it was sent, and so not fit to print.
    pub banner: Mutex<String>,
    pub farewell: Mutex<Option<String>>,
    pub server_spoke: AtomicBool,
    pub opened_a_channel: AtomicBool,
    /// Known once a channel has opened.
    pub is_dropbear: AtomicBool,
}

pub type KeyCheck = Box<dyn FnMut(&PublicKeyOrCertificate) -> Result<(), Failure> + Send>;

pub struct Listener {
    check: KeyCheck,
    heard: Arc<Heard>,
}

/// A connection after its key exchange. Dropping it cuts the wire.
pub struct Established {
    pub handle: Handle<Listener>,
    pub heard: Arc<Heard>,
    pub ended: CancellationToken,
    _cut: DropGuard,
}

impl Established {
    pub fn is_alive(&self) -> bool {
        !self.handle.is_closed() && !self.ended.is_cancelled()
    }
}

/// `tunnel` leads to the target, if that is behind a jump host.
pub async fn handshake(
    attempt: &Attempt,
    tunnel: Option<Box<dyn ByteStream>>,
    check: KeyCheck,
) -> Result<Established, Failure> {
    let Attempt { shared, target, .. } = attempt;
    let known = shared.known_hosts.lookup(&target.trust)?;
    let config = client::Config {
        client_id: SshId::Standard(concat!("SSH-2.0-Garboard_", env!("CARGO_PKG_VERSION")).into()),
        preferred: algorithms::preferred(&target.algorithms, &known),
        keepalive_interval: Some(target.keepalive).filter(|interval| !interval.is_zero()),
        keepalive_max: target.keepalive_max as usize,
        channel_buffer_size: 8,
        ..client::Config::default()
    };
    let ended = CancellationToken::new();
    let cut = ended.clone().drop_guard();
    let (stream, proxy_errors): (Box<dyn ByteStream>, _) = match (tunnel, &target.proxy) {
        (Some(tunnel), _) => (tunnel, None),
        (None, Proxy::Command(command)) => {
            let started = wire::proxy_command(command, &ended);
            let (stream, errors) = started.map_err(|cause| Kind::Route.because(cause))?;
            (stream, Some(errors))
        }
        (None, _) => (wire::tcp(target).await.map_err(|cause| Kind::Route.because(cause))?, None),
    };
    let heard = Arc::<Heard>::default();
    let listener = Listener { check, heard: heard.clone() };
    let exchange =
        client::connect_stream(config.into(), Wire::new(stream, &ended, target, heard.clone()), listener);
    let said = || proxy_errors.as_ref().map(Tail::text).unwrap_or_default();
    let outcome = match proxy_errors {
        Some(_) => sign_in::attend(attempt, target.timeout, said, exchange).await,
        None => tokio::time::timeout(target.timeout, exchange).await.map_err(|_| target.timeout),
    };
    let failure = match outcome {
        Ok(Ok(handle)) => return Ok(Established { handle, heard, ended, _cut: cut }),
        Ok(Err(failure)) => failure,
        Err(limit) => Kind::Route.because(format!("no SSH handshake within {limit:?}")),
    };
    drop(cut);
    if let Some(errors) = proxy_errors.filter(|_| matches!(failure.kind, Kind::Dropped | Kind::Route)) {
        let said = printable(&errors.finished().await);
        if !said.is_empty() {
            // Once the server has spoken, the command has done its part, whatever it said on the way.
            let was_through = heard.server_spoke.load(Ordering::SeqCst);
            let kind = if was_through || tells_of_a_drop(&said) { failure.kind } else { Kind::Route };
            return Err(kind.because(format!("{failure}; the command said: {said}")));
        }
    }
    Err(failure)
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        use russh::Error::{Disconnect, HUP, IO, NoCommonAlgo, RecvError, SendError, Version};
        match error {
            Disconnect | HUP | IO(_) | SendError | RecvError => {
                Kind::Dropped.because("the connection was closed")
            }
            Version => Kind::Route.because("what answers there is not an SSH 2 server"),
            NoCommonAlgo { theirs, .. } => {
                let theirs = printable(&theirs.join(", "));
                Kind::Unsupported.because(format!("no algorithm in common; the server has {theirs}"))
            }
            error => Kind::Route.because(error),
        }
    }
}

impl client::Handler for Listener {
    type Error = Failure;

    async fn check_server_key(&mut self, offer: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        (self.check)(offer).map(|()| true)
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Result<(), Failure> {
        let mut banners = self.heard.banner.lock();
        if banners.len() < MAX_BANNER_BYTES {
            banners.push_str(banner);
        }
        Ok(())
    }

    async fn channel_open_confirmation(
        &mut self,
        _: ChannelId,
        _: u32,
        _: u32,
        session: &mut Session,
    ) -> Result<(), Failure> {
        self.heard
            .is_dropbear
            .store(session.remote_sshid().starts_with(b"SSH-2.0-dropbear"), Ordering::SeqCst);
        self.heard.opened_a_channel.store(true, Ordering::SeqCst);
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Failure>) -> Result<(), Failure> {
        match reason {
            DisconnectReason::ReceivedDisconnect(info) => {
                *self.heard.farewell.lock() = Some(printable(&info.message))
            }
            DisconnectReason::Error(failure) => tracing::debug!("an SSH connection ended: {failure}"),
        }
        Ok(())
    }
}
