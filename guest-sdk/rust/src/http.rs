//! HTTP requests and probes. Any status is a response; getting none is an error.

use std::time::Duration;

use garboard_calls::{self as calls, Intent, Route};
use serde::de::DeserializeOwned;

use crate::{
    Code, Context, Json, Look, Node, Result, Secret, Value, ensure,
    sys::{self, from_call, to_call},
};

/// A GET, which only looks.
pub fn get(url: impl Into<String>) -> Request {
    observe("GET", url)
}

/// A request that only looks, and so is sent in a plan too.
pub fn observe(method: &str, url: impl Into<String>) -> Request {
    Request(calls::Request { intent: Intent::Observe, ..change(method, url).0 })
}

/// A request that changes something. A plan withholds it.
pub fn change(method: &str, url: impl Into<String>) -> Request {
    Request(calls::Request { method: method.into(), url: url.into(), ..Default::default() })
}

/// A request that has not been sent yet.
#[derive(Debug, Clone)]
#[must_use = "a request does nothing until it is sent"]
pub struct Request(calls::Request);

impl Request {
    fn name(&self) -> String {
        format!("{} {}", self.0.method, self.0.url)
    }

    /// Adds a header, as text or a secret.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.headers.push((name.into(), to_call(value)));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Value>) -> Self {
        self.0.body = Some(to_call(body));
        self
    }

    /// Sets a JSON body and its content type. Secrets in it are filled in.
    pub fn json(self, body: &Json) -> Result<Self> {
        Ok(self.header("content-type", "application/json").body(crate::secrets::fill_json(body)?))
    }

    /// Dials from this node, through its SSH connection.
    pub fn via(mut self, node: &Node) -> Self {
        self.0.route = Route::Node(node.name.clone());
        self
    }

    /// Dials the URL's port inside this pod, by port-forward.
    pub fn via_pod(mut self, namespace: impl Into<String>, pod: impl Into<String>) -> Self {
        self.0.route = Route::Pod { namespace: namespace.into(), pod: pod.into() };
        self
    }

    /// For the whole exchange; 30 s unless set.
    pub fn timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.0.timeout = Some(timeout.into());
        self
    }

    /// Follows up to ten. Each URL must be granted, and headers stay with their origin.
    pub fn follow_redirects(mut self) -> Self {
        self.0.follow_redirects = true;
        self
    }

    /// Trusts these PEM certificates in place of the system's.
    pub fn trust(mut self, certificates: impl Into<Value>) -> Self {
        self.0.trust = Some(to_call(certificates));
        self
    }

    /// Accepts any server certificate.
    pub fn insecure(mut self) -> Self {
        self.0.insecure = true;
        self
    }

    /// Presents this PEM certificate.
    pub fn client_certificate(mut self, certificate: impl Into<Value>, key: impl Into<Value>) -> Self {
        self.0.client_certificate = Some((to_call(certificate), to_call(key)));
        self
    }

    /// Keeps the body as a secret.
    pub fn capture_secret(mut self) -> Self {
        self.0.capture_secret = true;
        self
    }

    /// Reads no body.
    pub fn discard_body(mut self) -> Self {
        self.0.discard_body = true;
        self
    }

    /// Sends it, and waits for the response.
    pub fn send(self) -> Result<Response> {
        Ok(Response { raw: sys::send(&self.0)?, name: self.name() })
    }

    /// Sends it and returns, so that requests run side by side.
    pub fn start(self) -> Exchange {
        Exchange { exchange: sys::start_request(&self.0), name: self.name() }
    }

    /// One look for [`wait`](crate::wait()): done if the status passes. Any other status, or no
    /// response, is what was last seen.
    pub fn probe(self, passes: impl FnOnce(u16) -> bool) -> Result<Look> {
        match self.discard_body().send().and_then(|response| response.status()) {
            Ok(status) => Ok(Look::when(passes(status), format!("status {status}"))),
            Err(error) if error.may_pass() => Ok(Look::NotYet(error.message)),
            Err(error) => Err(error),
        }
    }
}

/// A request that has been sent.
#[must_use = "a request's failure is lost unless it is waited for"]
pub struct Exchange {
    exchange: sys::Exchange,
    name: String,
}

impl Exchange {
    /// Waits for the response.
    pub fn wait(self) -> Result<Response> {
        Ok(Response { raw: sys::wait_response(self.exchange)?, name: self.name })
    }
}

/// An answer. If a plan withheld the request, reading any part is the error `Withheld`.
#[derive(Debug, Clone)]
pub struct Response {
    name: String,
    raw: calls::Response,
}

impl Response {
    /// Whether a plan withheld the request.
    pub fn is_withheld(&self) -> bool {
        self.raw.withheld
    }

    /// The status code.
    pub fn status(&self) -> Result<u16> {
        Ok(self.known()?.status)
    }

    /// Makes a status outside 2xx an error. A withheld change passes.
    pub fn check(&self) -> Result<&Self> {
        let status = self.raw.status;
        if self.raw.withheld || (200..300).contains(&status) {
            return Ok(self);
        }
        // Whole lines only, since the host can't recognise the start of a secret.
        let mut body = self.text().unwrap_or_default();
        if let Some(start) = body.as_bytes().get(..=2000) {
            body.truncate(start.iter().rposition(|byte| *byte == b'\n').unwrap_or(0));
        }
        let body = body.trim();
        let code = match status {
            404 => Code::NotFound,
            409 => Code::Conflict,
            429 => Code::Busy,
            _ => Code::Failed,
        };
        Err(code.with(format!("{} gave status {status} {body}", self.name).trim_end()))
    }

    /// The first header of this name, in any letter case.
    pub fn header(&self, name: &str) -> Result<Option<&str>> {
        let found = self.known()?.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        Ok(found.map(|(_, value)| value.as_str()))
    }

    /// The server's own certificate, in DER; empty without TLS.
    pub fn certificate(&self) -> Result<&[u8]> {
        Ok(&self.known()?.certificate)
    }

    /// The body, whatever the status.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        from_call(self.known()?.body.clone()).into_bytes()
    }

    /// The body as text, whatever the status.
    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    /// The body, parsed. A status outside 2xx is an error.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.check()?.bytes()?)
            .with_context(|| format!("parse the answer to {}", self.name))
    }

    /// The body, if it was captured as a secret. A status outside 2xx is an error.
    pub fn secret(&self) -> Result<Secret> {
        from_call(self.check()?.known()?.body.clone()).into_secret()
    }

    fn known(&self) -> Result<&calls::Response> {
        ensure!(!self.raw.withheld, Code::Withheld, "the answer to {} is known after apply", self.name);
        Ok(&self.raw)
    }
}
