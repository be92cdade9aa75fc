use garboard_effect::{self as effect, Route};

use super::{ask, lift_value, lower_value, lower_values};
use crate::{
    Result,
    sys::{RawResponse, RequestSpec},
    testing::instance::{self, Asking, together},
};

/// It has been answered by the time it is started.
pub type Exchange = Result<RawResponse>;

pub fn send(spec: &RequestSpec) -> Result<RawResponse> {
    instance::refuse_secrets("a URL", &spec.url);
    spec.via.iter().for_each(|node| instance::count_round_trip(node));
    instance::begin(Asking::Change { what: spec.name(), label: None });
    instance::with_log(|log| log.request = spec.clone());
    let request = effect::Request {
        method: spec.method.clone(),
        url: spec.url.clone(),
        intent: spec.intent.into(),
        headers: lower_values(&spec.headers),
        body: spec.body.as_ref().map(lower_value),
        route: match (spec.via_pod.clone(), spec.via.clone()) {
            (Some((namespace, pod)), _) => Route::Pod { namespace, pod },
            (None, node) => node.map_or(Route::Host, Route::Node),
        },
        timeout: spec.timeout,
        follow_redirects: spec.follow_redirects,
        trust: spec.trust.as_ref().map(lower_value),
        insecure: spec.insecure,
        client_certificate: spec
            .client_certificate
            .as_ref()
            .map(|(it, key)| (lower_value(it), lower_value(key))),
        capture_secret: spec.capture_secret,
        discard_body: spec.discard_body,
    };
    let effect::Response { status, headers, body, certificate, withheld } = ask!(host => host.send(request))?;
    Ok(RawResponse { status, headers, body: lift_value(body), certificate, withheld })
}

pub fn start_request(spec: &RequestSpec) -> Exchange {
    together(|| send(spec))
}

pub fn wait_response(exchange: Exchange) -> Result<RawResponse> {
    instance::end_round_trip();
    exchange
}
