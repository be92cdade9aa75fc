//! Requests to the API server, and what its answers mean.

use garboard_effect::{Answer, Change, ChangeKind, Code, Error, OrCode, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;

use super::{conceal, warnings};
use crate::change::FollowUps;
use crate::instance::{Guest, harmless};
use crate::plan::SHARED;
use crate::world::KubeRequest;

pub const JSON: &str = "application/json";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// One step of a path. Whatever it holds, it can't become two steps or a way up.
pub fn segment(text: &str) -> Result<String> {
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(Code::Invalid.with(format!("`{text}` can't be the name of anything in Kubernetes")));
    }
    Ok(utf8_percent_encode(text, ESCAPED).to_string())
}

pub fn with_query<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    match (query.is_empty(), path.contains('?')) {
        (true, _) => path.to_owned(),
        (false, has_query) => format!("{path}{}{query}", if has_query { '&' } else { '?' }),
    }
}

pub fn request(method: &'static str, path: String, content_type: &'static str, body: &Json) -> KubeRequest {
    KubeRequest { method, path, content_type, body: body.to_string().into(), recorded_as: None }
}

/// Sends a request that changes nothing.
pub async fn ask(guest: &Guest, request: &KubeRequest) -> Result<Vec<u8>> {
    let answer = answer_to(guest, request).await?;
    warnings::show(guest, request, &answer);
    body(answer).map_err(harmless)
}

async fn answer_to(guest: &Guest, request: &KubeRequest) -> Result<Answer> {
    super::publish::restore(guest).await?;
    guest.looks_at(SHARED);
    let answer = guest.run.world.kube(request, guest.workflow.limits.output_bytes).await;
    answer.map_err(|error| not_yet(guest, harmless(error)))
}

/// Sends a request of a change that the journal has.
pub async fn send(guest: &Guest, request: &KubeRequest) -> Result<Json> {
    let answer = guest.run.world.kube(request, guest.workflow.limits.output_bytes).await?;
    warnings::show(guest, request, &answer);
    parse(&body(answer)?)
}

pub async fn get_bytes(guest: &Guest, path: String) -> Result<Vec<u8>> {
    ask(guest, &KubeRequest::get(path)).await
}

pub async fn get(guest: &Guest, path: String) -> Result<Option<Json>> {
    unless_missing(get_bytes(guest, path).await.and_then(|body| parse(&body)))
}

pub async fn dry_run(guest: &Guest, request: &KubeRequest) -> Result<Json> {
    parse(&ask(guest, &as_dry_run(request)).await?)
}

/// For a request that is only like the one that is meant, so that its warnings could mislead.
pub async fn quiet_dry_run(guest: &Guest, request: &KubeRequest) -> Result<Json> {
    parse(&body(answer_to(guest, &as_dry_run(request)).await?).map_err(harmless)?)
}

fn as_dry_run(request: &KubeRequest) -> KubeRequest {
    KubeRequest {
        path: with_query(&request.path, [("dryRun", "All")]),
        body: request.body.clone(),
        recorded_as: request.recorded_as.as_deref().map(as_dry_run).map(Box::new),
        ..*request
    }
}

/// Gives `None` if a plan withheld it.
pub async fn send_change(
    guest: &Guest,
    summary: String,
    diff: Option<String>,
    request: KubeRequest,
) -> Result<Option<Json>> {
    let (change, shared) = (Change { kind: ChangeKind::Kubernetes, on: None, summary, diff }, guest.share()?);
    guest.change(change, FollowUps::default(), move |_, _| async move { send(&shared, &request).await }).await
}

pub fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == Code::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn parse(body: &[u8]) -> Result<Json> {
    serde_json::from_slice(body).or_code(Code::Failed, "reading the API server's answer")
}

fn body(answer: Answer) -> Result<Vec<u8>> {
    if (200..300).contains(&answer.status) { Ok(answer.body) } else { Err(refusal(&answer)) }
}

fn refusal(answer: &Answer) -> Error {
    let status = parse(&answer.body).ok().filter(|status| status["kind"] == "Status");
    let text = String::from_utf8_lossy(&answer.body);
    let said = status.as_ref().and_then(|status| status["message"].as_str()).unwrap_or(text.trim());
    let code = match answer.status {
        // Only the server itself can say that something doesn't exist; a proxy's page can't.
        404 if status.is_some() || said == "404 page not found" => Code::NotFound,
        409 => Code::Conflict,
        429 => Code::Busy,
        400 | 422 => Code::Invalid,
        500 if said.contains(conceal::MALFORMED) => Code::Invalid,
        // These are refused before anything is stored.
        503 if status.is_some() => Code::Failed,
        500 if said.contains("failed calling webhook") => Code::Failed,
        500.. => Code::Unknown,
        _ => Code::Failed,
    };
    if let Some(message) = conceal::without_patched_object(said) {
        return code.with(message);
    }
    if let Some(message) = conceal::without_mistyped_values(said) {
        return code.with(message);
    }
    let message = match status {
        Some(_) => said.to_owned(),
        None => format!(
            "the API server answered {}: {}",
            answer.status,
            said.lines().take(40).collect::<Vec<_>>().join("\n")
        ),
    };
    Error { code, message, details: status }
}

/// In a plan, a server that isn't there may be one that a withheld change would start.
pub fn not_yet(guest: &Guest, error: Error) -> Error {
    if error.code == Code::Unreachable && guest.has_withheld() {
        Error { code: Code::Withheld, ..error }
    } else {
        error
    }
}
