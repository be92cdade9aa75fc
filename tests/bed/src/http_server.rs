//! A small HTTP/1.1 server on loopback that records its requests and can misbehave.
//!
//! Each connection has a thread, so a handler may block to be slow. Request bodies need a Content-Length.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Context, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::certificates::{Authority, Identity, crypto};

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

pub trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

type Script = Box<dyn FnOnce(&mut dyn Stream) -> io::Result<()>>;

pub enum Reply {
    Whole {
        status: u16,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    },
    /// Takes the connection over, and closes it afterwards.
    Raw(Script),
}

impl Reply {
    pub fn status(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self::Whole { status, headers: Vec::new(), body: body.into() }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::status(200, body)
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::status(status, "").header("location", location)
    }

    /// A raw reply writes its own headers, and is left as it is.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Whole { headers, .. } = &mut self {
            headers.push((name.into(), value.into()));
        }
        self
    }

    pub fn raw(script: impl FnOnce(&mut dyn Stream) -> io::Result<()> + 'static) -> Self {
        Self::Raw(Box::new(script))
    }

    /// Closes the connection without a word.
    pub fn hang_up() -> Self {
        Self::raw(|_| Ok(()))
    }

    /// Says nothing until the client gives up.
    pub fn never() -> Self {
        Self::raw(|stream| io::copy(stream, &mut io::sink()).map(drop))
    }
}

type Handler = Box<dyn Fn(&Request) -> Reply + Send + Sync>;

struct Shared {
    handler: Handler,
    tls: Option<Arc<ServerConfig>>,
    requests: Mutex<Vec<Request>>,
    sockets: Mutex<Vec<Option<TcpStream>>>,
    stopped: AtomicBool,
}

/// Dropping it closes its port and its connections.
pub struct HttpServer {
    port: u16,
    shared: Arc<Shared>,
    acceptor: Option<thread::JoinHandle<()>>,
}

impl HttpServer {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Result<Self> {
        Self::listen(None, Box::new(handler))
    }

    /// With TLS. Given `clients`, it wants a certificate that this authority signed.
    pub fn start_tls(
        identity: &Identity,
        clients: Option<&Authority>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Result<Self> {
        let verifier = match clients {
            Some(clients) => {
                WebPkiClientVerifier::builder_with_provider(clients.roots()?, crypto()).build()?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?];
        let config = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?)?;
        Self::listen(Some(Arc::new(config)), Box::new(handler))
    }

    fn listen(tls: Option<Arc<ServerConfig>>, handler: Handler) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let port = listener.local_addr()?.port();
        let (requests, sockets, stopped) = Default::default();
        let shared = Arc::new(Shared { handler, tls, requests, sockets, stopped });
        let serving = shared.clone();
        let acceptor = thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                if serving.stopped.load(Ordering::SeqCst) {
                    break;
                }
                let mut sockets = lock(&serving.sockets);
                let (index, serving) = (sockets.len(), serving.clone());
                sockets.push(socket.try_clone().ok());
                thread::spawn(move || {
                    // A client that leaves early or fails its handshake is what some tests are about.
                    let _ = serving.serve(&socket);
                    // Closing with input unread would reset the connection, and lose our last words.
                    let _ = socket.shutdown(Shutdown::Write);
                    let _ = io::copy(&mut &socket, &mut io::sink());
                    lock(&serving.sockets)[index] = None;
                });
            }
        });
        Ok(Self { port, shared, acceptor: Some(acceptor) })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `path` starts with a slash, or is empty.
    pub fn url(&self, path: &str) -> String {
        let scheme = if self.shared.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://127.0.0.1:{}{path}", self.port)
    }

    /// Each is recorded before its handler is called.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).clone()
    }

    /// How many have been accepted so far.
    pub fn connections(&self) -> usize {
        lock(&self.shared.sockets).len()
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        if TcpStream::connect(("127.0.0.1", self.port)).is_ok() {
            let _ = self.acceptor.take().map(thread::JoinHandle::join);
        }
        for socket in lock(&self.shared.sockets).iter().flatten() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Shared {
    fn serve(&self, mut socket: &TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        let Some(config) = &self.tls else { return self.converse(&mut socket) };
        let mut stream = StreamOwned::new(ServerConnection::new(config.clone())?, socket);
        self.converse(&mut stream)?;
        stream.conn.send_close_notify();
        Ok(stream.flush()?)
    }

    fn converse(&self, stream: &mut dyn Stream) -> Result<()> {
        loop {
            let request = read_request(stream)?;
            lock(&self.requests).push(request.clone());
            match (self.handler)(&request) {
                Reply::Raw(script) => return Ok(script(stream)?),
                Reply::Whole { status, headers, body } => {
                    let headers: String =
                        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                    let head =
                        format!("HTTP/1.1 {status} \r\n{headers}content-length: {}\r\n\r\n", body.len());
                    let body = if request.method == "HEAD" { &[] } else { body.as_slice() };
                    stream.write_all(&[head.as_bytes(), body].concat())?;
                    stream.flush()?;
                }
            }
        }
    }
}

/// Clients wait for each answer, so the buffer never holds a part of the next request.
fn read_request(stream: &mut dyn Stream) -> Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines();
    let first = lines.next().context("closed")??;
    let [method, target, _version] = first.split(' ').collect::<Vec<_>>()[..] else {
        anyhow::bail!("not HTTP")
    };
    let mut request = Request { method: method.into(), target: target.into(), headers: vec![], body: vec![] };
    while let Some((name, value)) = lines.next().context("closed")??.split_once(':') {
        request.headers.push((name.to_ascii_lowercase(), value.trim().into()));
    }
    request.body.resize(request.header("content-length").map_or(Ok(0), str::parse)?, 0);
    reader.read_exact(&mut request.body)?;
    Ok(request)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
