//! HTTP requests, as wit/http.wit documents them.

use std::time::Duration;

use crate::{Intent, Value};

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
