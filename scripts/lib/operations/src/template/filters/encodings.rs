//! Filters that encode or hash text. The host encodes what is secret.

use base64::{Engine, engine::general_purpose::STANDARD};
use minijinja::value::ValueKind;
use minijinja::{State, Value};
use sha2::Digest;

use super::table::{Entry, Needs, bind, subject, text_or};
use crate::template::errors::{Result, mistake};
use crate::template::{guards, print, sealed};

pub const FILTERS: &[Entry] = &[
    ("b64encode", Needs::Nothing, |state, arguments| {
        encode(state, &subject(arguments)?, "base64", |text| Ok(STANDARD.encode(text)))
    }),
    ("b64decode", Needs::Nothing, |state, arguments| {
        encode(state, &subject(arguments)?, "from-base64", decoded)
    }),
    ("quote", Needs::Nothing, quote),
    ("urlencode", Needs::Nothing, urlencode),
    ("escape e", Needs::Content, escape),
    ("hash", Needs::Content, |state, arguments| {
        let [value, kind] = bind(arguments, ["value", "hashtype?"])?;
        hash(state, &value, text_or(&kind, "sha1")?)
    }),
    ("sha1 checksum", Needs::Content, |state, arguments| hash(state, &subject(arguments)?, "sha1")),
    ("md5", Needs::Content, |state, arguments| hash(state, &subject(arguments)?, "md5")),
];

/// `how` is the host's transform that does to a secret what `plainly` does to other text.
fn encode(state: &State, value: &Value, how: &str, plainly: fn(&str) -> Result<String>) -> Result<Value> {
    let text = print::text(state, value)?;
    Ok(if sealed::is_sealed(&text) { sealed::seal(how, &text) } else { plainly(&text)? }.into())
}

fn decoded(text: &str) -> Result<String> {
    let bytes = STANDARD.decode(String::from_iter(text.split_whitespace()));
    let text = String::from_utf8(bytes.map_err(|_| mistake("`b64decode` needs base64"))?);
    Ok(sealed::admit(&text.map_err(|_| mistake("`b64decode` gives bytes that are not UTF-8 text"))?)?.into())
}

fn quote(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let value = Some(subject(arguments)?).filter(|value| !value.is_none()).unwrap_or_else(|| "".into());
    encode(state, &value, "shell", |text| {
        let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"_@%+=:,./-".contains(&byte);
        let is_word = !text.is_empty() && text.bytes().all(is_safe);
        Ok(if is_word { text.into() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)) })
    })
}

fn urlencode(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let value = subject(arguments)?;
    if guards::defined(&value)?.kind() != ValueKind::Map {
        return encode(state, &value, "url", |text| Ok(percent_encoded(text).replace("%2F", "/")));
    }
    let in_query =
        |part: &Value| encode(state, part, "url", |text| Ok(percent_encoded(text).replace("%20", "+")));
    let pair = |(key, value): &(Value, Value)| Ok(format!("{}={}", in_query(key)?, in_query(value)?));
    Ok(guards::pairs(&value)?.iter().map(pair).collect::<Result<Vec<_>>>()?.join("&").into())
}

fn percent_encoded(text: &str) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn escape(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    let text = print::text(state, &subject(arguments)?)?;
    Ok(entities.iter().fold(text, |text, (letter, entity)| text.replace(*letter, entity)).into())
}

fn hash(state: &State, value: &Value, kind: &str) -> Result<Value> {
    let text = print::text(state, value)?;
    let digest = match kind {
        "md5" => md5::compute(text).to_vec(),
        "sha1" => <sha1::Sha1 as sha1::Digest>::digest(text).to_vec(),
        "sha256" => sha2::Sha256::digest(text).to_vec(),
        "sha512" => sha2::Sha512::digest(text).to_vec(),
        _ => return Err(mistake(format!("`{kind}` is no hash; use md5, sha1, sha256 or sha512"))),
    };
    Ok(hex::encode(digest).into())
}
