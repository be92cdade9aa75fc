//! Logging in to a registry whose /v2/ is open to all. The client library looks for a challenge
//! only there, though a registry may make it for each repository.

use std::time::Duration;

use garboard_effect::{Answer, Exchange};
use garboard_net::http::send;
use oci_client::{
    Reference, RegistryOperation,
    secrets::RegistryAuth,
    token_cache::{RegistryToken, RegistryTokenType},
};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TOKEN_BYTES: usize = 1 << 20;

/// What to send from now on, if there is anything. `scheme` is the registry's.
pub async fn answer(
    scheme: &str,
    reference: &Reference,
    operation: RegistryOperation,
    auth: &RegistryAuth,
) -> Option<RegistryTokenType> {
    let (repository, version) = (reference.repository(), reference.digest().or(reference.tag())?);
    let (method, path, actions) = match operation {
        RegistryOperation::Pull => ("GET", format!("manifests/{version}"), "pull"),
        RegistryOperation::Push => ("POST", "blobs/uploads/".into(), "pull,push"),
    };
    let url = format!("{scheme}://{}/v2/{repository}/{path}", reference.resolve_registry());
    let Answer { headers, .. } = send(exchange(method, &url)?).await.ok()?;
    let challenges = headers.iter().filter(|(name, _)| name == "www-authenticate");
    let bearer =
        challenges.map(|(_, text)| text).find(|text| text.to_ascii_lowercase().starts_with("bearer "));
    let Some(challenge) = bearer else {
        let RegistryAuth::Basic(user, password) = auth else { return None };
        return Some(RegistryTokenType::Basic(user.clone(), password.clone()));
    };

    let mut asking = exchange("GET", parameter(challenge, "realm")?)?;
    // The password must not travel in plain text where the registry's own requests don't.
    let is_local = scheme == "http" && asking.url.host_str().is_some_and(super::client::is_loopback);
    if asking.url.scheme() != "https" && !is_local {
        return None;
    }
    let service = parameter(challenge, "service").map(|service| ("service", service));
    let scope = format!("repository:{repository}:{actions}");
    asking.url.query_pairs_mut().append_pair("scope", &scope).extend_pairs(service);
    if let RegistryAuth::Basic(user, password) = auth {
        asking.url.set_username(&user.replace('%', "%25")).ok()?;
        asking.url.set_password(Some(&password.replace('%', "%25"))).ok()?;
    }
    let token = send(asking).await.ok().filter(|answer| answer.status == 200)?;
    serde_json::from_slice::<RegistryToken>(&token.body).ok().map(RegistryTokenType::Bearer)
}

fn exchange(method: &str, url: &str) -> Option<Exchange> {
    Some(Exchange {
        method: method.into(),
        url: url.parse().ok()?,
        headers: Vec::new(),
        body: Vec::new(),
        dialer: None,
        timeout: TIMEOUT,
        trust: None,
        insecure: false,
        client_certificate: None,
        body_limit: Some(MAX_TOKEN_BYTES),
    })
}

/// From `Bearer realm="…",service="…"`.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = challenge.split_once(' ')?.1;
    loop {
        let (key, after) = rest.split_once('=')?;
        let (value, after) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if key.trim_matches([',', ' ']).eq_ignore_ascii_case(name) {
            return Some(value);
        }
        rest = after;
    }
}
