use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::{
    Code, Json, Permission, Result, Secret, Value, bail, ensure, json,
    testing::{
        machine::{Machine, call},
        vault::Entry,
    },
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn generate(bytes: u32, encoding: &str) -> Result<Secret> {
    call(|machine| {
        let letters = bytes as usize * if encoding == "hex" { 2 } else { 1 };
        let mut text = machine.world.random(letters);
        if encoding == "base64" {
            text = BASE64_STANDARD.encode(text);
            machine.world.randoms.push(text.clone());
        }
        Ok(machine.vault.keep(text))
    })
}

/// A value with this content, which is a secret if any of its sources is.
fn derived(machine: &mut Machine, sources: &[Value], content: Vec<u8>) -> Value {
    if sources.iter().all(|source| matches!(source, Value::Plain(_))) {
        return content.into();
    }
    let holds_guest_text = sources.len() > 1
        || sources.iter().any(|source| match source {
            Value::Plain(bytes) => !bytes.is_empty(),
            Value::Secret(secret) => machine.vault.entry(secret).holds_guest_text,
        });
    machine.vault.add(Entry { content, name: None, holds_guest_text }).into()
}

pub fn join(parts: &[Value]) -> Result<Value> {
    call(|machine| {
        Ok(derived(machine, parts, parts.iter().flat_map(|part| machine.vault.bytes(part)).collect()))
    })
}

fn merge_into(target: &mut Json, patch: &Json) {
    match (patch, &mut *target) {
        (Json::Object(fields), Json::Object(existing)) => {
            for (key, value) in fields {
                match value {
                    Json::Null => drop(existing.remove(key)),
                    _ => merge_into(existing.entry(key).or_insert(Json::Null), value),
                }
            }
        }
        (Json::Object(_), _) => {
            *target = json!({});
            merge_into(target, patch);
        }
        (Json::Array(items), _) if !items.is_empty() && items.iter().all(|item| item["name"].is_string()) => {
            let mut list = if let Json::Array(list) = target.take() { list } else { Vec::new() };
            for item in items {
                if !list.iter().any(|old| old["name"] == item["name"]) {
                    list.push(json!({ "name": item["name"] }));
                }
                list.iter_mut()
                    .filter(|old| old["name"] == item["name"])
                    .for_each(|old| merge_into(old, item));
            }
            *target = list.into();
        }
        _ => *target = patch.clone(),
    }
}

fn merged(machine: &mut Machine, input: &Value, written: &str) -> Result<Value> {
    let is_joined = matches!(input, Value::Secret(secret) if machine.vault.entry(secret).holds_guest_text);
    ensure!(!is_joined, Code::Denied, "`merge` can't be used on a joined secret");
    let (text, mut patch) = (machine.vault.text(input), serde_json::from_str(written)?);
    machine.vault.fill(&mut patch);
    let parsed = serde_saphyr::from_str::<Json>(&text).ok();
    let Some(before) = parsed.filter(|document| document.is_object() || document.is_null()) else {
        bail!(Code::Invalid, "`merge` needs a map in JSON or YAML")
    };
    let mut after = before.clone();
    merge_into(&mut after, &patch);
    let content = if after == before { text } else { serde_saphyr::to_string(&after)? }.into_bytes();
    if matches!(input, Value::Plain(_)) && !written.contains(r#"{"$secret":"#) {
        return Ok(content.into());
    }
    Ok(machine.vault.add(Entry { content, name: None, holds_guest_text: true }).into())
}

pub fn merge(document: &Value, patch: &str) -> Result<Value> {
    call(|machine| merged(machine, document, patch))
}

pub fn fill(document: &str) -> Result<Value> {
    call(|machine| {
        let mut filled = serde_json::from_str(document)?;
        machine.vault.fill(&mut filled);
        let content = filled.to_string().into_bytes();
        if content == document.as_bytes() {
            return Ok(content.into());
        }
        Ok(machine.vault.add(Entry { content, name: None, holds_guest_text: true }).into())
    })
}

pub fn check(secret: &Secret) -> Result<()> {
    call(|machine| {
        let entry = machine.vault.entry(secret);
        ensure!(
            !entry.content.is_empty(),
            "the secret {} is empty",
            entry.name.as_deref().unwrap_or_default()
        );
        Ok(())
    })
}

pub fn transform(input: &Value, how: &str) -> Result<Value> {
    call(|machine| {
        let (bytes, text) = (machine.vault.bytes(input), machine.vault.text(input));
        let content: Vec<u8> = match how {
            "trim" => text.trim().into(),
            "last-line" => text.trim_end().lines().last().unwrap_or_default().into(),
            "base64" => BASE64_STANDARD.encode(bytes).into(),
            "from-base64" => BASE64_STANDARD.decode(text.trim())?,
            "hex" => hex::encode(bytes).into(),
            "url" => percent_encode(&bytes, RESERVED).to_string().into(),
            "json" => Json::from(text.as_str()).to_string().into(),
            "shell" => format!("'{}'", text.replace('\'', r"'\''")).into(),
            "documents" => {
                let all: Vec<Json> = serde_saphyr::from_multiple(&text)
                    .map_err(|cause| Code::Invalid.with(cause.to_string()))?;
                Json::from_iter(all.into_iter().filter(|document| !document.is_null())).to_string().into()
            }
            _ => match serde_saphyr::from_str::<Json>(&text)?.pointer(how.trim_start_matches("pointer:")) {
                Some(Json::String(part)) => part.as_str().into(),
                Some(part) => part.to_string().into(),
                None => bail!(Code::NotFound, "the document has no {how}"),
            },
        };
        let randoms = &mut machine.world.randoms;
        if matches!(how, "base64" | "hex") && randoms.iter().any(|random| text.contains(random)) {
            randoms.push(String::from_utf8_lossy(&content).into_owned());
        }
        Ok(derived(machine, std::slice::from_ref(input), content))
    })
}

pub fn equal(a: &Secret, b: &Secret) -> Result<bool> {
    call(|machine| {
        let (a, b) = (machine.vault.entry(a), machine.vault.entry(b));
        let may_guess = a.holds_guest_text || b.holds_guest_text;
        ensure!(!may_guess, Code::Denied, "a secret that holds the workflow's own text can't be compared");
        Ok(a.content == b.content)
    })
}

pub fn reveal(secret: &Secret) -> Result<Vec<u8>> {
    call(|machine| {
        let entry = machine.vault.entry(secret);
        machine.wanted.require_name(Permission::Reveal, entry.name.as_deref().unwrap_or(crate::ANY));
        Ok(entry.content.clone())
    })
}
