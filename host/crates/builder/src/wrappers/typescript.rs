//! Functions that take one object, in which the call's options stand among the arguments.

use super::{
    model::{Kind, Module, Record},
    text::{Names, comment, quoted, sentence},
};

const RESERVED: &str = "arguments await break case catch class const continue debugger default delete do else enum \
    eval export extends false finally for function if implements import in instanceof interface let new null \
    operations package private protected public return static super switch this throw true try typeof undefined var \
    void while with yield";
const OPTIONS: [&str; 4] = ["sudo", "notify", "handles", "vars"];

pub fn write(module: &Module) -> String {
    let (mut writer, mut names, mut body) = (Writer::default(), Names::besides(RESERVED), String::new());
    for operation in &module.operations {
        let (arguments, result) = (&operation.arguments, &operation.result);
        for record in arguments.inner_records().chain(result.inner_records()) {
            body += &writer.record(record, &[]);
        }
        body += &writer.record(arguments, &OPTIONS);
        body += &writer.record(result, &[]);

        let (first, rest) = operation.title.split_at(1);
        let function = names.take(first.to_ascii_lowercase() + rest);
        let default = if arguments.fields.iter().any(|field| field.is_required) { "" } else { " = {}" };
        let given = format!("given: {} & CallOptions{default}", arguments.name);
        let parameters = match operation.needs_node {
            true => format!("on: Node | Call, {given}"),
            false => format!("{given}, on?: Node | Call"),
        };
        body += &format!(
            "\n{}export function {function}({parameters}): {} {{\n  return operations.run(\"{}/{}\", on, given);\n}}\n",
            doc("", &sentence(&operation.summary)),
            result.name,
            module.owner,
            operation.name,
        );
    }
    format!(
        "// biome-ignore-all format: it is generated\n{}\n\
         import {{ type Call, type CallOptions, type Node, operations{} }} from \"garboard\";\n{body}",
        comment("// ", &module.heading()),
        if writer.has_secrets { ", type Secret" } else { "" },
    )
}

fn doc(indent: &str, prose: &str) -> String {
    let lines = comment(&format!("{indent} * "), prose);
    match lines.lines().count() {
        0 => lines,
        1 => format!("{indent}/** {prose} */\n"),
        _ => format!("{indent}/**\n{lines}{indent} */\n"),
    }
}

#[derive(Default)]
struct Writer {
    has_secrets: bool,
}

impl Writer {
    fn kind(&mut self, kind: &Kind) -> String {
        self.has_secrets |= matches!(kind, Kind::Secret | Kind::Value);
        match kind {
            Kind::Any => "unknown".into(),
            Kind::Text => "string".into(),
            Kind::Whole | Kind::Number => "number".into(),
            Kind::Flag => "boolean".into(),
            Kind::Secret => "Secret".into(),
            Kind::Value => "string | Secret".into(),
            Kind::Words { words, .. } => quoted(words, " | "),
            Kind::List(item) => self.list(item),
            Kind::OneOrMany(item) => format!("{} | {}", self.kind(item), self.list(item)),
            Kind::Map(item) => format!("Readonly<Record<string, {}>>", self.kind(item)),
            Kind::Record(record) => record.name.clone(),
        }
    }

    fn list(&mut self, item: &Kind) -> String {
        match self.kind(item) {
            item if item.contains(' ') && !item.starts_with("Readonly<") || item.contains('|') => {
                format!("readonly ({item})[]")
            }
            item => format!("readonly {item}[]"),
        }
    }

    /// A key that is one of `options`, with or without `_`s, gets one more, which the SDK takes off.
    fn record(&mut self, Record { name, fields }: &Record, options: &[&str]) -> String {
        if fields.is_empty() {
            return format!("\nexport type {name} = object;\n");
        }
        let mut text = format!("\nexport interface {name} {{\n");
        for field in fields {
            let key = &field.key;
            let key = match () {
                () if options.contains(&key.trim_end_matches('_')) => format!("{key}_"),
                () if key.contains(['-', '.']) || key.starts_with(char::is_numeric) => format!("\"{key}\""),
                () => key.clone(),
            };
            let mark = if field.is_required { "" } else { "?" };
            text += &format!("{}  {key}{mark}: {};\n", doc("  ", &field.about), self.kind(&field.kind));
        }
        text + "}\n"
    }
}
