//! Making connections: through shared jump hosts, and no more at once than a server takes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use russh::keys::PublicKeyOrCertificate;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::connection::Connection;
use super::handshake::{Established, KeyCheck, handshake};
use super::identities::KeyFiles;
use super::login;
use crate::failure::{Failure, Kind, Refusal};
use crate::flight::Flight;
use crate::lock;
use crate::registry::Registry;
use crate::shared::Attempt;
use crate::target::{Proxy, Target};

/// Below the 10 unauthenticated connections at which a stock sshd starts to drop them.
const STARTUPS: u32 = 8;
const DROPPED_RETRIES: u32 = 7;

/// The connection to a jump host, which all nodes behind it share.
#[derive(Default)]
struct Jump {
    live: Mutex<Option<Arc<Connection>>>,
    connecting: Flight<Result<Arc<Connection>, Failure>>,
}

/// One for all nodes.
#[derive(Default)]
pub struct Client {
    key_files: KeyFiles,
    jumps: Registry<Arc<Target>, Jump>,
    /// Limits the handshakes under way with each server.
    startups: Registry<(String, u16), Semaphore>,
}

impl Client {
    /// Boxed, since a jump host's connection is made in the same way.
    pub fn connect(
        self: Arc<Self>,
        attempt: Attempt,
    ) -> BoxFuture<'static, Result<Arc<Connection>, Failure>> {
        async move {
            let server = (attempt.target.host.clone(), attempt.target.port);
            let startups = self.startups.get(server, || Semaphore::new(STARTUPS as usize));
            // Only the server's time counts, not the wait for our own other handshakes.
            let mut spent = Duration::ZERO;
            let mut retries = 0;
            loop {
                // The jump host may be this very server, so its login comes before our turn.
                let hop = self.hop(&attempt).await?;
                // A server that has dropped us gets one handshake at a time.
                let turn = startups.acquire_many(if retries == 0 { 1 } else { STARTUPS }).await;
                let began = Instant::now();
                if retries > 0 {
                    // Within the turn, so that the server has freed the place of the login before.
                    sleep(Duration::from_millis(10 << retries)).await;
                }
                match exchange_keys(&attempt, hop, key_check(&attempt)).await {
                    Ok(mut established) => {
                        login::log_in(&attempt, &self.key_files, &mut established).await?;
                        return Ok(Arc::new(Connection::new(established, attempt.target.clone())));
                    }
                    Err(failure) => {
                        spent += began.elapsed();
                        let patient = spent < attempt.target.timeout;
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
    pub async fn offered_key(self: &Arc<Self>, attempt: &Attempt) -> Result<PublicKeyOrCertificate, Failure> {
        let (sender, mut offered) = tokio::sync::mpsc::unbounded_channel();
        let check = move |offer: &PublicKeyOrCertificate| {
            let _ = sender
                .send(offer.certificate().cloned().map_or_else(|| offer.public_key().into(), Into::into));
            Ok(())
        };
        exchange_keys(attempt, self.hop(attempt).await?, Box::new(check)).await?;
        offered.try_recv().map_err(|_| Kind::Route.because("it offered no host key"))
    }

    async fn hop(self: &Arc<Self>, attempt: &Attempt) -> Result<Option<Arc<Connection>>, Failure> {
        let Proxy::Jump(hop) = &attempt.target.proxy else { return Ok(None) };
        let jump = self.jumps.get(hop.clone(), Jump::default);
        let cure = hop.trust.jump_cure();
        // A jump host has no other candidates that might do without a question.
        let attempt = Attempt { shared: attempt.shared.clone(), target: hop.clone(), cure, ask: true };
        let (client, slot) = (self.clone(), jump.clone());
        let connect = async move {
            let live = lock(&slot.live).clone().filter(|connection| connection.is_alive());
            let connection = match live {
                Some(connection) => connection,
                None => client.connect(attempt).await?,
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
}

async fn exchange_keys(
    attempt: &Attempt,
    hop: Option<Arc<Connection>>,
    check: KeyCheck,
) -> Result<Established, Failure> {
    let Some(hop) = hop else { return handshake(attempt, None, check).await };
    let Target { host, port, timeout: patience, .. } = &*attempt.target;
    match timeout(*patience, hop.dial(host, *port)).await {
        Ok(Ok(tunnel)) => handshake(attempt, Some(tunnel), check).await,
        Ok(Err(Refusal::Lost)) => Err(Kind::Dropped.because("the jump host's connection was lost")),
        Ok(Err(refusal)) => Err(Kind::Route.because(format!("at the jump host: {refusal}"))),
        Err(_) => Err(Kind::Route.because(format!("no answer to the jump host within {patience:?}"))),
    }
}

fn key_check(attempt: &Attempt) -> KeyCheck {
    let Attempt { shared, target, cure, .. } = attempt.clone();
    Box::new(move |offer| {
        if let Some(note) = shared.known_hosts.admit(&target.trust, offer, &cure)? {
            (shared.notify)(note);
        }
        Ok(())
    })
}
