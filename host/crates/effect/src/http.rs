//! HTTP requests, as wit/http.wit documents them.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use crate::{Dialer, Intent, Value};

/// Where a connection is dialled from.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Route {
    #[default]
    Host,
    Node(String),
    Pod {
        namespace: String,
        pod: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub intent: Intent,
    pub headers: Vec<(String, Value)>,
    pub body: Option<Value>,
    pub route: Route,
    pub timeout: Option<Duration>,
    pub follow_redirects: bool,
    pub trust: Option<Value>,
    pub insecure: bool,
    /// The certificate and its key.
    pub client_certificate: Option<(Value, Value)>,
    pub capture_secret: bool,
    pub discard_body: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Value,
    pub certificate: Vec<u8>,
    pub withheld: bool,
}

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
