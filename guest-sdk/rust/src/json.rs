//! Reading JSON and YAML documents. The host parses YAML, which keeps a parser out of the module.

use crate::{Code, Json, Result, Value, ensure, sys};

/// Empty for anything but a string.
pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// Empty for anything but a list.
pub fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// The condition of this type in a Kubernetes object's status, or `null`.
pub fn condition<'a>(object: &'a Json, kind: &str) -> &'a Json {
    items(&object["status"]["conditions"]).iter().find(|it| it["type"] == kind).unwrap_or(&Json::Null)
}

/// The one document in a YAML or JSON text; `null` if it has none.
pub fn from_yaml(yaml: impl Into<Value>) -> Result<Json> {
    let mut all = all_from_yaml(yaml)?;
    ensure!(all.len() <= 1, Code::Invalid, "it has {} YAML documents, where one is expected", all.len());
    Ok(all.pop().unwrap_or_default())
}

/// The documents of a YAML stream that aren't empty.
pub fn all_from_yaml(yaml: impl Into<Value>) -> Result<Vec<Json>> {
    Ok(serde_json::from_slice(&sys::transform(&yaml.into(), "documents")?.into_bytes()?)?)
}
