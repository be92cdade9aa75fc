//! kubeadm's and the kubelet's documents, as JSON.

use garboard_sdk::prelude::*;
use sha2::{Digest, Sha256};

pub const V1BETA3: &str = "kubeadm.k8s.io/v1beta3";
pub const V1BETA4: &str = "kubeadm.k8s.io/v1beta4";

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

/// As a JSON merge patch does: maps merge, `null` removes, and anything else replaces.
pub fn merge(target: &mut Json, fields: &Json) {
    let Some(fields) = fields.as_object() else { return target.clone_from(fields) };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        match (value, target.as_object_mut()) {
            (Json::Null, Some(target)) => drop(target.remove(key)),
            _ => merge(&mut target[key], value),
        }
    }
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

/// Arguments in either API version's form, as a map from each name to its values.
pub fn arguments_by_name(written: &Json) -> Json {
    let pairs: Vec<(&str, &Json)> = match written {
        Json::Array(items) => {
            items.iter().filter_map(|item| Some((item["name"].as_str()?, &item["value"]))).collect()
        }
        _ => written.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value)).collect(),
    };
    let mut by_name = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (name, value) in pairs {
        by_name.entry(name).or_default().push(value.as_str().map_or_else(|| value.to_string(), String::from));
    }
    json!(by_name)
}

/// Each name with each of its values.
pub fn pairs(by_name: &Json) -> Vec<(&str, &str)> {
    let mut pairs = Vec::new();
    for (name, values) in by_name.as_object().into_iter().flatten() {
        let values = values.as_array().into_iter().flatten().filter_map(Json::as_str);
        pairs.extend(values.map(|value| (name.as_str(), value)));
    }
    pairs
}

/// The form that this API version takes. v1beta3 has one value for a name, so several get commas.
pub fn arguments_for(api_version: &str, by_name: &Json) -> Json {
    if api_version != V1BETA3 {
        return pairs(by_name).iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
    }
    let pairs = pairs(by_name);
    let joined = pairs.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
        Some((same.first()?.0, same.iter().map(|pair| pair.1).collect::<Vec<_>>().join(",")))
    });
    Json::Object(joined.map(|(name, values)| (name.into(), values.into())).collect())
}
