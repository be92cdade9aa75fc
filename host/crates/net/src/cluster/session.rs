//! A credential with its connections, and renewing it once for all the requests that need that.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use garboard_effect::{Code, Dialer, Error, OrCode, Result};
use http::{HeaderMap, Request};
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Position;

use super::Source;
use super::credential::Credential;
use super::kubeconfig::Selection;
use super::pool::{Pool, Reply};
use crate::dial::{Endpoint, Local, server_name};
use crate::failure::Failure;
use crate::tls;

/// A renewal that failed, or gave a credential that is no good, isn't tried again for this long.
const PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Session {
    pub credential: Credential,
    /// The server's URL, without a last `/`.
    base: String,
    headers: HeaderMap,
    pool: Arc<Pool>,
    began: Instant,
    was_born_expired: bool,
    /// It replaced a refused credential, and the server has yet to accept it.
    is_on_trial: AtomicBool,
}

pub(super) struct Sessions {
    source: Arc<Source>,
    selection: Arc<Selection>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    failure: Option<(Error, Instant)>,
}

impl Sessions {
    pub async fn start(source: Arc<Source>, selection: Arc<Selection>) -> Result<Arc<Self>> {
        let sessions = Arc::new(Self { source, selection, state: Arc::default() });
        sessions.current(None).await?;
        Ok(sessions)
    }

    /// Renews the credential if it has expired, or if it is the one that the server `refused`.
    pub async fn current(self: &Arc<Self>, refused: Option<&Arc<Session>>) -> Result<Arc<Session>> {
        let mut state = self.state.clone().lock_owned().await;
        let is_refused = state.session.as_ref().zip(refused).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        if let Some(session) = state.session.as_ref().filter(|session| !session.needs_renewal(is_refused)) {
            return Ok(session.clone());
        }
        if let Some((error, _)) = state.failure.as_ref().filter(|(_, at)| at.elapsed() < PAUSE) {
            return Err(error.clone());
        }
        // A task of its own, since a refresh token is lost if its renewal is dropped half-way.
        let this = self.clone();
        let renewal = tokio::spawn(async move {
            let renewed = this.renew(state.session.as_deref(), is_refused).await.map(Arc::new);
            match &renewed {
                Ok(session) => state.session = Some(session.clone()),
                Err(error) => state.failure = Some((error.clone(), Instant::now())),
            }
            renewed
        });
        renewal.await.unwrap_or_else(|_| Err(Code::Invalid.with("its credentials can't be used")))
    }

    /// When the credential was last renewed, which is now while that goes on.
    pub fn last_renewal(&self) -> Option<Instant> {
        self.state.try_lock().map_or(Some(Instant::now()), |state| Some(state.session.as_ref()?.began))
    }

    async fn renew(&self, old: Option<&Session>, is_refused: bool) -> Result<Session> {
        let credential =
            Credential::obtain(&self.source, &self.selection, old.map(|old| &old.credential)).await?;
        // A certificate is shown only as a connection opens, so a new one needs new connections.
        let pool = match old.filter(|old| old.credential.identity == credential.identity) {
            Some(old) => old.pool.clone(),
            None => Arc::new(Pool::new(self.endpoint(&credential)?)),
        };
        Ok(Session {
            base: self.selection.server[..Position::AfterPath].trim_end_matches('/').to_owned(),
            headers: credential.headers(&self.selection.user)?,
            was_born_expired: credential.expires.is_some_and(|end| end <= Timestamp::now()),
            credential,
            pool,
            began: Instant::now(),
            is_on_trial: AtomicBool::new(is_refused),
        })
    }

    fn endpoint(&self, credential: &Credential) -> Result<Endpoint> {
        let Selection { cluster, address, authority, .. } = &*self.selection;
        let dialer: Arc<dyn Dialer> = match (&self.source.dialer, &cluster.proxy_url) {
            (Some(dialer), _) => dialer.clone(),
            (None, Some(proxy)) => Arc::new(Local::by_proxy(proxy, address)?),
            (None, None) => Arc::new(Local::towards(address)?),
        };
        let mut endpoint = Endpoint { dialer, address: address.clone(), tls: None };
        if address.secure {
            let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
            let config = tls::client_config(authority.as_deref(), is_insecure, credential.identity.as_ref())?;
            endpoint.tls = Some((config, server_name(self.selection.tls_name())?));
        }
        Ok(endpoint)
    }
}

impl Session {
    fn needs_renewal(&self, is_refused: bool) -> bool {
        let is_new = self.began.elapsed() < PAUSE;
        let has_expired = self.credential.expires.is_some_and(|end| end <= Timestamp::now());
        (has_expired && !(is_new && self.was_born_expired))
            || (is_refused && !(is_new && self.is_on_trial.load(Relaxed)))
    }

    pub async fn send(&self, request: &Request<Bytes>, body_limit: usize) -> Result<Reply, Failure> {
        let mut request = request.clone();
        let uri = format!("{}{}", self.base, request.uri());
        *request.uri_mut() = uri.parse().or_code(Code::Invalid, "bad request path")?;
        request.headers_mut().extend(self.headers.clone());
        let reply = self.pool.send(request, body_limit).await?;
        if reply.answer.status != 401 {
            self.is_on_trial.store(false, Relaxed);
        }
        Ok(reply)
    }
}
