//! The spellings in which a secret commonly turns up in output.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

/// All but the characters that a URL never has to escape.
pub const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Below this, an encoded form is more likely chance than the secret.
const SHORTEST_ENCODED: usize = 4;

/// Inside longer base64, as in `user:password`, the text can start at any of three offsets.
pub fn inside_base64(text: &[u8]) -> Vec<String> {
    let mut all = Vec::new();
    for offset in 0..3 {
        let shifted = [&[0; 2][..offset], text].concat();
        let (first, end) = ((offset * 4).div_ceil(3), shifted.len() * 4 / 3);
        for alphabet in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
            all.extend(alphabet.encode(&shifted).get(first..end).map(str::to_owned));
        }
    }
    all
}

/// Each differs from `text`.
pub fn spellings(text: &[u8]) -> Vec<Vec<u8>> {
    let percent = percent_encode(text, URL_RESERVED).to_string();
    let mut all = vec![
        STANDARD.encode(text),
        hex::encode(text),
        hex::encode_upper(text),
        percent.replace("%20", "+"),
        percent,
        percent_encode(text, NON_ALPHANUMERIC).to_string(),
    ];
    all.extend(inside_base64(text));
    let lossy = String::from_utf8_lossy(text);
    let json = serde_json::Value::from(lossy.as_ref()).to_string();
    let json = &json[1..json.len() - 1];
    // Go's encoder, and so Kubernetes', escapes these three too.
    all.push(json.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026"));
    all.extend([
        json.to_owned(),
        lossy.replace('\'', r"'\''"),
        lossy.replace('\'', "''"),
        lossy.into_owned(),
    ]);

    all.sort();
    all.dedup();
    let worth_hiding = |form: &Vec<u8>| form.len() >= SHORTEST_ENCODED && form != text;
    all.into_iter().map(String::into_bytes).filter(worth_hiding).collect()
}
