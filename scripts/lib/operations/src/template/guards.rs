//! Checks of a value before its use, from the weakest to the strongest.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, State, Value};

use super::errors::{Result, carried, mistake};
use super::objects::{Lazy, Missing, Unknown};
use super::{limits, sealed};

/// It is no error that a lazy lookup gave in a value's place.
pub fn valid(value: &Value) -> Result<&Value> {
    if value.kind() == ValueKind::Invalid {
        // Only an iterator hands out the error.
        Value::from(vec![value.clone()]).try_iter()?.checked().try_for_each(|item| item.map(drop))?;
    }
    Ok(value)
}

pub fn is_missing(value: &Value) -> bool {
    value.is_undefined() || value.downcast_object_ref::<Missing>().is_some()
}

pub fn defined(value: &Value) -> Result<&Value> {
    match valid(value)?.downcast_object_ref::<Missing>() {
        Some(missing) => Err(missing.error()),
        None if value.is_undefined() => Err(Error::new(ErrorKind::UndefinedError, "a value is not defined")),
        None => Ok(value),
    }
}

/// Its type is known, or else that it is undefined.
pub fn typed(value: &Value) -> Result<&Value> {
    valid(value)?.downcast_object_ref::<Unknown>().map_or(Ok(value), |unknown| Err(unknown.error()))
}

/// It is defined, and its type is known. It may be text with a secret.
pub fn present(value: &Value) -> Result<&Value> {
    defined(typed(value)?)
}

/// It can be read, though the items of a list or map may not be.
pub fn readable(value: &Value) -> Result<&Value> {
    if let Some(text) = present(value)?.as_str().filter(|text| sealed::is_sealed(text)) {
        sealed::check_known(text).map_err(carried)?;
        return Err(mistake(
            "a template can't read a secret, or text that holds one. It can print it, join it to other text, \
             test it by `is defined`, and pass it through b64encode, b64decode, quote, to_json, to_yaml, trim \
             and urlencode",
        ));
    }
    if let Some(lazy) = value.downcast_object_ref::<Lazy>() {
        (lazy.keys)()?;
    }
    Ok(value)
}

/// All of it can be read.
pub fn readable_throughout<'a>(state: &State, value: &'a Value) -> Result<&'a Value> {
    walk(state, value, readable, 0).map(|()| value)
}

/// All of it is present. After this, recursion through it is bounded.
pub fn present_throughout<'a>(state: &State, value: &'a Value) -> Result<&'a Value> {
    walk(state, value, present, 0).map(|()| value)
}

fn walk(state: &State, value: &Value, check: fn(&Value) -> Result<&Value>, depth: usize) -> Result<()> {
    let inner = match check(value)?.kind() {
        ValueKind::Map => pairs(value)?.into_iter().map(|(_, inner)| inner).collect(),
        ValueKind::Seq | ValueKind::Iterable => items(value)?,
        _ => return state.consume_fuel(value.as_str().map_or(0, str::len) as u64 / 64),
    };
    if depth == limits::DATA_DEPTH {
        return Err(mistake(format!("lists and maps nest more than {depth} deep")));
    }
    state.consume_fuel(1 + inner.len() as u64 / 4)?;
    inner.iter().try_for_each(|inner| walk(state, inner, check, depth + 1))
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

/// What a loop can go through: a list, a map or a text.
pub fn iterable(value: &Value) -> Result<&Value> {
    match readable(value)?.kind() {
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map | ValueKind::String => Ok(value),
        _ => Err(wrong_kind("a list", value)),
    }
}

/// A list's items, a map's keys or a text's characters.
pub fn items(value: &Value) -> Result<Vec<Value>> {
    if iterable(value)?.len() > Some(limits::LIST_ITEMS) {
        return Err(mistake(format!("a list may have {} items", limits::LIST_ITEMS)));
    }
    value.try_iter()?.checked().collect()
}

pub type Pairs = Vec<(Value, Value)>;

pub fn pairs(value: &Value) -> Result<Pairs> {
    let map = readable(value)?.as_object().filter(|_| value.kind() == ValueKind::Map);
    Ok(map.and_then(|map| map.try_iter_pairs()).ok_or_else(|| wrong_kind("a map", value))?.collect())
}

pub fn text(value: &Value) -> Result<&str> {
    readable(value)?.as_str().ok_or_else(|| wrong_kind("text", value))
}

pub fn count(value: &Value) -> Result<usize> {
    let count = readable(value)?.as_usize().filter(|count| *count <= limits::OUTPUT_BYTES);
    count.ok_or_else(|| mistake(format!("a number from 0 to {} is needed", limits::OUTPUT_BYTES)))
}

/// A text of this length may be made.
pub fn fits(bytes: usize) -> Result<()> {
    if bytes > limits::OUTPUT_BYTES {
        return Err(mistake(format!(
            "it makes more than the {} MiB that a template may",
            limits::OUTPUT_BYTES >> 20
        )));
    }
    Ok(())
}

pub fn kind_of(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::String => "text",
        ValueKind::Number => "a number",
        ValueKind::Bool => "a boolean",
        ValueKind::None => "none",
        ValueKind::Seq | ValueKind::Iterable => "a list",
        ValueKind::Map => "a map",
        _ => "something else",
    }
}

pub fn wrong_kind(needed: &str, value: &Value) -> Error {
    mistake(format!("{needed} is needed, but this is {}", kind_of(value)))
}
