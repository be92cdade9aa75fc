//! Functions with keyword arguments.

use std::collections::BTreeSet;

use super::{
    model::{Field, Kind, Module, Operation, Record},
    text::{Names, comment, quoted, sentence, snake},
};

const KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield";
const TYPES: &str = "bool float int str";
const OPTIONS: &str = "handles notify sudo vars";

const IMPORTS: [(&str, &[&str]); 5] = [
    ("from collections.abc", &["Mapping", "Sequence"]),
    ("from typing", &["Any", "Literal", "NotRequired", "TypedDict", "Unpack"]),
    ("\nfrom garboard.inventory", &["Node"]),
    ("from garboard.operations", &["Call", "CallOptions", "Field", "Result"]),
    ("from garboard.secrets", &["Secret"]),
];

pub fn write(module: &Module) -> String {
    let mut writer = Writer { used: ["Call", "CallOptions", "Node", "Result", "Unpack"].into() };
    let (mut names, mut body, mut all) =
        (Names::besides(format!("{KEYWORDS} {TYPES}")), String::new(), Vec::new());
    for operation in &module.operations {
        let function = names.take(snake(&operation.name));
        for record in operation.arguments.inner_records().chain(operation.result.inner_records()) {
            body += &writer.typed_dict(record);
            all.push(record.name.clone());
        }
        body += &writer.result(&operation.result);
        body += &writer.function(&module.owner, &function, operation);
        all.extend([operation.result.name.clone(), function]);
    }
    let mut file = format!("{}\n# fmt: off\n", docstring("", &module.heading()));
    for (source, offered) in IMPORTS {
        let used: Vec<_> = offered.iter().copied().filter(|name| writer.used.contains(name)).collect();
        if !used.is_empty() {
            file += &format!("{source} import {}\n", used.join(", "));
        }
    }
    all.sort();
    format!("{file}\n__all__ = [\n{}]\n{body}", comment("    ", &(quoted(&all, ", ") + ",")))
}

fn docstring(indent: &str, prose: &str) -> String {
    let lines = comment(indent, &escaped(prose));
    match lines.lines().count() {
        0 => lines,
        1 => format!("{indent}\"\"\"{}\"\"\"\n", lines.trim()),
        _ => format!("{indent}\"\"\"{}\n{indent}\"\"\"\n", lines.trim()),
    }
}

struct Writer {
    /// What the file must import.
    used: BTreeSet<&'static str>,
}

impl Writer {
    fn using(&mut self, name: &'static str) -> &'static str {
        self.used.insert(name);
        name
    }

    fn kind(&mut self, kind: &Kind) -> String {
        match kind {
            Kind::Any => self.using("Any").into(),
            Kind::Text => "str".into(),
            Kind::Whole => "int".into(),
            Kind::Number => "float".into(),
            Kind::Flag => "bool".into(),
            Kind::Secret => self.using("Secret").into(),
            Kind::Value => format!("str | {}", self.using("Secret")),
            Kind::Words { words, .. } => format!("{}[{}]", self.using("Literal"), quoted(words, ", ")),
            Kind::List(item) => format!("{}[{}]", self.using("Sequence"), self.kind(item)),
            Kind::OneOrMany(item) => format!("{1} | {0}[{1}]", self.using("Sequence"), self.kind(item)),
            Kind::Map(item) => format!("{}[str, {}]", self.using("Mapping"), self.kind(item)),
            Kind::Record(record) => record.name.clone(),
        }
    }

    fn or_none(&mut self, field: &Field) -> String {
        self.kind(&field.kind) + if field.is_required { "" } else { " | None" }
    }

    /// In this spelling, a key may be a keyword.
    fn typed_dict(&mut self, Record { name, fields }: &Record) -> String {
        let mut text =
            format!("\n\n{name} = {}(\"{name}\", {{  # noqa: UP013, RUF100\n", self.using("TypedDict"));
        for field in fields {
            let mut kind = self.kind(&field.kind);
            if !field.is_required {
                kind = format!("{}[{kind}]", self.using("NotRequired"));
            }
            text += &format!("{}    \"{}\": {kind},\n", comment("    # - ", &field.about), field.key);
        }
        text + "})\n"
    }

    fn result(&mut self, record: &Record) -> String {
        let (mut names, mut members) = (Names::besides(format!("{KEYWORDS} {TYPES}")), String::new());
        for field in &record.fields {
            let (name, kind) = (names.take(snake(&field.key)), self.or_none(field));
            members += &format!("    {name} = {}[{kind}](\"{}\")\n", self.using("Field"), field.key);
            members += &docstring("    ", &field.about);
        }
        format!(
            "\n\nclass {}(Result):\n{}",
            record.name,
            if members.is_empty() { "    pass\n" } else { &members }
        )
    }

    fn function(&mut self, owner: &str, function: &str, operation: &Operation) -> String {
        let mut names = Names::besides(format!("{KEYWORDS} {OPTIONS}"));
        let (mut parameters, mut about, mut members) = (String::new(), String::new(), String::new());
        for field in &operation.arguments.fields {
            let (name, default) =
                (names.take(snake(&field.key)), if field.is_required { "" } else { " = None" });
            parameters += &format!("    {name}: {}{default},\n", self.or_none(field));
            members += &format!("        \"{}\": {name},\n", field.key);
            if !field.about.is_empty() {
                about += &comment("        ", &escaped(&format!("{name}: {}", field.about)))
                    .replacen("    ", "", 1);
            }
        }
        let place = if operation.needs_node { "Node | Call" } else { "Node | Call | None = None" };
        let star = if parameters.is_empty() { "" } else { "    *,\n" };
        let summary = sentence(&operation.summary);
        let doc = match about.as_str() {
            "" => docstring("    ", &summary),
            _ => format!("    \"\"\"{}\n\n{about}    \"\"\"\n", escaped(&summary)),
        };
        let (result, name) = (&operation.result.name, &operation.name);
        format!(
            "\n\ndef {function}(\n    _on: {place},\n    /,\n{star}{parameters}    **_options: Unpack[CallOptions],\n\
             ) -> {result}:\n{doc}    return {result}(Call(_on, **_options).run(\"{owner}/{name}\", {{\n{members}    }}))\n"
        )
    }
}

fn escaped(prose: &str) -> String {
    prose.replace('\\', r"\\").replace('"', "'")
}
