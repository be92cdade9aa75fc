//! What the host computes on a guest's behalf. No error here quotes its input.

use base64::{Engine, engine::general_purpose::STANDARD};
use garboard_effect::{Code, Result};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::{Value as Json, json};

use super::encodings::URL_RESERVED;

const MOST_RANDOM_BYTES: u32 = 4096;

/// `made_up` may give the bytes in the system's place.
pub fn random(bytes: u32, encoding: &str, made_up: impl FnOnce(usize) -> Option<Vec<u8>>) -> Result<Vec<u8>> {
    if !(1..=MOST_RANDOM_BYTES).contains(&bytes) {
        return Err(Code::Invalid.with(format!("a secret is made of 1 to {MOST_RANDOM_BYTES} random bytes")));
    }
    let mut raw = vec![0; bytes as usize];
    SystemRandom::new().fill(&mut raw).map_err(|_| Code::Failed.with("the system gave no random bytes"))?;
    let raw = made_up(raw.len()).unwrap_or(raw);
    match encoding {
        "raw" => Ok(raw),
        "hex" | "base64" => transform(&raw, encoding),
        _ => Err(Code::Invalid.with(format!("`{encoding}` is no encoding; use hex, base64 or raw"))),
    }
}

/// Whether the transform fails for some texts.
pub fn parses(how: &str) -> bool {
    matches!(how, "from-base64" | "documents") || how.starts_with("pointer:")
}

pub fn transform(input: &[u8], how: &str) -> Result<Vec<u8>> {
    let unfit = |what: &str| Code::Invalid.with(format!("`{how}` needs {what}"));
    let text = || std::str::from_utf8(input).map_err(|_| unfit("UTF-8 text"));
    if let Some(pointer) = how.strip_prefix("pointer:") {
        let document: serde_json::Value =
            serde_saphyr::from_slice(input).map_err(|_| unfit("JSON or YAML"))?;
        return match document.pointer(pointer) {
            Some(serde_json::Value::String(text)) => Ok(text.clone().into()),
            Some(other) => Ok(other.to_string().into()),
            None => Err(Code::NotFound.with(format!("the document has nothing at {pointer}"))),
        };
    }
    Ok(match how {
        "trim" => input.trim_ascii().into(),
        "last-line" => input.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default().into(),
        "base64" => STANDARD.encode(input).into(),
        "from-base64" => {
            let unwrapped: Vec<u8> =
                input.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
            STANDARD.decode(unwrapped).map_err(|_| unfit("base64"))?
        }
        "hex" => hex::encode(input).into(),
        "url" => percent_encoding::percent_encode(input, URL_RESERVED).to_string().into(),
        "json" => serde_json::Value::from(text()?).to_string().into(),
        "shell" => crate::text::shell_quoted(text()?).into(),
        "documents" => {
            let all: Vec<Json> = serde_saphyr::from_slice_multiple(input).map_err(|error| {
                let place = error.location().map(|at| format!(", unlike line {}", at.line()));
                unfit(&format!("YAML{}", place.unwrap_or_default()))
            })?;
            Json::from_iter(all.into_iter().filter(|document| !document.is_null())).to_string().into()
        }
        _ => {
            let known =
                "trim, last-line, base64, from-base64, hex, url, json, shell, pointer:/PATH and documents";
            return Err(Code::Invalid.with(format!("`{how}` is no transform; there are {known}")));
        }
    })
}

/// The document as YAML, or as it was if the patch changes nothing. Whether this fails depends on the
/// document alone, so a guest learns nothing by choosing the patch.
pub fn merged(document: &[u8], patch: &Json) -> Result<Vec<u8>> {
    let unfit = || Code::Invalid.with("`merge` needs a map in JSON or YAML");
    let parsed = serde_saphyr::from_slice::<Json>(document).ok();
    let before = parsed.filter(|parsed| parsed.is_object() || parsed.is_null()).ok_or_else(unfit)?;
    let mut after = before.clone();
    merge(&mut after, patch);
    if after == before {
        return Ok(document.into());
    }
    Ok(serde_saphyr::to_string(&after).unwrap_or_else(|_| after.to_string()).into())
}

