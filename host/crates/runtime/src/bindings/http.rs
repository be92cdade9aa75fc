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

    setters! {
        Request;
        header(name: String, value: Value) => append(headers, (name, value.into()));
        body(value: Value) => replace(body, Some(value.into()));
        via(node: String) => replace(route, Route::Node(node));
        via_pod(namespace: String, pod: String) => replace(route, Route::Pod { namespace, pod });
        timeout(milliseconds: u64) => set(timeout, Some(Duration::from_millis(milliseconds)));
        follow_redirects() => set(follow_redirects, true);
        trust(certificates: Value) => replace(trust, Some(certificates.into()));
        insecure() => set(insecure, true);
        client_certificate(certificate: Value, key: Value)
            => replace(client_certificate, Some((certificate.into(), key.into())));
        capture_secret() => set(capture_secret, true);
        discard_body() => set(discard_body, true);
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
