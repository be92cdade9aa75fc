//! Opening a connection: from this machine, perhaps by a proxy, or through another's dialer.

use std::fmt;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use garboard_effect::{ByteStream, Code, Dialer, Error, Result};
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;
use tower::{BoxError, ServiceExt};
use url::{Host, Url};

use crate::failure::{Failure, root_cause};
use crate::proxy;

/// The server that a URL names.
#[derive(Debug, Clone)]
pub(crate) struct Address {
    /// An IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub secure: bool,
}

impl Address {
    pub fn of(url: &Url) -> Result<Self> {
        let (host, port) = match (url.scheme(), url.host(), url.port_or_known_default()) {
            ("http" | "https", Some(Host::Ipv6(address)), Some(port)) => (address.to_string(), port),
            ("http" | "https", Some(host), Some(port)) => (host.to_string(), port),
            _ => return Err(Code::Invalid.with("the URL must start with http:// or https://")),
        };
        Ok(Self { host, port, secure: url.scheme() == "https" })
    }

    fn uri(&self) -> Result<Uri> {
        let scheme = if self.secure { "https" } else { "http" };
        let uri = format!("{scheme}://{self}").parse();
        uri.map_err(|_| Code::Invalid.with(format!("{:?} is not a host name", self.host)))
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// Dials from this machine.
pub(crate) struct Local {
    pub proxy: Option<Intercept>,
}

impl Local {
    /// By the proxy that the usual variables choose. As for kubectl, loopback never has one.
    pub fn towards(address: &Address) -> Result<Self> {
        let Some(url) = proxy::for_scheme(address.secure).filter(|_| !address.is_loopback()) else {
            return Ok(Self { proxy: None });
        };
        let matcher = Matcher::builder().all(url).no(proxy::exemptions(address.port)).build();
        Ok(Self { proxy: matcher.intercept(&address.uri()?) })
    }

    pub fn by_proxy(proxy: &str, address: &Address) -> Result<Self> {
        match Matcher::builder().all(proxy).build().intercept(&address.uri()?) {
            None => Err(Code::Invalid.with("proxy-url is not an http:// or socks5:// URL")),
            proxy => Ok(Self { proxy }),
        }
    }

    async fn connect(&self, target: Uri) -> Result<Box<dyn ByteStream>, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let Some(proxy) = &self.proxy else { return Ok(Box::new(tcp.oneshot(target).await?.into_inner())) };
        let stream = match proxy.uri().scheme_str() {
            Some("http") => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                if let Some(credentials) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                tunnel.oneshot(target).await?
            }
            Some("socks5" | "socks5h") => {
                let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
                if let Some((user, password)) = proxy.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                socks.oneshot(target).await?
            }
            _ => return Err("only http:// and socks5:// proxies are supported".into()),
        };
        Ok(Box::new(stream.into_inner()))
    }
}

#[async_trait]
impl Dialer for Local {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn ByteStream>> {
        let target = Address { host: host.into(), port, secure: false }.uri()?;
        self.connect(target).await.map_err(|error| {
            let by = self.proxy.as_ref().map(|proxy| format!(" by the proxy {}", proxy.uri()));
            Code::Unreachable.with(format!(
                "can't connect{}: {}",
                by.unwrap_or_default(),
                root_cause(&*error)
            ))
        })
    }
}

/// All that it takes to open a connection that is ready for a request.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub dialer: Arc<dyn Dialer>,
    pub address: Address,
    pub tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
}

pub(crate) struct Opened {
    pub stream: Box<dyn ByteStream>,
    /// The server's own, in DER. It is empty without TLS.
    pub certificate: Vec<u8>,
    pub is_http2: bool,
}

impl Endpoint {
    /// No failure here is `unknown`, since nothing has been sent.
    pub async fn open(&self, timeout: Duration) -> Result<Opened, Failure> {
        let late = |_| Code::Unreachable.with(format!("no connection within {timeout:?}"));
        tokio::time::timeout(timeout, self.handshake()).await.map_err(late)?
    }

    async fn handshake(&self) -> Result<Opened, Failure> {
        let dialled = self.dialer.dial(&self.address.host, self.address.port).await;
        let stream = dialled.map_err(|error| match error.code {
            Code::Unknown | Code::Timeout => Error { code: Code::Unreachable, ..error },
            _ => error,
        })?;
        let Some((config, name)) = self.tls.clone() else {
            return Ok(Opened { stream, certificate: Vec::new(), is_http2: false });
        };
        let stream = TlsConnector::from(config).connect(name, stream).await.map_err(|cause| {
            let error = Code::Unreachable.with(format!("TLS failed: {}", root_cause(&cause)));
            match cause.kind() {
                ErrorKind::ConnectionReset | ErrorKind::BrokenPipe | ErrorKind::UnexpectedEof => {
                    Failure::Unsent(error)
                }
                _ => Failure::Lasting(error),
            }
        })?;
        let session = stream.get_ref().1;
        let chain = session.peer_certificates().unwrap_or_default();
        let certificate = chain.first().map(|own| own.to_vec()).unwrap_or_default();
        let is_http2 = session.alpn_protocol() == Some(b"h2");
        Ok(Opened { stream: Box::new(stream), certificate, is_http2 })
    }
}

pub(crate) fn server_name(name: &str) -> Result<ServerName<'static>> {
    let invalid = |_| Code::Invalid.with(format!("{name:?} is not a name that a certificate can hold"));
    ServerName::try_from(name.to_owned()).map_err(invalid)
}
