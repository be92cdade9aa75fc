use garboard_calls::{Request, Response, Route};

use super::{
    lift, lift_value, lower_intent, lower_value,
    wit::{http, types},
};
use crate::{Result, sys::milliseconds};

pub type Exchange = http::Exchange;

fn open(spec: &Request) -> http::Request {
    let request = http::Request::new(&spec.method, &spec.url, lower_intent(spec.intent));
    flags!(request, spec: follow_redirects, insecure, capture_secret, discard_body);
    spec.headers.iter().for_each(|(name, value)| request.header(name, &lower_value(value)));
    spec.body.iter().for_each(|body| request.body(&lower_value(body)));
    match &spec.route {
        Route::Host => {}
        Route::Node(node) => request.via(node),
        Route::Pod { namespace, pod } => request.via_pod(namespace, pod),
    }
    spec.timeout.iter().for_each(|timeout| request.timeout(milliseconds(*timeout)));
    spec.trust.iter().for_each(|certificates| request.trust(&lower_value(certificates)));
    if let Some((certificate, key)) = &spec.client_certificate {
        request.client_certificate(&lower_value(certificate), &lower_value(key));
    }
    request
}

fn lift_response(result: Result<http::Response, types::Error>) -> Result<Response> {
    let http::Response { status, headers, body, certificate, withheld } = lift(result)?;
    Ok(Response { status, headers, body: lift_value(body), certificate, withheld })
}

pub fn send(spec: &Request) -> Result<Response> {
    lift_response(open(spec).send())
}

pub fn start_request(spec: &Request) -> Exchange {
    open(spec).start()
}

pub fn wait_response(exchange: Exchange) -> Result<Response> {
    lift_response(exchange.wait())
}
