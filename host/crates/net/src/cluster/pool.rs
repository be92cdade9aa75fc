//! The connections to one server: one with HTTP/2, or one for each request under way with HTTP/1.1.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use garboard_effect::{Answer, ByteStream, Code, OrCode, Result};
use http::header::{HOST, UPGRADE};
use http::{HeaderValue, Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::REQUEST_TIMEOUT;
use crate::dial::Endpoint;
use crate::failure::{self, Failure};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Below the time after which load balancers commonly drop an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(25);
/// A connection that is silent while a request waits is pinged, and then given up. These are client-go's times.
const PING_AFTER: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
/// A long list comes without waiting for a round trip. Answers are read as they come, so this isn't buffered.
const STREAM_WINDOW: u32 = 16 << 20;
const CONNECTION_WINDOW: u32 = 64 << 20;
/// Each of the server's warnings is a header.
const MOST_HEADERS: usize = 1000;
const MOST_HEADER_BYTES: u32 = 1 << 20;

type Body = Full<Bytes>;

pub(super) struct Reply {
    pub answer: Answer,
    pub upgrade: Option<OnUpgrade>,
}

pub(super) struct Pool {
    /// Offers HTTP/1.1 alone, which a WebSocket needs.
    plain: Endpoint,
    negotiating: Endpoint,
    lacks_http2: AtomicBool,
    /// Held while connecting, so that a burst of requests makes one connection or meets one failure.
    http2: tokio::sync::Mutex<Multiplexed>,
    idle: Mutex<Vec<(http1::SendRequest<Body>, Instant)>>,
}

enum Multiplexed {
    None,
    Open(Arc<Http2>),
    Failed(Failure, Instant),
}

struct Http2 {
    sender: http2::SendRequest<Body>,
    last_used: Mutex<Instant>,
    has_failed: AtomicBool,
}

enum Connection {
    Http1(http1::SendRequest<Body>),
    Http2(Arc<Http2>),
}

impl Pool {
    pub fn new(plain: Endpoint) -> Self {
        let mut negotiating = plain.clone();
        if let Some((config, _)) = &mut negotiating.tls {
            Arc::make_mut(config).alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        }
        Self {
            lacks_http2: AtomicBool::new(plain.tls.is_none()),
            plain,
            negotiating,
            http2: tokio::sync::Mutex::new(Multiplexed::None),
            idle: Mutex::default(),
        }
    }

    /// Sends it once. Its URI is absolute.
    pub async fn send(&self, request: Request<Bytes>, body_limit: usize) -> Result<Reply, Failure> {
        let connection = match request.headers().contains_key(UPGRADE) {
            true => start_http1(self.plain.open(CONNECT_TIMEOUT).await?.stream).await?,
            false => self.connection().await?,
        };
        let reply = timeout(REQUEST_TIMEOUT, self.converse(connection, request.map(Full::new), body_limit));
        reply.await.map_err(|_| failure::late(REQUEST_TIMEOUT))?
    }

    async fn converse(
        &self,
        connection: Connection,
        mut request: Request<Body>,
        body_limit: usize,
    ) -> Result<Reply, Failure> {
        match connection {
            Connection::Http2(shared) => {
                let response = shared.sender.clone().try_send_request(request).await;
                let reply = read(response, body_limit).await;
                *shared.last_used.lock() = Instant::now();
                if matches!(reply, Err(Failure::Unsent(_) | Failure::Lost(_))) {
                    shared.has_failed.store(true, Relaxed);
                }
                reply
            }
            Connection::Http1(mut sender) => {
                let uri = std::mem::take(request.uri_mut()).into_parts();
                if let Some(Ok(host)) = uri.authority.map(|host| HeaderValue::from_str(host.as_str())) {
                    request.headers_mut().insert(HOST, host);
                }
                *request.uri_mut() = uri.path_and_query.map(Into::into).unwrap_or_default();
                let reply = read(sender.try_send_request(request).await, body_limit).await?;
                if reply.upgrade.is_none() && self.lacks_http2.load(Relaxed) {
                    self.idle.lock().push((sender, Instant::now()));
                }
                Ok(reply)
            }
        }
    }

    async fn connection(&self) -> Result<Connection, Failure> {
        if let Some(connection) = self.negotiated().await? {
            return Ok(connection);
        }
        loop {
            let Some((mut sender, since)) = self.idle.lock().pop() else { break };
            // It is never ready while a server that answered early leaves the last request unread.
            if since.elapsed() < IDLE_TIMEOUT
                && matches!(timeout(Duration::from_secs(1), sender.ready()).await, Ok(Ok(())))
            {
                return Ok(Connection::Http1(sender));
            }
        }
        start_http1(self.plain.open(CONNECT_TIMEOUT).await?.stream).await
    }

    /// Gives `None` once the server is known to lack HTTP/2.
    async fn negotiated(&self) -> Result<Option<Connection>, Failure> {
        let asked = Instant::now();
        let mut http2 = self.http2.lock().await;
        match &*http2 {
            _ if self.lacks_http2.load(Relaxed) => return Ok(None),
            Multiplexed::Open(shared) if shared.is_usable() => {
                return Ok(Some(Connection::Http2(shared.clone())));
            }
            Multiplexed::Failed(failure, at) if *at > asked => return Err(failure.clone()),
            _ => {}
        }
        let opened = self.negotiating.open(CONNECT_TIMEOUT).await;
        let opened =
            opened.inspect_err(|failure| *http2 = Multiplexed::Failed(failure.clone(), Instant::now()))?;
        if !opened.is_http2 {
            self.lacks_http2.store(true, Relaxed);
            return start_http1(opened.stream).await.map(Some);
        }
        let shared = Arc::new(Http2::start(opened.stream).await?);
        *http2 = Multiplexed::Open(shared.clone());
        Ok(Some(Connection::Http2(shared)))
    }
}

impl Http2 {
    async fn start(stream: Box<dyn ByteStream>) -> Result<Self> {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_header_list_size(MOST_HEADER_BYTES)
            .keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_TIMEOUT);
        let started = builder.handshake(TokioIo::new(stream)).await;
        let (sender, connection) = started.or_code(Code::Unreachable, "can't start HTTP/2")?;
        tokio::spawn(connection);
        Ok(Self { sender, last_used: Mutex::new(Instant::now()), has_failed: AtomicBool::new(false) })
    }

    /// One that isn't still finishes the requests that it has.
    fn is_usable(&self) -> bool {
        !self.sender.is_closed()
            && !self.has_failed.load(Relaxed)
            && self.last_used.lock().elapsed() < IDLE_TIMEOUT
    }
}

async fn start_http1(stream: Box<dyn ByteStream>) -> Result<Connection, Failure> {
    let started = http1::Builder::new().max_headers(MOST_HEADERS).handshake(TokioIo::new(stream)).await;
    let (sender, connection) = started.or_code(Code::Unreachable, "can't start HTTP")?;
    tokio::spawn(connection.with_upgrades());
    Ok(Connection::Http1(sender))
}

async fn read(
    response: Result<Response<Incoming>, TrySendError<Request<Body>>>,
    body_limit: usize,
) -> Result<Reply, Failure> {
    let mut response = response.map_err(|error| {
        // HTTP/2 says which requests a server that turns us away has not begun.
        let is_declined = failure::find::<h2::Error>(error.error()).is_some_and(|error| {
            error.is_remote() && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
        });
        match is_declined || error.message().is_some() {
            true => {
                Failure::Unsent(Code::Unreachable.with("it closed the connection before it took the request"))
            }
            false => Failure::after_sending(failure::lost(error.error())),
        }
    })?;
    let upgrade = response.extensions_mut().remove();
    let answer = crate::answer::read(response, Some(body_limit)).await.map_err(Failure::after_sending)?;
    Ok(Reply { answer, upgrade })
}
