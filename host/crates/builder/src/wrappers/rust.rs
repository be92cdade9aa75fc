//! Builders: a function takes the required arguments, and a method each of the others.

use super::{
    model::{Field, Kind, Module, Record},
    text::{Names, comment, pascal, sentence, snake},
};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct \
    super trait true try type typeof unsafe unsized use virtual where while yield";

const ALLOWED: &str =
    "#![allow(clippy::should_implement_trait, clippy::too_many_arguments, clippy::wrong_self_convention)]
#![allow(dead_code, rustdoc::all)]
#![cfg_attr(rustfmt, rustfmt::skip)]";

pub fn write(module: &Module) -> String {
    let sdk = if module.is_bundled() { "crate" } else { "garboard_sdk" };
    let mut file = format!("{}\n{ALLOWED}\n\nuse {sdk} as sdk;\n", comment("//! ", &module.heading()));
    let mut names = Names::besides(KEYWORDS);
    for operation in &module.operations {
        let (arguments, result) = (&operation.arguments, &operation.result.name);
        let function = names.take(snake(&operation.name));
        for inner in arguments.inner() {
            match inner {
                Kind::Words { name, words } => file += &choice(name, words),
                Kind::Record(record) => {
                    let about = format!("A part of the arguments of `{function}`.");
                    file += &builder(record, &names.take(snake(&record.name)), &about, "");
                }
                _ => {}
            }
        }
        let run = format!(
            "\n    /// Runs the operation.\n    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<{result}> {{\n        \
             call.run(\"{}/{}\", self).map({result})\n    }}\n",
            module.owner, operation.name
        );
        file += &builder(arguments, &function, &sentence(&operation.summary), &run);
        file += &reader(&operation.result, &function);
    }
    file
}

/// Markdown is left only its spans of code.
fn doc(indent: &str, prose: &str, otherwise: &str) -> String {
    let prose = if prose.is_empty() { otherwise } else { prose };
    let is_marked = !prose.starts_with(|first: char| first.is_alphabetic() || first == '`');
    comment(&format!("{indent}/// "), &format!("{}{prose}", if is_marked { "… " } else { "" }))
}

fn about(field: &Field) -> String {
    doc("    ", &field.about, &format!("`{}`.", field.key))
}

fn choice(name: &str, words: &[String]) -> String {
    let mut names = Names::besides("Self");
    let variant = |word: &String| {
        format!("    /// `{word}`.\n    #[serde(rename = \"{word}\")]\n    {},\n", names.take(pascal(word)))
    };
    format!(
        "\n/// The words that an argument takes.\n#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]\n\
         #[non_exhaustive]\npub enum {name} {{\n{}}}\n",
        words.iter().map(variant).collect::<String>()
    )
}

fn builder(Record { name, fields }: &Record, function: &str, summary: &str, run: &str) -> String {
    let mut names = Names::besides(format!("{KEYWORDS} clone run"));
    let (mut parameters, mut listed, mut set, mut methods) =
        (Vec::new(), String::new(), String::new(), String::new());
    for field in fields {
        let (variable, key) = (names.take(snake(&field.key)), &field.key);
        if field.is_required {
            let (kind, value) = parameter(&field.kind, &variable);
            parameters.push(format!("{variable}: {kind}"));
            if !field.about.is_empty() {
                listed += &format!("///\n{}", doc("", &format!("`{variable}`: {}", field.about), ""));
            }
            set += &format!("\n        .with(\"{key}\", {value})");
        } else {
            let (kind, value) = parameter(&field.kind, "value");
            methods += &format!(
                "\n{}    pub fn {variable}(self, value: {kind}) -> Self {{\n        Self(self.0.with(\"{key}\", {value}))\n    }}\n",
                about(field)
            );
        }
    }
    format!(
        "\n{}{listed}pub fn {function}({}) -> {name} {{\n    {name}(sdk::wrappers::Arguments::default(){set})\n}}\n\n\
         /// What [`{function}()`] makes.\n#[derive(Debug, Clone, serde::Serialize)]\n#[must_use]\n\
         pub struct {name}(sdk::wrappers::Arguments);\n\nimpl {name} {{{methods}{run}}}\n",
        doc("", summary, "An operation."),
        parameters.join(", "),
    )
}

/// The type of a parameter of this name, and the expression that makes it something to serialise.
fn parameter(kind: &Kind, name: &str) -> (String, String) {
    match kind {
        Kind::Text | Kind::Secret | Kind::Value => {
            (format!("impl Into<{}>", owned(kind)), format!("{name}.into()"))
        }
        Kind::Words { name: kind, .. } | Kind::Record(Record { name: kind, .. }) => {
            (kind.clone(), name.into())
        }
        Kind::List(item) | Kind::OneOrMany(item) => {
            let (kind, value) = parameter(item, "it");
            let map = if value == "it" { String::new() } else { format!(".map(|it| {value})") };
            (
                format!("impl IntoIterator<Item = {kind}>"),
                format!("{name}.into_iter(){map}.collect::<Vec<_>>()"),
            )
        }
        Kind::Map(item) if !matches!(**item, Kind::Any) => {
            let (kind, value) = parameter(item, "it");
            (
                format!("impl IntoIterator<Item = (impl Into<String>, {kind})>"),
                format!(
                    "{name}.into_iter().map(|(key, it)| (key.into(), {value})).collect::<{MAP}<String, _>>()"
                ),
            )
        }
        _ => (owned(kind), name.into()),
    }
}

const MAP: &str = "std::collections::BTreeMap";

fn owned(kind: &Kind) -> String {
    match kind {
        Kind::Text | Kind::Words { .. } => "String".into(),
        Kind::Whole => "i64".into(),
        Kind::Number => "f64".into(),
        Kind::Flag => "bool".into(),
        Kind::Secret => "sdk::Secret".into(),
        Kind::Value => "sdk::Value".into(),
        Kind::List(item) => format!("Vec<{}>", owned(item)),
        Kind::OneOrMany(item) => format!("sdk::OneOrMany<{}>", owned(item)),
        Kind::Map(item) if !matches!(**item, Kind::Any) => format!("{MAP}<String, {}>", owned(item)),
        Kind::Any | Kind::Map(_) | Kind::Record(_) => "sdk::Json".into(),
    }
}

fn reader(Record { name, fields }: &Record, function: &str) -> String {
    let (mut names, mut methods) = (Names::besides(format!("{KEYWORDS} clone")), String::new());
    for field in fields {
        let (kind, key) = (owned(&field.kind), &field.key);
        let read = format!("sdk::wrappers::field(&self.0, \"{key}\")");
        let (kind, body) = match () {
            () if field.is_changed() => (kind, "self.0[\"changed\"] == true".into()),
            () if field.is_required => (format!("sdk::Result<{kind}>"), read),
            () => (format!("sdk::Result<Option<{kind}>>"), read),
        };
        let method = names.take(snake(key));
        methods +=
            &format!("\n{}    pub fn {method}(&self) -> {kind} {{\n        {body}\n    }}\n", about(field));
    }
    format!(
        "\n/// What [`{function}()`] gives.\n#[derive(Debug, Clone)]\npub struct {name}(pub sdk::Json);\n\nimpl {name} {{{methods}}}\n"
    )
}
