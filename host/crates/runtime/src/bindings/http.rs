//! HTTP requests.

use std::time::Duration;

use garboard_effect::{Request, Response, Route};
use wasmtime::{Result, component::Resource};

use super::{
    Answer, Exchange, answer,
    wit::{
        http as wit,
        types::{Intent, Value},
    },
};
use crate::{
    guest::{Guest, Handle},
    held::Weight,
};

type This = Handle<Request>;

impl From<Response> for wit::Response {
    fn from(Response { status, headers, body, certificate, withheld }: Response) -> Self {
        Self { status, headers, body: body.into(), certificate, withheld }
    }
}

impl Weight for Route {
    fn weight(&self) -> usize {
        match self {
            Self::Host => 0,
            Self::Node(node) => node.len(),
            Self::Pod { namespace, pod } => namespace.len() + pod.len(),
        }
    }
}

impl wit::Host for Guest {}

impl wit::HostRequest for Guest {
    async fn new(&mut self, method: String, url: String, intent: Intent) -> Result<This> {
        self.open(
            method.len() + url.len(),
            Request { method, url, intent: intent.into(), ..Request::default() },
        )
    }

    async fn header(&mut self, this: This, name: String, value: Value) -> Result<()> {
        self.append(&this, |request| &mut request.headers, (name, value.into()))
    }

    async fn body(&mut self, this: This, value: Value) -> Result<()> {
        self.replace(&this, |request| &mut request.body, Some(value.into()))
    }

    async fn via(&mut self, this: This, node: String) -> Result<()> {
        self.replace(&this, |request| &mut request.route, Route::Node(node))
    }

    async fn via_pod(&mut self, this: This, namespace: String, pod: String) -> Result<()> {
        self.replace(&this, |request| &mut request.route, Route::Pod { namespace, pod })
    }

    async fn timeout(&mut self, this: This, milliseconds: u64) -> Result<()> {
        self.edit(&this, |request| request.timeout = Some(Duration::from_millis(milliseconds)))
    }

    async fn follow_redirects(&mut self, this: This) -> Result<()> {
        self.edit(&this, |request| request.follow_redirects = true)
    }

    async fn trust(&mut self, this: This, certificates: Value) -> Result<()> {
        self.replace(&this, |request| &mut request.trust, Some(certificates.into()))
    }

    async fn insecure(&mut self, this: This) -> Result<()> {
        self.edit(&this, |request| request.insecure = true)
    }

    async fn client_certificate(&mut self, this: This, certificate: Value, key: Value) -> Result<()> {
        self.replace(&this, |request| &mut request.client_certificate, Some((certificate.into(), key.into())))
    }

    async fn capture_secret(&mut self, this: This) -> Result<()> {
        self.edit(&this, |request| request.capture_secret = true)
    }

    async fn discard_body(&mut self, this: This) -> Result<()> {
        self.edit(&this, |request| request.discard_body = true)
    }

    async fn send(&mut self, this: This) -> Answer<wit::Response> {
        let (host, request) = self.ask(&this)?;
        answer(host.send(request.clone()).await.map(Into::into))
    }

    async fn start(&mut self, this: This) -> Result<Resource<Exchange>> {
        let (host, request) = (self.host()?, self.copy(&this)?);
        let exchange = self.jobs.start(request, |request| async move { host.send(request).await })?;
        Ok(self.table.push(exchange)?)
    }

    async fn drop(&mut self, this: This) -> Result<()> {
        self.close(this)
    }
}

impl wit::HostExchange for Guest {
    async fn wait(&mut self, exchange: Resource<Exchange>) -> Answer<wit::Response> {
        answer(self.table.get(&exchange)?.wait().await?.map(Into::into))
    }

    async fn drop(&mut self, exchange: Resource<Exchange>) -> Result<()> {
        self.close(exchange)
    }
}
