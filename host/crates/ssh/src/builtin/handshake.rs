//! From a target to a connection: the route, the key exchange and the host key's check.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use garboard_effect::ByteStream;
use russh::client::{self, DisconnectReason, Handle, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelId, SshId};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::wire::{self, Wire};
use super::{Connection, Refusal, algorithms, login};
use crate::connector::Shared;
use crate::failure::{Failure, Kind, printable};
use crate::flight::Flight;
use crate::lock;
use crate::target::{Proxy, Target};

/// Below the 10 unauthenticated connections at which a stock sshd starts to drop them.
const STARTUPS: u32 = 8;
const DROPPED_RETRIES: u32 = 7;

/// The connection to a jump host, which all nodes behind it share.
#[derive(Default)]
pub struct Jump {
    live: Mutex<Option<Arc<Connection>>>,
    connecting: Flight<Result<Arc<Connection>, Failure>>,
}

#[derive(Clone)]
pub struct Attempt {
    pub shared: Arc<Shared>,
    pub target: Arc<Target>,
    /// What to do about a refused host key.
    pub cure: String,
    /// Whether the terminal may be used.
    pub ask: bool,
}

/// What the server has said outside any request of ours.
#[derive(Default)]
pub struct Heard {
    pub banner: Mutex<String>,
    pub farewell: Mutex<Option<String>>,
    pub opened_a_channel: AtomicBool,
}

type KeyCheck = Box<dyn FnMut(&PublicKeyOrCertificate) -> Result<(), Failure> + Send>;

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

