//! Keeps the data of Secrets from guests and out of diffs.

use base64::{Engine, engine::general_purpose::STANDARD};
use garboard_effect::{Code, Result, Secret};
use serde_json::Value as Json;

use crate::instance::Guest;
use crate::privacy::{HIDDEN, HIDDEN_CHANGED};
use crate::secrets::{LAST_APPLIED, Origin, Trust};

/// How the server refuses a manifest that doesn't fit its kind's schema.
pub const MALFORMED: &str = "failed to create typed patch object";

/// Fields of an object's `metadata`.
pub const KEPT_BY_THE_SERVER: [&str; 6] =
    ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"];

pub fn is_secret(object: &Json) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

pub fn remove(object: &mut Json, at: &str, keys: &[&str]) {
    if let Some(fields) = object.pointer_mut(at).and_then(Json::as_object_mut) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn values_at<'a>(
    object: &'a mut Json,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a mut Json)> + use<'a> {
    object.get_mut(key).and_then(Json::as_object_mut).into_iter().flatten()
}

/// Teaches the redactor a Secret's data, which the server may quote in an error.
pub fn learn(guest: &Guest, secret: &Json) {
    let texts =
        |key: &str| secret[key].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    let decoded = texts("data").map(|text| STANDARD.decode(text).unwrap_or_else(|_| text.into()));
    for text in decoded.chain(texts("stringData").map(Vec::from)) {
        guest.run.vault().redactor().add(&text, Origin::KUBERNETES, Trust::Found);
    }
}

/// The server would refuse these by quoting them.
pub fn check_values(secret: &Json) -> Result<()> {
    for key in ["data", "stringData"] {
        if !matches!(secret[key], Json::Null | Json::Object(_)) || Secret::from_json(&secret[key]).is_some() {
            return Err(Code::Invalid.with(format!("a Secret's `{key}` must be a map of names to strings")));
        }
        let is_text =
            |value: &Json| value.is_string() || value.is_null() || Secret::from_json(value).is_some();
        if let Some((name, _)) = secret[key].as_object().into_iter().flatten().find(|(_, it)| !is_text(it)) {
            return Err(
                Code::Invalid.with(format!("the Secret's `{key}.{name}` is not a string; put it in quotes"))
            );
        }
    }
    Ok(())
}

/// Does to a Secret's `stringData` what the server would.
pub fn encode_string_data(object: &mut Json) {
    if is_secret(object)
        && matches!(object["data"], Json::Null | Json::Object(_))
        && let Some(Json::Object(texts)) = object.as_object_mut().and_then(|it| it.remove("stringData"))
    {
        for (key, text) in texts {
            object["data"][key] = STANDARD.encode(text.as_str().unwrap_or_default()).into();
        }
    }
}

pub fn for_guest(guest: &Guest, mut object: Json) -> Result<Json> {
    remove(&mut object, "/metadata", &["managedFields"]);
    if is_secret(&object) {
        learn(guest, &object);
        remove(&mut object, "/metadata/annotations", &[LAST_APPLIED]);
        remove(&mut object, "", &["stringData"]);
        for (_, value) in values_at(&mut object, "data") {
            let text = value.as_str().unwrap_or_default().as_bytes();
            *value = crate::capability::secrets::keep(guest, text, Origin::named(Origin::KUBERNETES), None)?
                .to_json();
        }
    }
    Ok(object)
}

/// An object without what the server keeps for itself. `status` stays only if it is what is being changed.
pub fn essence(object: &Json, with_status: bool) -> Json {
    let mut object = object.clone();
    remove(&mut object, "/metadata", &KEPT_BY_THE_SERVER);
    remove(&mut object, "/metadata/annotations", &[LAST_APPLIED]);
    if object["metadata"]["annotations"].as_object().is_some_and(|annotations| annotations.is_empty()) {
        remove(&mut object, "/metadata", &["annotations"]);
    }
    if !with_status {
        remove(&mut object, "", &["status"]);
    }
    object
}

/// Where the new object holds secrets, what it replaces is hidden too: it may be an earlier secret.
pub fn diff(guest: &Guest, mut old: Option<Json>, mut new: Json, holds_secrets: bool) -> Option<String> {
    if is_secret(&new) || old.as_ref().is_some_and(is_secret) {
        for key in ["data", "stringData"] {
            for (name, value) in values_at(&mut new, key) {
                let was = old.as_ref().and_then(|old| old.get(key)?.get(name));
                *value = if was.is_some_and(|was| was != value) { HIDDEN_CHANGED } else { HIDDEN }.into();
            }
            old.iter_mut().flat_map(|old| values_at(old, key)).for_each(|(_, value)| *value = HIDDEN.into());
        }
    }
    remove(&mut new, "/metadata/annotations", &[LAST_APPLIED]);
    let (redactor, is_masked) = (guest.run.vault().redactor(), is_secret(&new));
    crate::diff::objects(&redactor, old, new, |old, new| {
        if holds_secrets && !is_masked {
            hide_replaced(old, new);
        }
    })
}

/// The server refuses a patch by quoting the whole patched object, which may be a Secret.
pub fn without_patched_object(message: &str) -> Option<String> {
    let (before, quoted) = message.split_once("patch: Invalid value: \"")?;
    let mut characters = quoted.chars();
    while let Some(character) = characters.next().filter(|&character| character != '"') {
        if character == '\\' {
            characters.next();
        }
    }
    Some(format!("{before}patch{}", characters.as_str()))
}

/// The server refuses a value of the wrong type by quoting it, and it may be a password that lacks its quotes.
pub fn without_mistyped_values(message: &str) -> Option<String> {
    if !message.contains(MALFORMED) || !message.contains(", got ") {
        return None;
    }
    // A value may go on over several lines, and each further complaint begins with a field's path.
    let complaints = message.split("\n  .").map(|complaint| match complaint.split_once(", got ") {
        Some((expected, _)) => format!("{expected}; check its quotes and indentation"),
        None => complaint.to_owned(),
    });
    Some(complaints.collect::<Vec<_>>().join("\n  ."))
}

fn hide_replaced(old: &mut Json, new: &Json) {
    match old {
        Json::String(text) if new != text => *text = HIDDEN.into(),
        Json::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| hide_replaced(item, &new[index]))
        }
        Json::Object(fields) => fields.iter_mut().for_each(|(key, field)| hide_replaced(field, &new[key])),
        _ => {}
    }
}
