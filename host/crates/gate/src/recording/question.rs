//! Observations as JSON. A replay looks answers up by these exact questions, so their shape is part
//! of the recording's format. A new field must be null, false or empty where its option isn't used.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use garboard_effect::{Answer, Exchange, FileKind, Metadata, Place, Route};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::secrets::LAST_APPLIED;
use crate::world::{Execution, KubeRequest};

/// Text where it can be, so that a recording can be read before it is committed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Spelled", try_from = "Spelled")]
pub struct Bytes(pub Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Spelled {
    Text(String),
    Binary {
        #[serde(rename = "$base64")]
        base64: String,
    },
}

impl From<Bytes> for Spelled {
    fn from(bytes: Bytes) -> Self {
        String::from_utf8(bytes.0)
            .map_or_else(|error| Self::Binary { base64: STANDARD.encode(error.as_bytes()) }, Self::Text)
    }
}

impl TryFrom<Spelled> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(spelled: Spelled) -> Result<Self, Self::Error> {
        match spelled {
            Spelled::Text(text) => Ok(Self(text.into())),
            Spelled::Binary { base64 } => STANDARD.decode(base64).map(Self),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Exited {
    pub status: i32,
    pub stdout: Bytes,
    pub stderr: Bytes,
}

#[derive(Serialize, Deserialize)]
pub struct Looked {
    #[serde(with = "WrittenMetadata")]
    pub metadata: Metadata,
    pub sha256: Option<String>,
    pub content: Option<Bytes>,
    /// Where the content is left out, or any of it is hidden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wanted: Option<Verdict>,
}

/// Whether a file had the content that the workflow wanted.
#[derive(Serialize, Deserialize)]
pub struct Verdict {
    /// Of that content, in each form in which a replay may have it.
    pub fingerprints: Vec<String>,
    pub same: bool,
}

/// Spelt out, so that a new field doesn't compile until it has a default for earlier recordings.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Metadata")]
struct WrittenMetadata {
    kind: FileKind,
    size: u64,
    mode: u32,
    owner: String,
    group: String,
    uid: u32,
    gid: u32,
    target: Option<String>,
}

/// A JSON body is kept as JSON, so that secrets in it are found unescaped.
#[derive(Serialize, Deserialize)]
pub struct Answered {
    status: u16,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    json: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    body: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    certificate: Option<Bytes>,
}

impl Answered {
    pub fn http(answer: &Answer) -> Self {
        let headers = answer
            .headers
            .iter()
            .filter(|(name, _)| name != "set-cookie" && name != "date")
            .cloned()
            .collect();
        let certificate = (!answer.certificate.is_empty()).then(|| Bytes(answer.certificate.clone()));
        Self {
            status: answer.status,
            headers,
            json: None,
            body: Some(Bytes(answer.body.clone())),
            certificate,
        }
    }

    /// Without what differs from one look to the next, or is a copy that may hold an earlier secret.
    pub fn kube(answer: &Answer) -> Self {
        let mut json = serde_json::from_slice(&answer.body).ok().filter(Json::is_object);
        json.iter_mut().for_each(steady);
        Self {
            status: answer.status,
            headers: answer.headers.iter().filter(|(name, _)| name == "warning").cloned().collect(),
            body: json.is_none().then(|| Bytes(answer.body.clone())),
            json,
            certificate: None,
        }
    }

    pub fn into_answer(self) -> Answer {
        let body = self.json.map_or_else(|| self.body.unwrap_or_default().0, |json| json.to_string().into());
        Answer {
            status: self.status,
            headers: self.headers,
            body,
            certificate: self.certificate.unwrap_or_default().0,
        }
    }
}

fn steady(object: &mut Json) {
    let is_list = object["items"].is_array();
    if let Some(metadata) = object.get_mut("metadata").and_then(Json::as_object_mut) {
        metadata.remove("managedFields");
        metadata.get_mut("annotations").and_then(Json::as_object_mut).map(|all| all.remove(LAST_APPLIED));
        // Only what a dry run has made up has no version.
        if is_list || !metadata.contains_key("resourceVersion") {
            metadata
                .retain(|key, _| !matches!(key.as_str(), "resourceVersion" | "uid" | "creationTimestamp"));
        }
    }
    object.get_mut("items").and_then(Json::as_array_mut).into_iter().flatten().for_each(steady);
}

/// Namespaces of keys. A secret is null, and its text is a question of its own.
pub type StoredValues = BTreeMap<String, BTreeMap<String, Option<Bytes>>>;

/// What an answer is found by. Unset fields and the order of fields don't count, so a question that
/// gains an option still finds the answers of earlier recordings.
pub fn key(question: &Json) -> String {
    let is_unset = |field: &Json| match field {
        Json::Null | Json::Bool(false) => true,
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        _ => false,
    };
    let set = question.as_object().into_iter().flatten().filter(|(_, field)| !is_unset(field));
    let mut set: Json = set.map(|(name, field)| (name, field.clone())).collect();
    set.sort_all_objects();
    set.to_string()
}

/// The fields of a question that hold only Garboard's own words, or names from the environment.
pub const FIXED: [&str; 8] = ["ask", "node", "on", "via", "ssh_options", "method", "type", "how"];

/// The key of the fields that are [`FIXED`].
pub fn outline(question: &Json) -> String {
    key(&fields(question, true))
}

/// The digest of the others, which is the same for each node that is asked the same.
pub fn substance(question: &Json) -> String {
    garboard_shell::sha256(key(&fields(question, false)).as_bytes())
}

fn fields(question: &Json, are_fixed: bool) -> Json {
    let all = question.as_object().into_iter().flatten();
    all.filter(|(name, _)| FIXED.contains(&name.as_str()) == are_fixed)
        .map(|(name, it)| (name, it.clone()))
        .collect()
}

fn named(values: &[(String, Vec<u8>)]) -> Json {
    values.iter().map(|(name, value)| json!([name, Bytes(value.clone())])).collect()
}

pub fn owed(node: &str) -> Json {
    json!({ "ask": "follow-ups", "node": node })
}

pub fn home(node: &str) -> Json {
    json!({ "ask": "home", "node": node })
}

pub fn command(
    Execution {
        place,
        invocation,
        with_kubeconfig,
        ssh_options,
        ends_connection: _,
        is_stdout_unread: _,
        is_unrecorded: _,
        label: _,
    }: &Execution,
) -> Json {
    let place = match place {
        Place::Node(node) => json!({ "node": node }),
        Place::Operator => json!("operator"),
        Place::Pod { namespace, pod, container } => {
            json!({ "namespace": namespace, "pod": pod, "container": container })
        }
    };
    json!({
        "ask": "command",
        "on": place,
        "argv": invocation.argv,
        "sudo": invocation.sudo,
        "cwd": invocation.cwd,
        "env": named(&invocation.env),
        "stdin": invocation.stdin.clone().map(Bytes),
        "scratch_files": named(&invocation.scratch_files),
        "captured": invocation.stdout_limit.is_some(),
        "with_kubeconfig": with_kubeconfig,
        "ssh_options": ssh_options,
    })
}

/// `ask` is `file`, `link` (a look that follows none), `entries` or `resolve`.
pub fn path(ask: &str, node: &str, path: &str, sudo: bool) -> Json {
    json!({ "ask": ask, "node": node, "path": path, "sudo": sudo })
}

pub fn kube(request: &KubeRequest) -> Json {
    let request = request.recorded_as.as_deref().unwrap_or(request);
    let body = serde_json::from_slice::<Json>(&request.body).ok();
    json!({ "ask": "kubernetes", "method": request.method, "path": request.path, "type": request.content_type, "body": body })
}

pub fn is_about_secrets(question: &Json) -> bool {
    let path = question["path"].as_str().unwrap_or_default().split('?').next().unwrap_or_default();
    let steps: Vec<_> = path.split('/').collect();
    question["ask"] == "kubernetes"
        && matches!(steps[..], ["", "api", _, "secrets"] | ["", "api", _, "namespaces", _, "secrets", ..])
}

pub fn http(exchange: &Exchange, route: &Route) -> Json {
    let via = match route {
        Route::Host => Json::Null,
        Route::Node(node) => json!({ "node": node }),
        Route::Pod { namespace, pod } => json!({ "namespace": namespace, "pod": pod }),
    };
    json!({
        "ask": "http",
        "method": exchange.method,
        "url": exchange.url.as_str(),
        "via": via,
        "headers": named(&exchange.headers),
        "body": Bytes(exchange.body.clone()),
        "reads_body": exchange.body_limit.is_some(),
        "insecure": exchange.insecure,
        "with_trust": exchange.trust.is_some(),
        "with_client_certificate": exchange.client_certificate.is_some(),
    })
}

pub fn state() -> Json {
    json!({ "ask": "state" })
}

pub fn derived(how: &str, input: &[u8]) -> Json {
    json!({ "ask": "secret", "how": how, "of": Bytes(input.to_vec()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_keeps_its_key_until_a_new_option_is_used() {
        let with = |option: Json| key(&json!({ "ask": "home", "node": "wk-1", "option": option }));
        for unused in [json!(null), json!(false), json!(""), json!([])] {
            assert_eq!(with(unused), key(&home("wk-1")));
        }
        for used in [json!(true), json!(0), json!("x"), json!([""]), json!({})] {
            assert_ne!(with(used), key(&home("wk-1")));
        }
    }
}
