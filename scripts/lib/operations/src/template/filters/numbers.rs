//! Filters that make numbers. As in Jinja, and unlike in minijinja, what is no number gives 0.

use minijinja::{State, Value};

use super::table::{Entry, Needs, bind, count_or};
use crate::template::errors::{Result, mistake};

pub const FILTERS: &[Entry] = &[("int", Needs::Content, int), ("float", Needs::Content, float)];

fn as_float(value: &Value) -> Option<f64> {
    match value.to_string().trim() {
        "True" | "False" if value.as_str().is_none() => Some(f64::from(value.is_true())),
        text => text.parse().ok(),
    }
}

fn or_default(number: Option<Value>, default: Value, zero: Value) -> Value {
    number.unwrap_or(if default.is_undefined() { zero } else { default })
}

fn int(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let [value, default, base] = bind(arguments, ["value", "default?", "base?"])?;
    let (base, prefix) = match count_or(&base, 10)? {
        _ if value.as_str().is_none() => (10, ""),
        2 => (2, "0b"),
        8 => (8, "0o"),
        16 => (16, "0x"),
        base @ 3..=36 => (base as u32, ""),
        _ => return Err(mistake("`int` takes a base from 2 to 36")),
    };
    let text = value.to_string().trim().to_lowercase();
    let whole = i128::from_str_radix(text.strip_prefix(prefix).unwrap_or(&text), base).ok();
    let cut = || as_float(&value).filter(|number| number.is_finite()).map(|number| number as i128);
    Ok(or_default(whole.or_else(cut).map(Value::from), default, 0.into()))
}

fn float(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let [value, default] = bind(arguments, ["value", "default?"])?;
    Ok(or_default(as_float(&value).map(Value::from), default, 0.0.into()))
}
