//! The fields of a client-side `kubectl apply`. It keeps its manifest in an annotation, and goes by that
//! and not by owners, so its fields may be recorded under any manager that wrote the same values.

use serde_json::Value as Json;

use super::fields::{self, Fields, Path, field, text, unite};
use crate::capability::kubectl::conceal;
use crate::secrets::LAST_APPLIED;

/// The manifest that was last applied so, or null.
pub fn last_applied(live: &Json) -> Json {
    let text = text(&live["metadata"]["annotations"][LAST_APPLIED]);
    let mut manifest = serde_json::from_str(text).ok().filter(Json::is_object).unwrap_or_default();
    conceal::encode_string_data(&mut manifest);
    manifest
}

/// Moves those fields out of the entry of a manager that made updates. Null if it has none.
pub fn take(entry: &mut Json, live: &Json, last_applied: &Json) -> Json {
    let annotation = Path::from(["metadata", "annotations", LAST_APPLIED].map(field));
    let (name, set) = (text(&entry["manager"]), Fields(&entry["fieldsV1"]));
    let has_annotation = !set.at_path(&annotation).is_empty();
    // Any other owner of the annotation, such as a restore, may own all that others had added as well.
    let is_kubectl = has_annotation && name.starts_with("kubectl");
    if !is_kubectl && last_applied.is_null() {
        return Json::Null;
    }
    // The defaults in a spec go with the fields that they are for.
    let has_whole_spec = name == "kubectl-create" && !last_applied["spec"].is_null();

    let mut moving = Vec::from_iter(has_annotation.then_some(annotation));
    set.walk([live, last_applied], &mut |path, set, [is, named]| {
        let is_theirs = match set.is_leaf() {
            // It was written empty, and admission filled it in.
            true if named.is_null() && is.as_object().is_some_and(|fields| !fields.is_empty()) => false,
            _ if is_kubectl || has_whole_spec && path[0] == "f:spec" => true,
            true => !named.is_null() && is == named,
            false => !named.is_null() && !path[path.len() - 1].starts_with("f:"),
        };
        if is_theirs && set.is_member() {
            moving.push(path.iter().cloned().chain((!set.is_leaf()).then(|| ".".into())).collect());
        }
    });
    let mut taken = Json::Null;
    for path in &moving {
        unite(&mut taken, &fields::only(path));
        fields::remove(&mut entry["fieldsV1"], path);
    }
    if is_kubectl {
        entry["fieldsV1"] = Json::Null;
    }
    taken
}
