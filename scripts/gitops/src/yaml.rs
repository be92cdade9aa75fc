//! Edits one top-level list of a YAML document, while the rest of the text stays.

use garboard_sdk::{json::items, prelude::*};

fn spelled(item: &Json) -> String {
    match item.as_str() {
        Some(text) if crate::check::is_path(text) && text.starts_with(char::is_alphabetic) => text.into(),
        _ => item.to_string(),
    }
}

/// A guess at the text with these items gone and added, for a list with one item to a line.
fn spliced(text: &str, key: &str, gone: &[&str], added: &[Json]) -> String {
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let content = |line: &str| line.split(" #").next().unwrap_or_default().trim_end().to_owned();
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let heads = [format!("{key}:"), format!("{key}: []")];
    let head = lines.iter().position(|line| heads.contains(&content(line))).unwrap_or_else(|| {
        lines.push(format!("{key}:"));
        lines.len() - 1
    });
    lines[head] = lines[head].replacen(": []", ":", 1);
    let is_blank = |line: &String| line.trim().is_empty() || line.trim().starts_with('#');
    let is_inside = |line: &&String| is_blank(line) || line.starts_with(' ') || line.starts_with("- ");
    let block: Vec<_> = lines.iter().skip(head + 1).take_while(is_inside).cloned().collect();
    let length = block.iter().rposition(|line| !is_blank(line)).map_or(0, |last| last + 1);
    let indent = block.iter().find(|line| !is_blank(line)).and_then(|line| line.find('-')).unwrap_or(2);
    let stays = |line: &String| {
        let line = content(line);
        !line
            .trim()
            .strip_prefix("- ")
            .is_some_and(|item| gone.contains(&item.trim_matches([' ', '"', '\''])))
    };
    let new = added.iter().map(|item| format!("{}- {}", " ".repeat(indent), spelled(item)));
    lines.splice(head + 1..head + 1 + length, block.into_iter().take(length).filter(stays).chain(new));
    lines.join(ending) + ending
}

/// The document with the list's items that are `gone` left out, and others added at its end.
///
/// The spliced text is used only if it parses to the wanted structure. Otherwise the structure is
/// written afresh, which loses comments.
pub fn edit_list(text: &[u8], key: &str, gone: &[&str], added: &[Json]) -> Result<Vec<u8>> {
    if gone.is_empty() && added.is_empty() {
        return Ok(text.into());
    }
    let mut wanted = json::from_yaml(text)?;
    ensure!(wanted.is_object() || wanted.is_null(), "it is not a map");
    ensure!(wanted[key].is_array() || wanted[key].is_null(), "its `{key}` is not a list");
    let kept = items(&wanted[key]).iter().filter(|item| !item.as_str().is_some_and(|it| gone.contains(&it)));
    let list: Json = kept.chain(added).cloned().collect();
    wanted[key] = if items(&list).is_empty() { Json::Null } else { list.clone() };
    let candidate = spliced(str::from_utf8(text)?, key, gone, added).into_bytes();
    if json::from_yaml(&candidate).is_ok_and(|parsed| parsed == wanted) {
        return Ok(candidate);
    }
    Value::from(text).merged(&json!({ key: list }))?.into_bytes()
}
