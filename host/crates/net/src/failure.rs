//! Other libraries' errors, as a code and plain words.

use std::error::Error as StdError;
use std::io;

use garboard_effect::{Code, Error};
use rustls::{AlertDescription, CertificateError};

type Cause = dyn StdError + 'static;

/// Why a request got no answer, by whether to send it again.
#[derive(Clone)]
pub(crate) enum Failure {
    /// The connection ended before the server took the request.
    Unsent(Error),
    /// The connection ended after the request had left.
    Lost(Error),
    /// Trying again at once wouldn't help.
    Lasting(Error),
}

impl Failure {
    pub fn after_sending(error: Error) -> Self {
        if error.code == Code::Unknown { Self::Lost(error) } else { Self::Lasting(error) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Unsent(error) | Failure::Lost(error) | Failure::Lasting(error)) = failure;
        error
    }
}

/// An error and its causes. `io::Error::source` skips the error that it wraps, so this looks inside.
fn chain(error: &Cause) -> impl Iterator<Item = &Cause> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &Cause),
        None => error.source(),
    })
}

pub(crate) fn find<T: StdError + 'static>(error: &Cause) -> Option<&T> {
    chain(error).find_map(|cause| cause.downcast_ref())
}

pub(crate) fn root_cause(error: &Cause) -> String {
    match find::<rustls::Error>(error) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "its certificate is not signed by a trusted authority".into()
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(cause)))
            if cause.to_string() == "CaUsedAsEndEntity" =>
        {
            "its certificate is self-signed or an authority's own, and is not trusted".into()
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(cause)))
            if cause.to_string() == "UnsupportedCertVersion" =>
        {
            "its certificate is X.509 version 1, and so names no host; issue one with a subjectAltName".into()
        }
        Some(rustls::Error::InvalidMessage(_)) => "it doesn't speak TLS".into(),
        _ if refused_our_certificate(error) => "it wants a client certificate that it trusts".into(),
        _ if find::<io::Error>(error).is_some_and(|error| error.kind() == io::ErrorKind::UnexpectedEof) => {
            "the connection was closed".into()
        }
        _ => {
            let text = chain(error).last().unwrap_or(error).to_string();
            text.split(" (os error ").next().unwrap_or_default().to_owned()
        }
    }
}

/// With TLS 1.3 the refusal comes after the client has finished its handshake and begun to write.
fn refused_our_certificate(error: &Cause) -> bool {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, UnknownCA};
    // The h2 crate keeps only an error's text.
    let refusals = [BadCertificate, CertificateExpired, CertificateRequired, UnknownCA]
        .map(|alert| rustls::Error::AlertReceived(alert).to_string());
    chain(error).any(|cause| refusals.contains(&cause.to_string()))
}

/// A failure on an open connection, after the request was handed over and before any answer.
pub(crate) fn lost(error: &Cause) -> Error {
    // A port-forward reports a closed port only once it is in use.
    let refused = find::<io::Error>(error).is_some_and(|io| io.kind() == io::ErrorKind::ConnectionRefused);
    if refused || refused_our_certificate(error) {
        Code::Unreachable.with(root_cause(error))
    } else {
        Code::Unknown.with(format!("no answer, and the request may have arrived: {}", root_cause(error)))
    }
}

pub(crate) fn late(timeout: std::time::Duration) -> Error {
    Code::Unknown.with(format!("no complete answer within {timeout:?}, and the request may have arrived"))
}