impl Attempt {
    /// Boxed, since a jump host's connection is made in the same way.
    pub fn connect(self) -> BoxFuture<'static, Result<Arc<Connection>, Failure>> {
        async move {
            let server = (self.target.host.clone(), self.target.port);
            let startups = self.shared.startups.get(server, || Semaphore::new(STARTUPS as usize));
            // Only the server's time counts, not the wait for our own other handshakes.
            let mut spent = Duration::ZERO;
            let mut retries = 0;
            loop {
                // The jump host may be this very server, so its login comes before our turn.
                let hop = self.hop().await?;
                // A server that has dropped us gets one handshake at a time.
                let turn = startups.acquire_many(if retries == 0 { 1 } else { STARTUPS }).await;
                let began = Instant::now();
                if retries > 0 {
                    // Within the turn, so that the server has freed the place of the login before.
                    sleep(Duration::from_millis(10 << retries)).await;
                }
                match self.handshake(hop, self.key_check()).await {
                    Ok(mut established) => {
                        login::log_in(&self, &mut established).await?;
                        return Ok(Arc::new(Connection::new(established, self.target.clone())));
                    }
                    Err(failure) => {
                        spent += began.elapsed();
                        let patient = spent < self.target.timeout;
                        if failure.kind != Kind::Dropped || retries == DROPPED_RETRIES || !patient {
                            return Err(failure);
                        }
                    }
                }
                drop(turn);
                retries += 1;
            }
        }
        .boxed()
    }

    /// The key that the host has proved to hold. Nothing is checked or recorded, and nobody logs in.
    pub async fn offered_key(&self) -> Result<PublicKeyOrCertificate, Failure> {
        let (sender, mut offered) = tokio::sync::mpsc::unbounded_channel();
        let check = move |offer: &PublicKeyOrCertificate| {
            let _ = sender
                .send(offer.certificate().cloned().map_or_else(|| offer.public_key().into(), Into::into));
            Ok(())
        };
        self.handshake(self.hop().await?, Box::new(check)).await?;
        offered.try_recv().map_err(|_| Kind::Route.because("it offered no host key"))
    }

    fn key_check(&self) -> KeyCheck {
        let Self { shared, target, cure, .. } = self.clone();
        Box::new(move |offer| {
            if let Some(note) = shared.known_hosts.admit(&target.trust, offer, &cure)? {
                (shared.notify)(note);
            }
            Ok(())
        })
    }

    async fn hop(&self) -> Result<Option<Arc<Connection>>, Failure> {
        let Proxy::Jump(hop) = &self.target.proxy else { return Ok(None) };
        let jump = self.shared.jumps.get(hop.clone(), Jump::default);
        let cure = crate::trust::jump_cure(hop);
        // A jump host has no other candidates that might do without a question.
        let attempt = Self { shared: self.shared.clone(), target: hop.clone(), cure, ask: true };
        let slot = jump.clone();
        let connect = async move {
            let live = lock(&slot.live).clone().filter(|connection| connection.is_alive());
            let connection = match live {
                Some(connection) => connection,
                None => attempt.connect().await?,
            };
            *lock(&slot.live) = Some(connection.clone());
            Ok(connection)
        };
        jump.connecting.join(connect.boxed()).await.map(Some).map_err(|failure| {
            let refused_login = matches!(failure.kind, Kind::Login | Kind::WouldAsk | Kind::Dropped);
            let kind = if refused_login { Kind::Route } else { failure.kind };
            kind.because(format!("jump host {}: {failure}", hop.alias))
        })
    }

    async fn handshake(&self, hop: Option<Arc<Connection>>, check: KeyCheck) -> Result<Established, Failure> {
        let target = &self.target;
        let known = self.shared.known_hosts.lookup(&target.trust)?;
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
        let silence = |what| Kind::Route.because(format!("{what} within {:?}", target.timeout));
        let (stream, proxy_errors): (Box<dyn ByteStream>, _) = match (hop, &target.proxy) {
            (Some(hop), _) => {
                let tunnel = timeout(target.timeout, hop.dial(&target.host, target.port)).await;
                let tunnel = tunnel.map_err(|_| silence("no answer to the jump host"))?;
                let refused = |refusal| match refusal {
                    Refusal::Lost => Kind::Dropped.because("the jump host's connection was lost"),
                    refusal => Kind::Route.because(format!("at the jump host: {refusal}")),
                };
                (tunnel.map_err(refused)?, None)
            }
            (None, Proxy::Command(command)) => {
                let started = wire::proxy_command(command, &ended);
                let (stream, errors) = started.map_err(|cause| Kind::Route.because(cause))?;
                (stream, Some(errors))
            }
            (None, _) => (wire::tcp(target).await.map_err(|cause| Kind::Route.because(cause))?, None),
        };
        let heard = Arc::<Heard>::default();
        let listener = Listener { check, heard: heard.clone() };
        let exchange = client::connect_stream(config.into(), Wire::new(stream, &ended, target), listener);
        let failure = match timeout(target.timeout, exchange).await {
            Ok(Ok(handle)) => return Ok(Established { handle, heard, ended, _cut: cut }),
            Ok(Err(failure)) => failure,
            Err(_) => silence("no SSH handshake"),
        };
        drop(cut);
        if let Some(errors) = proxy_errors.filter(|_| matches!(failure.kind, Kind::Dropped | Kind::Route)) {
            let said = printable(&errors.finished().await);
            if !said.is_empty() {
                return Err(Kind::Route.because(format!("{failure}; the command said: {said}")));
            }
        }
        Err(failure)
    }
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
        *lock(&self.heard.banner) = printable(banner);
        Ok(())
    }

    async fn channel_open_confirmation(
        &mut self,
        _: ChannelId,
        _: u32,
        _: u32,
        _: &mut Session,
    ) -> Result<(), Failure> {
        self.heard.opened_a_channel.store(true, Ordering::SeqCst);
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Failure>) -> Result<(), Failure> {
        match reason {
            DisconnectReason::ReceivedDisconnect(info) => {
                *lock(&self.heard.farewell) = Some(printable(&info.message))
            }
            DisconnectReason::Error(failure) => tracing::debug!("an SSH connection ended: {failure}"),
        }
        Ok(())
    }
}
