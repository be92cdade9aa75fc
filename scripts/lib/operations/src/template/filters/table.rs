//! How filters and tests are declared, and how they get their arguments.

use minijinja::{State, Value};

use crate::template::errors::{Result, mistake};
use crate::template::guards::{self, Pairs};

/// What must be readable in the arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// It checks them itself, and may pass on what is secret, undefined or unknown.
    Nothing,
    /// Each argument, but not its items, which are only moved about.
    Shape,
    /// Also the items, or the attribute of theirs by which they are compared.
    Keys,
    /// Everything.
    Content,
}

/// Its names with spaces between them, its guard, and its code. The first argument is what it is applied to.
pub type Entry = (&'static str, Needs, fn(&mut State, &[Value]) -> Result<Value>);

/// The arguments that are given by position, and those that are given by name.
pub fn split(arguments: &[Value]) -> Result<(&[Value], Pairs)> {
    match arguments.split_last().filter(|(last, _)| last.is_kwargs()) {
        Some((named, positional)) => Ok((positional, guards::pairs(named)?)),
        None => Ok((arguments, Vec::new())),
    }
}

/// Matches arguments to parameters, as Python does. A name that ends in `?` may be left out, and is then undefined.
pub fn bind<const N: usize>(arguments: &[Value], parameters: [&str; N]) -> Result<[Value; N]> {
    let mut values = [const { Value::UNDEFINED }; N];
    fill(arguments, &parameters, &mut values)?;
    Ok(values)
}

fn fill(arguments: &[Value], parameters: &[&str], values: &mut [Value]) -> Result<()> {
    let (positional, mut named) = split(arguments)?;
    let refusal = |fault: String| {
        let names = Vec::from_iter(parameters.iter().skip(1).map(|name| name.trim_end_matches('?')));
        let takes = if names.is_empty() { "none".into() } else { names.join(", ") };
        mistake(format!("{fault}; the filter or test takes {takes}"))
    };
    for (place, (parameter, value)) in parameters.iter().zip(values).enumerate() {
        let name = parameter.trim_end_matches('?');
        match (positional.get(place), named.iter().position(|(key, _)| key.as_str() == Some(name))) {
            (Some(given), _) => *value = given.clone(),
            (None, Some(at)) => *value = named.swap_remove(at).1,
            (None, None) if name == *parameter => {
                return Err(refusal(format!("the argument `{name}` is missing")));
            }
            (None, None) => {}
        }
    }
    match named.first() {
        Some((name, _)) => Err(refusal(format!("the argument `{name}` is unknown, or given twice"))),
        None if positional.len() > parameters.len() => Err(refusal("there are too many arguments".into())),
        None => Ok(()),
    }
}

/// For a filter that takes no arguments.
pub fn subject(arguments: &[Value]) -> Result<Value> {
    bind(arguments, ["value"]).map(|[value]| value)
}

/// An argument, unless it is left out or none.
pub fn given(value: &Value) -> Option<&Value> {
    Some(value).filter(|value| !value.is_undefined() && !value.is_none())
}

pub fn text_or<'a>(value: &'a Value, default: &'a str) -> Result<&'a str> {
    given(value).map_or(Ok(default), guards::text)
}

pub fn count_or(value: &Value, default: usize) -> Result<usize> {
    given(value).map_or(Ok(default), guards::count)
}

pub fn flag_or(value: &Value, default: bool) -> Result<bool> {
    given(value).map_or(Ok(default), |flag| Ok(guards::readable(flag)?.is_true()))
}
