//! The kube crate's client, on connections that we open.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use garboard_effect::{ByteStream, Code, Dialer, Error, Result};
use http::header::AUTHORIZATION;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::{self, connect::Connected, connect::Connection};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::{AuthError, Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

use super::credentials::Credentials;
use super::kubeconfig::{self, Selection};
use crate::dial::{Endpoint, server_name};
use crate::{failure, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Below the time after which load balancers commonly drop an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(25);

/// Blocks while a credential plugin runs. The client has no retries: those are for its caller to decide.
pub(super) fn build(
    selection: &Selection,
    dialer: Arc<dyn Dialer>,
    connections: usize,
    credentials: Credentials,
) -> Result<kube::Client> {
    tls::install_crypto();
    let file: kube::config::Kubeconfig = serde_json::from_value(selection.kubeconfig(&selection.cluster))
        .map_err(|_| Code::Invalid.with("it is not a kubeconfig"))?;
    let config = kube::Config::try_from(file).map_err(kubeconfig::explain)?;
    let authentication = config.auth_layer().map_err(unusable)?;

    let mut endpoint = Endpoint { dialer, address: selection.address.clone(), tls: None };
    if endpoint.address.secure {
        let tls = config.rustls_client_config().map_err(unusable)?;
        endpoint.tls = Some((Arc::new(tls), server_name(selection.tls_name())?));
    }
    let connector = tower::service_fn(move |_: http::Uri| {
        let endpoint = endpoint.clone();
        Box::pin(async move {
            endpoint.open(CONNECT_TIMEOUT).await.map(|(stream, _)| Pooled(TokioIo::new(stream)))
        })
    });
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(connections)
        .build::<_, Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(authentication)
        .layer(config.extra_headers_layer().map_err(unusable)?)
        .map_request(move |request: http::Request<Body>| {
            let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
            if let Some((_scheme, token)) = header.and_then(|value| value.split_once(' ')) {
                credentials.add(token.as_bytes());
            }
            request
        })
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, config.default_namespace))
}

fn unusable(error: kube::Error) -> Error {
    match error {
        kube::Error::Auth(error) => Code::Failed.with(no_credentials(&error)),
        kube::Error::InferKubeconfig(error) => kubeconfig::explain(error),
        kube::Error::RustlsTls(_) => Code::Invalid.with(
            "its certificates and key can't be used: they must be PEM, and the key the certificate's own",
        ),
        _ => Code::Invalid.with("its user can't be written as headers"),
    }
}

/// A plugin's standard output is the credential, so it is never quoted.
fn no_credentials(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { out, .. } => {
            let said = String::from_utf8_lossy(&out.stderr);
            let last_line = said.trim().lines().last().map(|line| format!(": {line}"));
            format!("the credential plugin failed with {}{}", out.status, last_line.unwrap_or_default())
        }
        AuthError::AuthExecStart(cause) => format!("can't start the credential plugin: {cause}"),
        AuthError::ReadTokenFile(cause, path) => format!("can't read {}: {cause}", path.display()),
        _ => "the credential plugin or token file gave no usable credentials".into(),
    }
}

/// Why a request got no answer, or a stream didn't open.
pub(super) fn explain(error: kube::Error) -> Error {
    if let kube::Error::Api(status) = error {
        let code = match status.code {
            400 | 422 => Code::Invalid,
            401 | 403 => Code::Denied,
            404 => Code::NotFound,
            429 => Code::Busy,
            _ => Code::Failed,
        };
        return code.with(status.message.clone());
    }
    if let Some(cause) = failure::find::<AuthError>(&error) {
        return Code::Unreachable.with(no_credentials(cause));
    }
    match failure::find::<legacy::Error>(&error) {
        Some(cause) if cause.is_connect() => failure::find::<Error>(cause)
            .cloned()
            .unwrap_or_else(|| Code::Unreachable.with(failure::root_cause(cause))),
        _ => failure::lost(&error),
    }
}

/// Any byte stream, as hyper's pool wants it.
struct Pooled(TokioIo<Box<dyn ByteStream>>);

impl Connection for Pooled {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl Read for Pooled {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl Write for Pooled {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
