//! The filters that `rewrite` puts in the place of operators, and the functions that templates have.

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, State, Value, functions};

use super::errors::{Result, mistake};
use super::objects::{Editable, Missing};
use super::{guards, methods, print};

pub const FUNCTIONS: [&str; 3] = ["range", "dict", "namespace"];

/// These would count as true, since they are not empty.
const BOOLEAN_WORDS: [&str; 10] = ["true", "false", "yes", "no", "on", "off", "0", "1", "none", "null"];

type Unary = fn(&State, &Value) -> Result<Value>;

pub fn add_to(environment: &mut Environment<'static>) {
    let unary: [(&str, Unary); 9] = [
        ("_readable", |_, value| guards::readable(value).cloned()),
        ("_readable_throughout", |state, value| guards::readable_throughout(state, value).cloned()),
        ("_data", |state, value| guards::present_throughout(state, value).cloned()),
        ("_iterable", |_, value| guards::iterable(value).cloned()),
        ("_editable", |_, value| Ok(Editable::holding(value.clone()))),
        ("_operands", |_, value| {
            Ok(if value.is_tuple() { value.clone() } else { vec![value.clone()].into() })
        }),
        ("_print", |state, value| {
            Ok(if value.is_none() { "".into() } else { print::text(state, value)?.into() })
        }),
        ("_addend", addend),
        ("_condition", condition),
    ];
    for (name, filter) in unary {
        environment.add_filter(name, move |state: &State, value: &Value| filter(state, value));
    }
    environment.add_filter("_concat", |state: &State, left: Value, right: Value| {
        print::joined(state, &[left, right], &"".into())
    });
    environment.add_filter("_get", |value: &Value, key: &Value, path: &str| get(value, key, path));
    environment.add_filter("_call", |state: &mut State, arguments: Rest<ValueOrKwargs>| {
        match &arguments.into_values()[..] {
            [receiver, name, arguments @ ..] => {
                methods::call(state, receiver, guards::text(name)?, arguments)
            }
            _ => Err(mistake("a method needs a name")),
        }
    });
    let all = [
        Value::from_function(functions::range),
        Value::from_function(dict),
        Value::from_function(functions::namespace),
    ];
    for (name, function) in FUNCTIONS.into_iter().zip(all) {
        environment.add_function(name, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            let arguments = arguments.into_values();
            arguments.iter().try_for_each(|argument| guards::readable(argument).map(drop))?;
            function.call(state, &arguments)
        });
    }
}

/// `value.key` and `value[key]`. `path` is how the template spells the value.
pub fn get(value: &Value, key: &Value, path: &str) -> Result<Value> {
    let found = match guards::readable(key)?.as_str() {
        _ if guards::is_missing(guards::valid(value)?) => return Ok(value.clone()),
        Some(name) => value.get_attr(name)?,
        None if value.kind() == ValueKind::String => guards::readable(value)?.get_item(key)?,
        None => value.get_item(key)?,
    };
    Ok(match key.as_str() {
        _ if !found.is_undefined() => guards::valid(&found)?.clone(),
        Some(name) => Missing::within(value, name, &format!("{path}.{name}")),
        None => Missing::because(format!("`{path}[{key}]` is not defined")),
    })
}

/// From maps, lists of pairs and named arguments.
fn dict(state: &State, arguments: Rest<ValueOrKwargs>) -> Result<Value> {
    let mut pairs = Vec::new();
    for argument in arguments.into_values() {
        if !guards::is_list(&argument) {
            pairs.extend(guards::pairs(&argument)?);
            continue;
        }
        for pair in guards::items(&argument)? {
            let [key, value] = &guards::items(&pair)?[..] else { return Err(mistake("`dict` needs pairs")) };
            pairs.push((guards::readable_throughout(state, key)?.clone(), value.clone()));
        }
    }
    Ok(Editable::holding(Value::from_pairs(pairs)))
}

/// A sum refers to its lists, and must not change when one of them does.
fn addend(_: &State, value: &Value) -> Result<Value> {
    Ok(guards::present(value)?
        .downcast_object_ref::<Editable>()
        .map_or_else(|| value.clone(), Editable::content))
}

fn condition(_: &State, value: &Value) -> Result<Value> {
    match guards::readable(value)?.as_str().map(str::trim) {
        Some(text) if BOOLEAN_WORDS.contains(&text.to_lowercase().as_str()) => Err(mistake(format!(
            "it gives the text `{text}`, and not a boolean; add `| bool`, or compare it with something"
        ))),
        Some(text) if text.contains("{{") => {
            Err(mistake("it gives a text with `{{` in it; a var is a template only as `{ render: TEXT }`"))
        }
        _ => Ok(value.is_true().into()),
    }
}
