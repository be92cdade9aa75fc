//! A value as text, in Python's spelling.

use minijinja::value::ValueKind;
use minijinja::{State, Value};

use super::errors::Result;
use super::objects::Unknown;
use super::{guards, sealed};

/// What can't be read stays sealed, but only outside lists and maps, whose quotes depend on the content.
pub fn text(state: &State, value: &Value) -> Result<String> {
    if let Some(Unknown(name)) = value.downcast_object_ref() {
        return Ok(sealed::seal(sealed::UNKNOWN, name));
    }
    match guards::defined(value)?.as_str() {
        Some(text) => Ok(text.into()),
        None => literal(guards::readable_throughout(state, value)?),
    }
}

fn literal(value: &Value) -> Result<String> {
    Ok(match value.kind() {
        ValueKind::String => format!("{value:?}"),
        ValueKind::Number => number(value),
        ValueKind::Seq | ValueKind::Iterable => {
            format!("[{}]", guards::items(value)?.iter().map(literal).collect::<Result<Vec<_>>>()?.join(", "))
        }
        ValueKind::Map => {
            let entry = |(key, value): &(Value, Value)| Ok(format!("{}: {}", literal(key)?, literal(value)?));
            format!("{{{}}}", guards::pairs(value)?.iter().map(entry).collect::<Result<Vec<_>>>()?.join(", "))
        }
        _ => value.to_string(),
    })
}

/// Rust and Python switch to an exponent at the same sizes, but Python gives it a sign and two digits.
pub fn number(value: &Value) -> String {
    let written = format!("{value:?}");
    match written.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => written,
    }
}

/// The items end to end.
pub fn joined(state: &State, items: &[Value], separator: &Value) -> Result<Value> {
    let (separator, mut all) = (text(state, separator)?, String::new());
    for (place, item) in items.iter().enumerate() {
        all += if place == 0 { "" } else { &separator };
        all += &text(state, item)?;
        guards::fits(all.len())?;
    }
    Ok(all.into())
}
