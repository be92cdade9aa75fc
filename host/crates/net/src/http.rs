//! One HTTP request on a connection of its own.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use garboard_effect::{Answer, ByteStream, Code, Error, Exchange, OrCode, Result};
use http::header::{AUTHORIZATION, HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request};
use http_body_util::Full;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::time::Instant;
use url::{Position, Url};

use crate::answer::{self, set_default};
use crate::dial::{Address, Endpoint, Local, Opened, server_name};
use crate::{failure, tls};

/// Sends the request once. Any status is an answer, and a redirect is never followed.
pub async fn send(exchange: Exchange) -> Result<Answer> {
    let address = Address::of(&exchange.url)?;
    send_to(address.clone(), exchange).await.map_err(|error| error.context(address))
}

async fn send_to(address: Address, exchange: Exchange) -> Result<Answer> {
    let started = Instant::now();
    let (url, timeout) = (&exchange.url, exchange.timeout);
    let headers = exchange.headers.iter().map(|(name, value)| (name.as_str(), value.as_slice()));
    let mut request = answer::request(&exchange.method, headers, exchange.body)?;
    let authority = &url[Position::BeforeHost..Position::AfterPort];
    set_default(&mut request, HOST, authority.parse().or_code(Code::Invalid, "bad host name")?)?;
    if let Some(credentials) = basic_authentication(url) {
        set_default(&mut request, AUTHORIZATION, credentials)?;
    }

    let mut target = url[Position::BeforePath..Position::AfterQuery].to_owned();
    let mut endpoint = Endpoint { dialer: Arc::new(Local { proxy: None }), address, tls: None };
    match exchange.dialer {
        Some(dialer) => endpoint.dialer = dialer,
        None => match Local::towards(&endpoint.address)?.proxy {
            // Proxies commonly allow a tunnel only to port 443, and expect to be handed plain requests.
            Some(proxy) if !endpoint.address.secure && proxy.uri().scheme_str() == Some("http") => {
                let proxy_url = Url::parse(&proxy.uri().to_string()).or_code(Code::Invalid, "bad proxy")?;
                endpoint.address = Address::of(&proxy_url)?;
                target = format!("http://{authority}{target}");
                if let Some(credentials) = proxy.basic_auth() {
                    set_default(&mut request, PROXY_AUTHORIZATION, credentials.clone())?;
                }
            }
            proxy => endpoint.dialer = Arc::new(Local { proxy }),
        },
    }
    *request.uri_mut() = target.parse().or_code(Code::Invalid, "bad URL")?;
    if endpoint.address.secure {
        let identity = exchange.client_certificate.as_ref();
        let config = tls::client_config(exchange.trust.as_deref(), exchange.insecure, identity)?;
        endpoint.tls = Some((config, server_name(&endpoint.address.host)?));
    }

    let Opened { stream, certificate, .. } =
        endpoint.open(timeout).await.map_err(Error::from).map_err(|error| match target.starts_with('/') {
            true => error,
            false => error.context(format_args!("the proxy {}", endpoint.address)),
        })?;
    let left = timeout.saturating_sub(started.elapsed());
    let answer = tokio::time::timeout(left, converse(stream, request, exchange.body_limit));
    Ok(Answer { certificate, ..answer.await.map_err(|_| failure::late(timeout))?? })
}

fn basic_authentication(url: &Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    format!("Basic {}", BASE64_STANDARD.encode(pair)).parse().ok()
}

/// Drives the connection within this future, so that dropping it closes the connection.
async fn converse(
    stream: Box<dyn ByteStream>,
    request: Request<Vec<u8>>,
    body_limit: Option<usize>,
) -> Result<Answer> {
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.or_code(Code::Unreachable, "can't start HTTP")?;
    let mut answer = std::pin::pin!(async {
        let request = request.map(|body| Full::new(Bytes::from(body)));
        let response = sender.send_request(request).await.map_err(|error| failure::lost(&error))?;
        answer::read(response, body_limit).await
    });
    tokio::select! {
        answer = &mut answer => answer,
        // What was read before the connection ended is still to be collected.
        ended = connection => match (answer.await, ended) {
            (Err(error), Err(cause)) if error.code == Code::Unknown => Err(failure::lost(&cause)),
            (answer, _) => answer,
        },
    }
}
