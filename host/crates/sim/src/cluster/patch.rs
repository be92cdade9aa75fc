//! Patches and server-side apply, without schemas.

use serde_json::{Value as Json, json};

/// The keys by which the common lists of built-in kinds are merged. A list whose items lack it is another kind's.
fn merge_key(name: &str, list: &Json) -> Option<&'static str> {
    let key = match name {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        "conditions" => Some("type"),
        _ => None,
    };
    key.filter(|key| list.as_array().is_some_and(|items| items.iter().all(|item| !item[key].is_null())))
}

/// A strategic merge patch: like a JSON merge patch, but it merges the items of the lists that have a key.
pub fn strategic(target: &mut Json, patch: &Json) {
    let Json::Object(fields) = patch else { return target.clone_from(patch) };
    if !target.is_object() {
        *target = json!({});
    }
    let Json::Object(target) = target else { return };
    let directives = ["$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"];
    for (name, new) in fields.iter().filter(|(name, _)| !directives.iter().any(|it| name.starts_with(it))) {
        match (merge_key(name, new), target.get_mut(name), new) {
            (_, _, Json::Null) => drop(target.remove(name)),
            (Some(key), Some(Json::Array(items)), Json::Array(new_items)) => {
                for new in new_items {
                    match items.iter_mut().find(|item| item[key] == new[key]) {
                        _ if new["$patch"] == "delete" => items.retain(|item| item[key] != new[key]),
                        Some(item) => strategic(item, new),
                        None => items.push(new.clone()),
                    }
                }
            }
            _ => strategic(target.entry(name).or_insert(Json::Null), new),
        }
    }
}

/// Removes what a manager applied before and now leaves out.
pub fn prune(object: &mut Json, before: &Json, now: &Json) {
    let (Some(fields), Some(before)) = (object.as_object_mut(), before.as_object()) else { return };
    for (name, before) in before {
        let Some(field) = fields.get_mut(name) else { continue };
        let now = &now[name];
        prune(field, before, now);
        let mut has_others = field.as_object().is_some_and(|fields| !fields.is_empty());
        if let (Some(key), Json::Array(items)) = (merge_key(name, field), &mut *field) {
            let find = |list: &Json, item: &Json| {
                list.as_array()?.iter().find(|other| other[key] == item[key]).cloned()
            };
            items.retain_mut(|item| match (find(before, item), find(now, item)) {
                (Some(before), Some(now)) => {
                    prune(item, &before, &now);
                    true
                }
                (before, _) => before.is_none(),
            });
            has_others = !items.is_empty();
        }
        if now.is_null() && !has_others {
            fields.remove(name);
        }
    }
}

/// A JSON patch. `None` if a step can't be taken, or a test fails.
pub fn steps(object: &mut Json, patch: &Json) -> Option<()> {
    let mut copied = 0;
    for step in patch.as_array()? {
        let at = |key: &str| object.pointer(step[key].as_str()?);
        match step["op"].as_str()? {
            // To Kubernetes, what is missing is null.
            "test" if step["value"].is_null() && at("path").is_none() => continue,
            "copy" => copied += at("from")?.to_string().len(),
            _ => {}
        }
        let step = serde_json::from_value(step.clone()).ok().filter(|_| copied <= super::LARGEST_OBJECT)?;
        json_patch::patch(object, &[step]).ok()?;
    }
    Some(())
}
