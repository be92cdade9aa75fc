//! `http`.

use serde_json::{Value as Json, json};

use crate::call::{self, Answer, Call};
use crate::host::http::{Request, Response};
use crate::host::types::Intent;
use crate::play::{Pending, Started};

pub fn perform(call: &mut Call, pending: &mut Pending) -> Answer {
    let Some(url) = call.text("http") else { return Ok(None) };
    let method = call.text_or("method", "GET");
    let intent =
        call.intent(if matches!(&*method, "GET" | "HEAD") { Intent::Observe } else { Intent::Change });
    let request = Request::new(&method, &url, intent);
    call.named_values("headers").iter().for_each(|(name, value)| request.header(name, value));
    call.value("body").inspect(|body| request.body(body));
    call.value("trust").inspect(|certificates| request.trust(certificates));
    call.text("via").inspect(|node| request.via(node));
    call.take("via_pod").map(call::split).inspect(|(namespace, pod)| request.via_pod(namespace, pod));
    call.number("timeout").inspect(|time| request.timeout(*time));
    call.flag("follow_redirects").then(|| request.follow_redirects());
    call.flag("insecure").then(|| request.insecure());
    call.flag("discard_body").then(|| request.discard_body());
    call.take("capture").is_some_and(|how| how == "secret").then(|| request.capture_secret());
    if let Some([certificate, key]) = call.take("client_certificate").map(call::pair) {
        request.client_certificate(&call::value(certificate), &call::value(key));
    }
    let Some(name) = call.text("start") else { return Ok(Some(shown(request.send()?))) };
    pending.insert(name, Started::Exchange(request.start()));
    Ok(Some(Json::Null))
}

pub fn shown(Response { status, headers, body, certificate, withheld }: Response) -> Json {
    let headers: Json = headers.into_iter().collect();
    let certificate: String = certificate.iter().map(|byte| format!("{byte:02x}")).collect();
    json!({ "status": status, "headers": headers, "body": call::shown(body), "certificate": certificate, "withheld": withheld })
}
