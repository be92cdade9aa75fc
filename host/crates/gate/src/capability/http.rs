//! HTTP requests. Redirects are followed here, so that each URL passes the permission check.

use std::time::Duration;

use garboard_effect::{
    Answer, Change, ChangeKind, Code, Error, Exchange, Intent, OrCode, Permission, Request, Response, Result,
    Route, Value,
};
use url::Url;

use super::{kubectl, secrets};
use crate::change::FollowUps;
use crate::instance::{Guest, harmless};
use crate::plan::SHARED;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 10;

pub async fn send(guest: &Guest, mut request: Request) -> Result<Response> {
    let mut url =
        Url::parse(request.url.trim()).or_code(Code::Invalid, format_args!("the URL `{}`", request.url))?;
    request.method.make_ascii_uppercase();
    match &request.route {
        Route::Host => {}
        Route::Node(node) => guest.check_node(node, false)?,
        Route::Pod { namespace, .. } => {
            guest.workflow.grants.check_namespace(namespace)?;
            kubectl::publish::restore(guest).await?;
        }
    }
    guest.looks_at(SHARED);
    let deadline = tokio::time::Instant::now()
        + guest
            .time_left(request.timeout.or(Some(DEFAULT_TIMEOUT)))
            .unwrap_or_default()
            .min(Duration::from_secs(86_400));
    for _ in 0..=MOST_REDIRECTS {
        permit(guest, &request, &url)?;
        let Some(answer) = exchange(guest, &request, &url, deadline).await? else {
            return Ok(Response { withheld: true, ..Response::default() });
        };
        let location =
            answer.headers.iter().find(|(name, _)| name == "location").map(|(_, location)| location);
        let is_redirect = request.follow_redirects && matches!(answer.status, 301..=303 | 307 | 308);
        let Some(location) = location.filter(|_| is_redirect) else {
            let body = match request.capture_secret {
                true => Value::Secret(secrets::capture(guest, &answer.body)?),
                false => Value::Plain(answer.body),
            };
            let Answer { status, headers, certificate, .. } = answer;
            return Ok(Response { status, headers, body, certificate, withheld: false });
        };
        let next =
            url.join(location).or_code(Code::Failed, format_args!("the redirect from {}", page(&url)))?;
        // A 303 says that the request was carried out. A 302 to a POST may say so, or that it wasn't.
        if answer.status == 302 && request.method == "POST" && request.intent != Intent::Observe {
            return Err(Code::Failed.with(format!(
                "{} answered a POST with a 302 to {}, which doesn't tell whether it was carried out: \
                 send it to the right URL, or don't follow redirects and read the status",
                page(&url),
                page(&next)
            )));
        }
        if answer.status == 303 && request.method != "HEAD" {
            (request.method, request.body, request.intent) = ("GET".into(), None, Intent::Observe);
        }
        if next.origin() != url.origin() {
            (request.headers, request.client_certificate) = (Vec::new(), None);
            if matches!(request.body, Some(Value::Secret(_))) {
                return Err(Code::Failed
                    .with(format!("{} redirects to another origin, where a secret isn't sent", page(&url))));
            }
        }
        url = next;
    }
    Err(Code::Failed.with(format!("{} redirects more than {MOST_REDIRECTS} times", request.url)))
}

/// Without the query, which may be long or private.
fn page(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn permit(guest: &Guest, request: &Request, url: &Url) -> Result<()> {
    if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some() {
        return Err(
            Code::Invalid.with("a URL starts with http:// or https://, and holds no user or password")
        );
    }
    let grants = &guest.workflow.grants;
    grants.check_url(url)?;
    // One server often answers for many names, so this header is part of the address.
    match request.headers.iter().rfind(|(name, _)| name.eq_ignore_ascii_case("host")) {
        Some(_) => grants.check_named(Permission::Http, "set a Host header", garboard_effect::ANY),
        None => Ok(()),
    }
}

/// Rounded up, since messages quote it.
fn time_until(deadline: tokio::time::Instant) -> Duration {
    let left = deadline.saturating_duration_since(tokio::time::Instant::now());
    Duration::from_millis(left.as_nanos().div_ceil(10_000_000) as u64 * 10)
}

async fn exchange(
    guest: &Guest,
    request: &Request,
    url: &Url,
    deadline: tokio::time::Instant,
) -> Result<Option<Answer>> {
    let vault = guest.run.vault();
    let (certificate, key) =
        request.client_certificate.as_ref().map(|(certificate, key)| (certificate, key)).unzip();
    let exchange = Exchange {
        method: request.method.clone(),
        url: url.clone(),
        headers: vault.named_bytes(&request.headers).await?,
        body: vault.optional_bytes(request.body.as_ref()).await?.unwrap_or_default(),
        dialer: None,
        timeout: time_until(deadline),
        trust: vault.optional_bytes(request.trust.as_ref()).await?,
        insecure: request.insecure,
        client_certificate: vault.optional_bytes(certificate).await?.zip(vault.optional_bytes(key).await?),
        body_limit: (!request.discard_body).then_some(guest.workflow.limits.output_bytes),
    };
    let route = request.route.clone();
    if request.intent == Intent::Observe {
        let answer = guest.run.world.http(exchange, &route).await;
        let judged = |error: Error| match error.code {
            Code::Unknown if tokio::time::Instant::now() >= deadline => {
                Error { code: Code::Timeout, ..error }
            }
            _ => harmless(error),
        };
        return answer.map(Some).map_err(|error| kubectl::not_yet(guest, judged(error)));
    }
    let diff = match &request.body {
        Some(Value::Plain(body)) if guest.run.plan.is_some() => {
            crate::diff::text(&vault.redactor(), b"", body)
        }
        _ => None,
    };
    let change = Change {
        kind: ChangeKind::Http,
        on: None,
        summary: format!("{} {}", request.method, page(url)),
        diff,
    };
    guest
        .change(change, FollowUps::default(), |world, _| async move { world.http(exchange, &route).await })
        .await
}
