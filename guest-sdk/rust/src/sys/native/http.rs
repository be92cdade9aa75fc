use garboard_calls::{Request, Response, Route};

use super::ask;
use crate::{
    Result,
    testing::instance::{self, Asking, together},
};

/// It has been answered by the time it is started.
pub type Exchange = Result<Response>;

pub fn send(spec: &Request) -> Result<Response> {
    instance::refuse_secrets("a URL", &spec.url);
    if let Route::Node(node) = &spec.route {
        instance::count_round_trip(node);
    }
    instance::begin(Asking::Change { what: format!("{} {}", spec.method, spec.url), label: None });
    instance::with_log(|log| log.request = spec.clone());
    let request = spec.clone();
    ask!(host => host.send(request))
}

pub fn start_request(spec: &Request) -> Exchange {
    together(|| send(spec))
}

pub fn wait_response(exchange: Exchange) -> Result<Response> {
    instance::end_round_trip();
    exchange
}
