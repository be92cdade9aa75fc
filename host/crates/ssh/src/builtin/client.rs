//! Making connections, and sharing those to jump hosts.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use russh::keys::PublicKeyOrCertificate;
use tokio::time::timeout;

use super::connection::Connection;
use super::handshake::{Established, KeyCheck, handshake};
use super::identities::KeyFiles;
use super::login;
use crate::failure::{Failure, Kind, Refusal};
use crate::flight::Flight;
use crate::registry::Registry;
use crate::shared::Attempt;
use crate::target::{Proxy, Target};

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
}

impl Client {
    /// Boxed, since a jump host's connection is made in the same way.
    pub fn connect(
        self: Arc<Self>,
        attempt: Attempt,
    ) -> BoxFuture<'static, Result<Arc<Connection>, Failure>> {
        async move {
            let (this, attempt) = (&self, &attempt);
            let log_in = |hop| async move {
                let mut established = exchange_keys(attempt, hop, key_check(attempt)).await?;
                login::log_in(attempt, &this.key_files, &mut established).await?;
                Ok(Arc::new(Connection::new(established, attempt.target.clone())))
            };
            // Jump hosts are connected already, so the target is the first to shake hands with.
            attempt.shared.startups.start(&attempt.target, || this.hop(attempt), log_in).await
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
        let hint = hop.trust.jump_hint();
        // A jump host has no other candidates that might do without a question.
        let attempt = Attempt { shared: attempt.shared.clone(), target: hop.clone(), hint, ask: true };
        let (client, slot) = (self.clone(), jump.clone());
        let connect = async move {
            let live = slot.live.lock().clone().filter(|connection| connection.is_alive());
            let connection = match live {
                Some(connection) => connection,
                None => client.connect(attempt).await?,
            };
            *slot.live.lock() = Some(connection.clone());
            Ok(connection)
        };
        jump.connecting.join(connect.boxed()).await.map(Some).map_err(|failure| {
            let is_closed = failure.kind.is_refused_login() || failure.kind == Kind::Dropped;
            let kind = if is_closed { Kind::Route } else { failure.kind };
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
    let Attempt { shared, target, hint, .. } = attempt.clone();
    Box::new(move |offer| {
        if let Some(note) = shared.known_hosts.admit(&target.trust, offer, &hint)? {
            (shared.notify)(note);
        }
        Ok(())
    })
}
