//! YAML that reads back as the same values, and is safe to show.

use garboard_environment::{Kind, Location, Tree};

use super::json;

/// One line, and where its value was written.
pub struct Line<'a> {
    pub text: String,
    pub at: Option<&'a Location>,
}

pub fn lines(tree: &Tree) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    add(&mut lines, String::new(), 0, tree);
    lines
}

/// `lead` starts the value's first line; its others start at `indent`.
fn add<'a>(lines: &mut Vec<Line<'a>>, mut lead: String, indent: usize, tree: &'a Tree) {
    if let Some(value) = inline(tree) {
        return lines.push(Line { text: lead + &value, at: Some(&tree.at) });
    }
    let margin = " ".repeat(indent);
    if lead.ends_with(": ") {
        lines.push(Line { text: lead.trim_end().into(), at: None });
        lead.clone_from(&margin);
    }
    let keys = tree.entries().map(|(key, entry)| (format!("{}: ", text(key)), &entry.value));
    let items = tree.as_list().unwrap_or_default().iter().map(|item| ("- ".to_owned(), item));
    for (mark, value) in keys.chain(items) {
        add(lines, std::mem::replace(&mut lead, margin.clone()) + &mark, indent + 2, value);
    }
}

/// A scalar, a secret's name, or a list of scalars that were written on one line.
fn inline(tree: &Tree) -> Option<String> {
    let is_beside = |item: &Tree| {
        item.as_str().is_some() && (&item.at.file, item.at.line) == (&tree.at.file, tree.at.line)
    };
    Some(match &tree.kind {
        Kind::Null | Kind::Broken => "null".into(),
        Kind::Plain(plain) if is_word(plain) => plain.to_string(),
        Kind::Plain(value) | Kind::Text(value) => text(value),
        Kind::List(items) if items.iter().all(is_beside) => {
            format!("[{}]", items.iter().filter_map(inline).collect::<Vec<_>>().join(", "))
        }
        Kind::Map(map) if map.is_empty() => "{}".into(),
        Kind::Map(_) => format!("{{ secret: {} }}", text(tree.reference("secret")?)),
        Kind::List(_) => return None,
    })
}

/// Quoted, unless no reader of YAML could take it for anything but this text.
pub fn text(value: &str) -> String {
    let is_keyword =
        ["true", "false", "yes", "no", "on", "off", "y", "n"].contains(&value.to_lowercase().as_str());
    let is_address = value.parse::<std::net::Ipv4Addr>().is_ok();
    let starts_well = value.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/' || c == '_')
        || ["./", "../", "~/"].iter().any(|start| value.starts_with(start));
    if is_word(value) && !is_keyword && (starts_well || is_address) {
        return value.into();
    }
    json::line(&value).trim_end().into()
}

/// Whether it can stand with no quotes, also in a list on one line.
fn is_word(value: &str) -> bool {
    value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:+~=@".contains(c))
        && value.contains(|c: char| c.is_ascii_alphanumeric())
        && !value.starts_with([':', '@'])
        && !value.ends_with(':')
        && !value.eq_ignore_ascii_case("null")
}

#[cfg(test)]
mod tests {
    use garboard_environment::Environment;
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Value as Json, json};

    use super::*;

    fn values() -> impl Strategy<Value = Json> {
        let text = || {
            prop_oneof![
                "[-a1.:#~@ \\[\\n\u{1b}\u{85}\u{202e}é\"]{0,6}",
                "null|No|true|1\\.30|0644|1e3|-1|<<|a:b|\\.inf|##\\[x"
            ]
        };
        let scalar = prop_oneof![
            Just(Json::Null),
            any::<bool>().prop_map(Json::from),
            any::<i32>().prop_map(Json::from),
            text().prop_map(Json::from)
        ];
        scalar.prop_recursive(3, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
                prop::collection::btree_map(text(), inner, 0..4).prop_map(|map| json!(map))
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

        #[test]
        fn what_is_written_reads_back_the_same(value in values()) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let load = |text: &str| {
                std::fs::write(&file, text).unwrap();
                Environment::load(file.path()).unwrap_or_else(|error| panic!("{error} in\n{text}"))
            };
            let document = json!({ "name": "lab", "vars": { "it": value } });
            let first = load(&json::line(&document));
            let written: String = lines(first.resolved()).iter().map(|line| format!("{}\n", line.text)).collect();
            prop_assert_eq!(load(&written).resolved().to_json(), document, "{}", written);
        }
    }
}
