//! Patches and server-side apply, without schemas.

use serde_json::{Value as Json, json};

/// The keys by which the common lists of built-in kinds are merged.
fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        "conditions" => Some("type"),
        _ => None,
    }
}

/// A JSON merge patch. `by_key` merges the items of the lists that have a key, as a strategic one does.
pub fn merge(target: &mut Json, patch: &Json, by_key: bool) {
    let Json::Object(fields) = patch else { return target.clone_from(patch) };
    if !target.is_object() {
        *target = json!({});
    }
    let Json::Object(target) = target else { return };
    for (name, new) in fields.iter().filter(|(name, _)| !(by_key && name.starts_with('$'))) {
        match (merge_key(name).filter(|_| by_key), target.get_mut(name), new) {
            (_, _, Json::Null) => drop(target.remove(name)),
            (Some(key), Some(Json::Array(items)), Json::Array(new_items)) => {
                for new in new_items {
                    match items.iter_mut().find(|item| item[key] == new[key]) {
                        _ if new["$patch"] == "delete" => items.retain(|item| item[key] != new[key]),
                        Some(item) => merge(item, new, true),
                        None => items.push(new.clone()),
                    }
                }
            }
            _ => merge(target.entry(name).or_insert(Json::Null), new, by_key),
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
        if let (Some(key), Json::Array(items)) = (merge_key(name), &mut *field) {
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
        }
        if now.is_null() && field.as_object().is_none_or(serde_json::Map::is_empty) {
            fields.remove(name);
        }
    }
}

/// A JSON patch. `None` if a step can't be taken, or a test fails.
pub fn steps(object: &mut Json, patch: &Json) -> Option<()> {
    let mut copied = 0;
    for step in patch.as_array()? {
        let (path, from) = (step["path"].as_str()?, step["from"].as_str());
        match step["op"].as_str()? {
            "add" => add(object, path, step.get("value")?.clone())?,
            "remove" => drop(take(object, path)?),
            "replace" => *object.pointer_mut(path)? = step.get("value")?.clone(),
            "copy" => {
                let value = object.pointer(from?)?.clone();
                copied += value.to_string().len();
                add(object, path, Some(value).filter(|_| copied <= super::LARGEST_OBJECT)?)?;
            }
            "move" => take(object, from?).and_then(|value| add(object, path, value))?,
            "test" if object.pointer(path).unwrap_or(&Json::Null) == &step["value"] => {}
            _ => return None,
        }
    }
    Some(())
}

fn parent<'a>(object: &'a mut Json, path: &str) -> Option<(&'a mut Json, String)> {
    let (above, last) = path.rsplit_once('/')?;
    Some((object.pointer_mut(above)?, last.replace("~1", "/").replace("~0", "~")))
}

fn add(object: &mut Json, path: &str, value: Json) -> Option<()> {
    match parent(object, path)? {
        (Json::Object(fields), key) => drop(fields.insert(key, value)),
        (Json::Array(items), key) if key == "-" => items.push(value),
        (Json::Array(items), key) => {
            items.insert(key.parse().ok().filter(|index| *index <= items.len())?, value)
        }
        _ => return None,
    }
    Some(())
}

fn take(object: &mut Json, path: &str) -> Option<Json> {
    match parent(object, path)? {
        (Json::Object(fields), key) => fields.remove(&key),
        (Json::Array(items), key) => {
            Some(items.remove(key.parse().ok().filter(|index| *index < items.len())?))
        }
        _ => None,
    }
}
