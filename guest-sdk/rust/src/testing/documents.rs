//! Patches and selectors, as Kubernetes defines them.

use crate::{Code, Context, Json, Result, bail, ensure, json};

/// A JSON merge patch. A strategic one also merges lists of named items.
pub fn merge(target: &mut Json, patch: &Json, strategic: bool) {
    fn key(item: &Json) -> Option<&Json> {
        item.get("name").or(item.get("type"))
    }
    match (patch, &mut *target) {
        (Json::Object(fields), Json::Object(existing)) => {
            for (name, value) in fields {
                if value.is_null() {
                    existing.remove(name);
                } else {
                    merge(existing.entry(name).or_insert(Json::Null), value, strategic);
                }
            }
        }
        (Json::Object(_), _) => {
            *target = json!({});
            merge(target, patch, strategic);
        }
        (Json::Array(items), Json::Array(existing))
            if strategic && !items.is_empty() && items.iter().all(|item| key(item).is_some()) =>
        {
            for item in items {
                match existing.iter_mut().find(|old| key(old) == key(item)) {
                    Some(old) => merge(old, item, strategic),
                    None => existing.push(item.clone()),
                }
            }
        }
        _ => *target = patch.clone(),
    }
}

/// Removes the fields that the last apply set and this one doesn't.
pub fn prune(target: &mut Json, last: &Json, now: &Json) {
    let (Some(target), Some(last)) = (target.as_object_mut(), last.as_object()) else { return };
    for (name, was) in last {
        let Some(field) = target.get_mut(name) else { continue };
        prune(field, was, &now[name]);
        if now.get(name).is_none() && field.as_object().is_none_or(|left| left.is_empty()) {
            target.remove(name);
        }
    }
}

pub fn json_patch(target: &mut Json, patch: &Json) -> Result<()> {
    for operation in patch.as_array().context("a JSON patch is a list")? {
        let (verb, value) = (operation["op"].as_str().unwrap_or_default(), operation["value"].clone());
        let path = operation["path"].as_str().context("an operation needs a path")?;
        if verb == "test" {
            ensure!(
                *target.pointer(path).unwrap_or(&Json::Null) == value,
                Code::Invalid,
                "the test of {path} failed"
            );
            continue;
        }
        ensure!(verb == "add" || target.pointer(path).is_some(), Code::Invalid, "{path} does not exist");
        let (parent, last) = path.rsplit_once('/').context("a path starts with /")?;
        let key = last.replace("~1", "/").replace("~0", "~");
        match (verb, target.pointer_mut(parent), key.parse::<usize>()) {
            ("add" | "replace", Some(Json::Object(fields)), _) => drop(fields.insert(key, value)),
            ("remove", Some(Json::Object(fields)), _) => drop(fields.remove(&key)),
            ("add", Some(Json::Array(items)), _) if key == "-" => items.push(value),
            ("add", Some(Json::Array(items)), Ok(at)) if at <= items.len() => items.insert(at, value),
            ("replace", Some(Json::Array(items)), Ok(at)) => items[at] = value,
            ("remove", Some(Json::Array(items)), Ok(at)) => drop(items.remove(at)),
            _ => bail!(Code::Invalid, "can't {verb} {path}"),
        }
    }
    Ok(())
}

pub fn has_labels(object: &Json, selector: &str) -> bool {
    selects(selector, |key| object["metadata"]["labels"][key].as_str().map(String::from))
}

pub fn has_fields(object: &Json, selector: &str) -> bool {
    selects(selector, |path| match path.split('.').fold(object, |part, key| &part[key]) {
        Json::Null => Some(String::new()),
        Json::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    })
}

fn selects(selector: &str, look_up: impl Fn(&str) -> Option<String>) -> bool {
    let mut in_set = false;
    let terms = selector.split(|letter| {
        in_set = letter == '(' || (in_set && letter != ')');
        letter == ',' && !in_set
    });
    let is_one_of = |key: &str, values: &str| {
        let mut values = values.trim_matches([' ', '(', ')', '=']).split(',').map(str::trim);
        look_up(key.trim()).is_some_and(|actual| values.any(|value| value == actual))
    };
    terms.map(str::trim).filter(|term| !term.is_empty()).all(|term| {
        let operators = [(" notin ", false), (" in ", true), ("!=", false), ("=", true)];
        let compared = operators.iter().find_map(|(operator, wanted)| {
            term.split_once(operator).map(|(key, values)| is_one_of(key, values) == *wanted)
        });
        compared.unwrap_or_else(|| look_up(term.trim_start_matches('!')).is_some() != term.starts_with('!'))
    })
}

/// Whether an object meets `exists`, `rollout` or `condition=…`.
pub fn meets(object: &Json, until: &str) -> Result<bool> {
    let status = &object["status"];
    if let Some(condition) = until.strip_prefix("condition=") {
        let (kind, wanted) = condition.split_once('=').unwrap_or((condition, "True"));
        let is =
            |field: &Json, text: &str| field.as_str().is_some_and(|field| field.eq_ignore_ascii_case(text));
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        return Ok(conditions.any(|found| is(&found["type"], kind) && is(&found["status"], wanted)));
    }
    let all_are = |wanted: Option<u64>, fields: [&str; 2]| {
        wanted.is_some() && fields.iter().all(|field| status[field].as_u64().or(Some(0)) == wanted)
    };
    match until {
        "exists" => Ok(true),
        "rollout" if object["kind"] == "DaemonSet" => Ok(all_are(
            status["desiredNumberScheduled"].as_u64(),
            ["updatedNumberScheduled", "numberAvailable"],
        )),
        "rollout" => Ok(all_are(
            object["spec"]["replicas"].as_u64().or(Some(1)),
            ["updatedReplicas", "availableReplicas"],
        )),
        _ => bail!(Code::Invalid, "`{until}` is not something to wait for"),
    }
}
