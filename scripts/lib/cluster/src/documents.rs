//! Configuration documents, as JSON. `merge` is JSON Merge Patch: `null` removes a field.

use garboard_sdk::prelude::*;
pub use json_patch::merge;
use sha2::{Digest, Sha256};

/// A file for `--config`. It is a secret if it holds one.
pub fn stream(documents: &[Json]) -> Result<Value> {
    let mut parts = Vec::new();
    for document in documents {
        if !parts.is_empty() {
            parts.push("\n---\n".into());
        }
        parts.push(secrets::fill_json(document)?);
    }
    secrets::join(parts)
}

pub fn pretty(document: &Json) -> String {
    format!("{document:#}\n")
}

pub fn digest(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

/// Sets what stands at a JSON pointer, making the maps above it.
pub fn put(target: &mut Json, pointer: &str, value: impl Into<Json>) {
    let steps = pointer.rsplit('/').filter(|step| !step.is_empty());
    merge(target, &steps.fold(value.into(), |inner, step| json!({ step: inner })));
}

/// Removes what stands at a JSON pointer.
pub fn take(target: &mut Json, pointer: &str) -> Option<Json> {
    let (above, key) = pointer.rsplit_once('/')?;
    target.pointer_mut(above)?.as_object_mut()?.remove(key)
}

/// Gives each field that `earlier` set and `wanted` doesn't its value in `base`, or removes it.
pub fn withdraw(target: &mut Json, earlier: &Json, wanted: &Json, base: &Json) {
    let (Some(target), Some(earlier)) = (target.as_object_mut(), earlier.as_object()) else { return };
    for (key, was) in earlier {
        if let Some(inner) = target.get_mut(key).filter(|_| was.is_object()) {
            withdraw(inner, was, &wanted[key], &base[key]);
        } else if wanted.get(key).is_none() {
            match base.get(key) {
                Some(value) => target.insert(key.clone(), value.clone()),
                None => target.remove(key),
            };
        }
    }
}

/// The pointers of the fields that `actual` doesn't have as wanted. Spelling doesn't count: `1m` is
/// `1m0s`, and an empty map or list is an absent one.
pub fn differences(wanted: &Json, actual: &Json) -> Vec<String> {
    let duration = |value: &Json| humantime::parse_duration(value.as_str()?).ok();
    let is_same = match (wanted, actual) {
        (Json::Object(fields), _) => {
            let below = |(key, value): (&String, &Json)| {
                let inner = differences(value, &actual[key]).into_iter();
                inner.map(|rest| format!("/{key}{rest}")).collect::<Vec<_>>()
            };
            return fields.iter().flat_map(below).collect();
        }
        (Json::Array(items), Json::Null) => items.is_empty(),
        (Json::Array(items), Json::Array(others)) => {
            items.len() == others.len() && items.iter().zip(others).all(|(a, b)| is_equivalent(a, b))
        }
        _ => wanted == actual || duration(wanted).is_some_and(|time| Some(time) == duration(actual)),
    };
    if is_same { Vec::new() } else { vec![String::new()] }
}

pub fn is_equivalent(a: &Json, b: &Json) -> bool {
    differences(a, b).is_empty() && differences(b, a).is_empty()
}