fn merge(target: &mut Json, patch: &Json) {
    match (patch, &mut *target) {
        (Json::Object(fields), Json::Object(existing)) => {
            for (key, value) in fields {
                match value {
                    Json::Null => drop(existing.remove(key)),
                    _ => merge(existing.entry(key).or_insert(Json::Null), value),
                }
            }
        }
        (Json::Object(_), _) => {
            *target = json!({});
            merge(target, patch);
        }
        (Json::Array(items), _) if !items.is_empty() && items.iter().all(|item| item["name"].is_string()) => {
            let mut list = if let Json::Array(list) = target.take() { list } else { Vec::new() };
            for item in items {
                if !list.iter().any(|old| old["name"] == item["name"]) {
                    list.push(json!({ "name": item["name"] }));
                }
                list.iter_mut().filter(|old| old["name"] == item["name"]).for_each(|old| merge(old, item));
            }
            *target = list.into();
        }
        _ => *target = patch.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_transform_gives_its_spelling() {
        for (how, input, output) in [
            ("trim", " a b\n", "a b"),
            ("last-line", "heading\nkey\n\n", "key"),
            ("base64", "hi", "aGk="),
            ("from-base64", "aG\nk=\n", "hi"),
            ("hex", "hi", "6869"),
            ("url", "a b/~", "a%20b%2F~"),
            ("json", "a\"\n", r#""a\"\n""#),
            ("shell", "it's", r"'it'\''s'"),
            ("pointer:/a/1", "a: [x, z]", "z"),
            ("pointer:/a", r#"{"a": {"b": 1}}"#, r#"{"b":1}"#),
            (
                "documents",
                "\u{feff}# c\r\n---\r\na: |\r\n  ---\r\n--- # d\r\n---\r\nb",
                r#"[{"a":"---\n"},"b"]"#,
            ),
            ("documents", "", "[]"),
        ] {
            assert_eq!(transform(input.as_bytes(), how).unwrap(), output.as_bytes(), "{how}");
        }
    }

    #[test]
    fn a_merge_goes_by_name_and_keeps_the_rest() {
        let document = "\u{feff}# Mine\r\nusers:\r\n- {name: a, user: {id: '012', flag: 'yes'}}\r\n\
                        - {name: b, user: {token: x, note: kept}}\r\nclusters: null\r\n";
        let patch = json!({
            "users": [{ "name": "b", "user": { "token": null, "key": "k" } }],
            "clusters": [{ "name": "c", "gone": null }],
        });
        let output = merged(document.as_bytes(), &patch).unwrap();
        let users = json!([
            { "name": "a", "user": { "id": "012", "flag": "yes" } },
            { "name": "b", "user": { "note": "kept", "key": "k" } },
        ]);
        let parsed: Json = serde_saphyr::from_slice(&output).unwrap();
        assert_eq!(parsed, json!({ "users": users, "clusters": [{ "name": "c" }] }));
        assert_eq!(
            merged(document.as_bytes(), &json!({ "users": [{ "name": "a" }] })).unwrap(),
            document.as_bytes()
        );
        assert_eq!(merged(b"", &json!({ "a": 1 })).unwrap(), b"a: 1\n");
        for other in ["{hunter2: [", "hunter2", "- hunter2"] {
            assert!(!merged(other.as_bytes(), &patch).unwrap_err().message.contains("hunter2"));
        }
    }

    #[test]
    fn errors_never_quote_the_input() {
        for how in ["from-base64", "pointer:/a", "documents", "rot13"] {
            assert!(!transform(b"{hunter2: [", how).unwrap_err().message.contains("hunter2"));
        }
    }
}
