//! The API server's warnings, such as that a version is deprecated or that a workload's pods will be refused.

use garboard_effect::Answer;

use crate::instance::Guest;
use crate::world::KubeRequest;

pub fn show(guest: &Guest, request: &KubeRequest, answer: &Answer) {
    for text in texts(answer) {
        let warning = match subject(request) {
            // It is about the kind, and would be the same for each object.
            Some(subject) if !text.contains(" is deprecated") => format!("{subject}: {text}"),
            _ => text,
        };
        if guest.run.kube.warnings.lock().insert(warning.clone()) {
            guest.warn(warning);
        }
    }
}

/// A header is `299 - "TEXT"`, with backslashes before quotes and backslashes.
fn texts(answer: &Answer) -> impl Iterator<Item = String> {
    let quoted = answer.headers.iter().filter(|(name, _)| name == "warning");
    quoted.filter_map(|(_, value)| serde_json::from_str(value.strip_prefix("299 ")?.split_once(' ')?.1).ok())
}

fn subject(request: &KubeRequest) -> Option<String> {
    let object = serde_json::from_slice::<serde_json::Value>(&request.body).ok()?;
    let (kind, metadata) = (object["kind"].as_str(), &object["metadata"]);
    Some(match (kind.zip(metadata["name"].as_str()), metadata["namespace"].as_str()) {
        (Some((kind, name)), Some(namespace)) => format!("{kind} {namespace}/{name}"),
        (Some((kind, name)), None) => format!("{kind} {name}"),
        (None, _) => request.path.split('?').next()?.to_owned(),
    })
}
