//! The reference in Markdown: an index, and a section for each operation.

use super::{
    model::{Kind, Module, Record},
    text::sentence,
};

pub fn write(module: &Module) -> String {
    let mut page = String::from("| operation | runs | does |\n|---|---|---|\n");
    for operation in &module.operations {
        let (name, runs) = (&operation.name, if operation.needs_node { "on a node" } else { "once" });
        let anchor = name.to_ascii_lowercase().replace('.', "");
        page += &format!("| [`{name}`](#{anchor}) | {runs} | {} |\n", cell(&operation.summary));
    }
    for operation in &module.operations {
        page += &format!("\n## `{}`\n\n{}", operation.name, cell(&sentence(&operation.summary)));
        if let Some(key) = &operation.short {
            page += &format!(" A step may give `{key}` alone, in place of the map.");
        }
        page += "\n";
        if !operation.arguments.fields.is_empty() {
            page += &format!(
                "\n| argument | takes | meaning |\n|---|---|---|\n{}",
                rows(&operation.arguments, "", true)
            );
        }
        match &operation.result.fields[..] {
            [] => {}
            [only] if only.is_changed() => page += "\nIts result is `changed`.\n",
            _ => {
                page += &format!(
                    "\n| result | is | meaning |\n|---|---|---|\n{}",
                    rows(&operation.result, "", false)
                )
            }
        }
    }
    page
}

/// Descriptions are Markdown already, so only what would break the table, or be HTML, is escaped.
fn cell(prose: &str) -> String {
    prose.replace('|', "\\|").replace('<', "&lt;")
}

fn rows(record: &Record, path: &str, marks_required: bool) -> String {
    let mut rows = String::new();
    for field in &record.fields {
        let (mut path, mut kind) = (format!("{path}{}", field.key), &field.kind);
        let required = if marks_required && field.is_required { ", required" } else { "" };
        rows += &format!("| `{path}` | {}{required} | {} |\n", takes(kind), cell(&field.about));
        while let Kind::List(item) | Kind::OneOrMany(item) | Kind::Map(item) = kind {
            path += if matches!(kind, Kind::Map(_)) { ".*" } else { "[]" };
            kind = item;
        }
        if let Kind::Record(inner) = kind {
            rows += &self::rows(inner, &format!("{path}."), marks_required);
        }
    }
    rows
}

fn takes(kind: &Kind) -> String {
    match kind {
        Kind::Any => "anything".into(),
        Kind::Text => "text".into(),
        Kind::Whole => "integer".into(),
        Kind::Number => "number".into(),
        Kind::Flag => "boolean".into(),
        Kind::Secret => "secret".into(),
        Kind::Value => "text or secret".into(),
        Kind::Words { words, .. } => format!("`{}`", words.join("` or `")),
        Kind::List(item) => format!("list of {}", takes(item)),
        Kind::OneOrMany(item) => format!("{}, or a list of that", takes(item)),
        Kind::Map(item) if !matches!(**item, Kind::Any) => format!("map of {}", takes(item)),
        Kind::Map(_) | Kind::Record(_) => "map".into(),
    }
}
