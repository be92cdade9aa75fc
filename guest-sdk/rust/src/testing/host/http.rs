use crate::{
    Permission, Result,
    sys::{Intent, RawResponse, RequestSpec},
    testing::{
        HttpCall, HttpReply,
        machine::{Machine, begin, call},
    },
};

pub type Exchange = Result<RawResponse>;

pub fn send(spec: &RequestSpec) -> Result<RawResponse> {
    call(|machine| exchange(machine, spec))
}

pub fn start_request(spec: &RequestSpec) -> Exchange {
    begin(|machine| exchange(machine, spec))
}

pub fn wait_response(exchange: Exchange) -> Result<RawResponse> {
    call(|_| exchange)
}

fn exchange(machine: &mut Machine, spec: &RequestSpec) -> Result<RawResponse> {
    machine.vault.assert_no_leak("a URL", &spec.url);
    machine.wanted.require_url(&spec.url);
    machine.looked_at.insert(None);
    if let Some(node) = &spec.via {
        machine.reach(node, false)?;
    }
    if let Some((namespace, _)) = &spec.via_pod {
        machine.wanted.require_name(Permission::Kubectl, namespace);
        super::kubectl::connect(machine)?;
    }
    let reply = match spec.intent {
        Intent::Observe => Some(machine.observe(&spec.name(), |machine| answer(machine, spec))),
        Intent::Change => {
            machine.change(None, spec.name(), |machine| (!machine.is_plan()).then(|| answer(machine, spec)))
        }
    };
    match reply {
        None => Ok(RawResponse { withheld: true, ..RawResponse::default() }),
        Some(HttpReply { error: Some(error), .. }) => Err(error),
        Some(HttpReply { status, headers, body, certificate, .. }) => {
            let body =
                machine.vault.value(if spec.discard_body { Vec::new() } else { body }, spec.capture_secret);
            Ok(RawResponse { status, headers, body, certificate, withheld: false })
        }
    }
}

fn answer(machine: &mut Machine, spec: &RequestSpec) -> HttpReply {
    let RequestSpec { method, url, .. } = spec;
    let mut longest_first = machine.handlers.requests.iter().rev();
    let Some((_, handler)) = longest_first.find(|((by, prefix), _)| by == method && url.starts_with(prefix))
    else {
        panic!(
            "nothing answers a request; add:\n    bed.on_http({method:?}, {url:?}, |_| HttpReply::new(200, \"\"));"
        )
    };
    machine.outcome.calls.push(spec.name());
    let text = |value| machine.vault.text(value);
    handler(&mut HttpCall {
        method,
        url,
        headers: spec.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), text(value))).collect(),
        body: spec.body.as_ref().map(text).unwrap_or_default(),
        via: spec.via.as_deref(),
        via_pod: spec.via_pod.as_ref().map(|(namespace, pod)| (namespace.as_str(), pod.as_str())),
        trust: spec.trust.as_ref().map(text),
        client_certificate: spec
            .client_certificate
            .as_ref()
            .map(|(certificate, key)| (text(certificate), text(key))),
        insecure: spec.insecure,
        follow_redirects: spec.follow_redirects,
        timeout: spec.timeout,
        world: &mut machine.world,
    })
}
