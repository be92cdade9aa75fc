//! The server's dry run starts from the live object. This carries its result over to a planned one.

use std::collections::BTreeSet;

use serde_json::Value as Json;

/// What `planned` becomes by the request that turns `live` into `new`, and that names the fields of
/// `asked`. Null is absent. `None` if both change one list, which only the server could merge.
pub fn rebase(planned: &Json, live: &Json, new: &Json, asked: Option<&Json>) -> Option<Json> {
    match (planned, new) {
        _ if planned == new || (new == live && asked.is_none()) => Some(planned.clone()),
        _ if planned == live => Some(new.clone()),
        (Json::Object(ours), Json::Object(theirs)) => {
            let mut fields = serde_json::Map::new();
            for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
                let value =
                    rebase(&planned[key], &live[key], &new[key], asked.and_then(|asked| asked.get(key)))?;
                fields.extend((!value.is_null()).then(|| (key.clone(), value)));
            }
            Some(fields.into())
        }
        (Json::Array(_), Json::Array(_)) => None,
        _ => Some(new.clone()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_planned_field_stays_unless_the_request_names_it() {
        let (live, planned) =
            (json!({ "a": 1, "b": 1, "l": [1] }), json!({ "a": 2, "b": 2, "c": 2, "l": [2] }));
        let new = json!({ "a": 1, "b": 1, "d": 3, "l": [1] });
        let rebased = rebase(&planned, &live, &new, Some(&json!({ "b": 1, "c": null, "d": 3 })));
        assert_eq!(rebased, Some(json!({ "a": 2, "b": 1, "d": 3, "l": [2] })));
        assert_eq!(rebase(&planned, &live, &json!({ "l": [1, 3] }), Some(&json!({ "l": [3] }))), None);
    }
}
