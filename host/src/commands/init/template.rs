//! Fills in the first environment, which stands beside the bundled workflows.
//!
//! `${NAME:-EXAMPLE}` is that value; if there is none, the line becomes a comment that shows the example.
//! `${NAME:=DEFAULT}` falls back on its default, as it is written.
//! `${A+B}` is a list of the words of both. `${?NAME}` is nothing, but its line too needs the value.

use crate::view::yaml;

pub const STARTER: &str = include_str!("../../../../scripts/starter.yaml");

/// `value` gives the text of a name.
pub fn fill(template: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let fill_line = |line: &str| {
        let parts = line.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        let Some((before, (slot, after))) = parts else { return line.to_owned() };
        let (names, example) = slot.split_once(":-").unwrap_or((slot, ""));
        let (names, default) = names.split_once(":=").map_or((names, None), |(name, it)| (name, Some(it)));
        let written = match names.strip_prefix('?') {
            Some(name) => value(name).map(|_| String::new()),
            None if names.contains('+') => list(names.split('+').filter_map(&value)),
            None => value(names).map(|text| yaml::text(&text)),
        };
        let (margin, before) = before.split_at(before.len() - before.trim_start().len());
        match written.as_deref().or(default) {
            Some(written) => format!("{margin}{before}{written}{after}"),
            None => format!("{margin}# {before}{example}{after}"),
        }
    };
    template.split_inclusive('\n').map(fill_line).collect()
}

/// Each word once, in order. One word alone needs no brackets.
fn list(values: impl Iterator<Item = String>) -> Option<String> {
    let mut words = Vec::new();
    for value in values {
        for word in value.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty()) {
            let word = yaml::text(word);
            if !words.contains(&word) {
                words.push(word);
            }
        }
    }
    if words.len() > 1 { Some(format!("[{}]", words.join(", "))) } else { words.pop() }
}
