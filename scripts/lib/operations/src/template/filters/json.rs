//! JSON, laid out as Python does it.

use std::fmt::Write;

use garboard_sdk::Json;
use minijinja::value::ValueKind;
use minijinja::{State, Value};

use super::table::{Entry, Needs, bind, flag_or, given, subject};
use crate::template::errors::{Result, mistake};
use crate::template::{data, guards, print, sealed};

pub const FILTERS: &[Entry] = &[
    ("to_json", Needs::Nothing, |state, arguments| to_json(state, arguments, None, false).map(Value::from)),
    ("to_nice_json", Needs::Nothing, |state, arguments| {
        to_json(state, arguments, Some(4), true).map(Value::from)
    }),
    ("tojson", Needs::Content, for_html),
    ("from_json", Needs::Content, |_, arguments| {
        let parsed = serde_json::from_str(guards::text(&subject(arguments)?)?);
        data::from_json(&parsed.map_err(|cause| mistake(format!("`from_json` needs JSON: {cause}")))?, None)
    }),
];

struct Writer {
    indent: Option<usize>,
    sorts_keys: bool,
    is_ascii: bool,
    /// Between items, and after a key.
    separators: [String; 2],
    out: String,
}

fn to_json(
    state: &State,
    arguments: &[Value],
    usual_indent: Option<usize>,
    sorts_keys: bool,
) -> Result<String> {
    let [value, indent, sort_keys, ensure_ascii, separators] =
        bind(arguments, ["value", "indent?", "sort_keys?", "ensure_ascii?", "separators?"])?;
    let indent = given(&indent).map(guards::count).transpose()?.or(usual_indent);
    let separators = match given(&separators).map(guards::items).transpose()?.as_deref() {
        Some([item, key]) => [guards::text(item)?.into(), guards::text(key)?.into()],
        Some(_) => return Err(mistake("`separators` takes two texts")),
        None => [if indent.is_some() { "," } else { ", " }.into(), ": ".into()],
    };
    let (sorts_keys, is_ascii) = (flag_or(&sort_keys, sorts_keys)?, flag_or(&ensure_ascii, true)?);
    let mut writer = Writer { indent, sorts_keys, is_ascii, separators, out: String::new() };
    writer.value(guards::present_throughout(state, &value)?, 0)?;
    Ok(writer.out)
}

/// Jinja's own filter, whose result is safe inside HTML.
fn for_html(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let escape = |text: String, letter: char| text.replace(letter, &format!("\\u{:04x}", u32::from(letter)));
    Ok("<>&'".chars().fold(to_json(state, arguments, None, true)?, escape).into())
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        let (members, [open, close]): (Vec<_>, _) = match value.kind() {
            ValueKind::Map => {
                let mut pairs = guards::pairs(value)?;
                if self.sorts_keys {
                    pairs.sort_by(|a, b| a.0.cmp(&b.0));
                }
                (pairs.into_iter().map(|(key, value)| (Some(key), value)).collect(), ['{', '}'])
            }
            _ if guards::is_list(value) => {
                (guards::items(value)?.into_iter().map(|it| (None, it)).collect(), ['[', ']'])
            }
            _ => {
                match value.as_str() {
                    Some(text) => self.string(text),
                    None => self.out += &scalar(value)?,
                }
                return Ok(());
            }
        };
        self.out.push(open);
        for (place, (key, member)) in members.iter().enumerate() {
            self.out += if place == 0 { "" } else { &self.separators[0] };
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.string(&key.as_str().map_or_else(|| scalar(key), |key| Ok(key.into()))?);
                self.out += &self.separators[1];
            }
            self.value(member, depth + 1)?;
        }
        if !members.is_empty() {
            self.new_line(depth)?;
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        guards::fits(self.out.len() + self.indent.unwrap_or_default() * depth)?;
        self.out.extend(self.indent.map(|indent| format!("\n{}", " ".repeat(indent * depth))));
        Ok(())
    }

    fn string(&mut self, text: &str) {
        if sealed::is_sealed(text) {
            return self.out.push_str(&sealed::seal("json", text));
        }
        for letter in Json::from(text).to_string().chars() {
            if letter <= '~' || !self.is_ascii {
                self.out.push(letter);
            } else {
                letter
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .for_each(|unit| _ = write!(self.out, "\\u{unit:04x}"));
            }
        }
    }
}

/// A number, a boolean or null, which YAML spells alike.
pub fn scalar(value: &Value) -> Result<String> {
    match value.kind() {
        ValueKind::None => Ok("null".into()),
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::Number => Ok(print::number(value)),
        _ => Err(guards::wrong_kind("text, a number or a boolean", value)),
    }
}
