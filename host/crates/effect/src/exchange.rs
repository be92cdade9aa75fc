//! HTTP, as it goes over the wire.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use crate::Dialer;

/// A request with its secrets filled in. It has no `Debug`, since most of it may be secret.
#[derive(Clone)]
pub struct Exchange {
    pub method: String,
    /// A user and password in it are sent as basic authentication.
    pub url: Url,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
    /// With none, it is dialled from this machine, honouring the proxy variables.
    pub dialer: Option<Arc<dyn Dialer>>,
    /// For the whole exchange.
    pub timeout: Duration,
    /// PEM certificates to trust in place of the system's.
    pub trust: Option<Vec<u8>>,
    pub insecure: bool,
    /// A certificate and its key, in PEM.
    pub client_certificate: Option<(Vec<u8>, Vec<u8>)>,
    /// With none, no body is read.
    pub body_limit: Option<usize>,
}

/// A response as it came from the server.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Answer {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// The server's own, in DER. Only a request on a connection of its own has it.
    pub certificate: Vec<u8>,
}
