//! Tests, and the filters that choose between values.

use std::cmp::Ordering;

use minijinja::value::ValueKind;
use minijinja::{State, Value, tests as jinja};

use super::table::{Entry, Needs, bind, flag_or, given, subject, text_or};
use crate::template::errors::{Result, mistake};
use crate::template::{guards, print};

pub const FILTERS: &[Entry] = &[
    ("default d", Needs::Nothing, default),
    ("mandatory", Needs::Nothing, mandatory),
    ("ternary", Needs::Nothing, ternary),
    ("bool", Needs::Shape, |_, arguments| Ok(as_boolean(&subject(arguments)?).unwrap_or(false).into())),
];

pub const TESTS: &[Entry] = &[
    ("defined", Needs::Nothing, |_, it| Ok((!guards::is_missing(guards::typed(&subject(it)?)?)).into())),
    ("undefined", Needs::Nothing, |_, it| Ok(guards::is_missing(guards::typed(&subject(it)?)?).into())),
    ("none", Needs::Nothing, |_, it| of_type(it, Value::is_none)),
    ("boolean", Needs::Nothing, |_, it| of_type(it, jinja::is_boolean)),
    ("true", Needs::Nothing, |_, it| of_type(it, jinja::is_true)),
    ("false", Needs::Nothing, |_, it| of_type(it, jinja::is_false)),
    ("number", Needs::Nothing, |_, it| of_type(it, is_numeric)),
    ("integer", Needs::Nothing, |_, it| of_type(it, Value::is_integer)),
    ("float", Needs::Nothing, |_, it| of_type(it, jinja::is_float)),
    ("string", Needs::Nothing, |_, it| of_type(it, jinja::is_string)),
    ("mapping", Needs::Nothing, |_, it| of_type(it, jinja::is_mapping)),
    ("iterable sequence", Needs::Nothing, |_, it| {
        of_type(it, |it| it.as_str().is_some() || it.as_object().is_some())
    }),
    ("odd", Needs::Content, |_, it| Ok(jinja::is_odd(subject(it)?).into())),
    ("even", Needs::Content, |_, it| Ok(jinja::is_even(subject(it)?).into())),
    ("lower", Needs::Content, |_, it| of_type(it, jinja::is_lower)),
    ("upper", Needs::Content, |_, it| of_type(it, jinja::is_upper)),
    ("divisibleby", Needs::Content, |_, it| of_two(it, |a, b| b.is_true() && jinja::is_divisibleby(a, b))),
    ("sameas", Needs::Content, |_, it| of_two(it, jinja::is_sameas)),
    ("eq equalto ==", Needs::Nothing, |state, it| Ok(are_equal(state, it)?.into())),
    ("ne !=", Needs::Nothing, |state, it| Ok((!are_equal(state, it)?).into())),
    ("lt lessthan <", Needs::Content, |_, it| ordered(it, Ordering::is_lt)),
    ("le <=", Needs::Content, |_, it| ordered(it, Ordering::is_le)),
    ("gt greaterthan >", Needs::Content, |_, it| ordered(it, Ordering::is_gt)),
    ("ge >=", Needs::Content, |_, it| ordered(it, Ordering::is_ge)),
    ("in", Needs::Nothing, |state, it| {
        bind(it, ["value", "seq"]).and_then(|[item, all]| holds(state, &all, &item))
    }),
    ("contains", Needs::Nothing, |state, it| {
        bind(it, ["seq", "value"]).and_then(|[all, item]| holds(state, &all, &item))
    }),
    ("subset", Needs::Content, |_, it| bind(it, ["value", "other"]).and_then(|[a, b]| is_subset(&a, &b))),
    ("superset", Needs::Content, |_, it| bind(it, ["value", "other"]).and_then(|[a, b]| is_subset(&b, &a))),
    ("any", Needs::Keys, |_, it| Ok(guards::items(&subject(it)?)?.iter().any(Value::is_true).into())),
    ("all", Needs::Keys, |_, it| Ok(guards::items(&subject(it)?)?.iter().all(Value::is_true).into())),
    ("truthy", Needs::Shape, |_, it| Ok(is_truthy(it)?.into())),
    ("falsy", Needs::Shape, |_, it| Ok((!is_truthy(it)?).into())),
    ("version version_compare", Needs::Content, version),
    ("changed change", Needs::Shape, |_, it| Ok(result_is(it, "changed")?.into())),
    ("skipped skip", Needs::Shape, |_, it| Ok(result_is(it, "skipped")?.into())),
    ("failed failure", Needs::Shape, |_, it| Ok(result_is(it, "failed")?.into())),
    ("succeeded success successful", Needs::Shape, |_, it| Ok((!result_is(it, "failed")?).into())),
];

fn default(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let [value, default, boolean] = bind(arguments, ["value", "default_value?", "boolean?"])?;
    let gives_way =
        guards::is_missing(&value) || flag_or(&boolean, false)? && !guards::readable(&value)?.is_true();
    Ok(match gives_way {
        true if default.is_undefined() => "".into(),
        true => default,
        false => value,
    })
}

fn mandatory(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let [value, message] = bind(arguments, ["value", "msg?"])?;
    match guards::defined(&value) {
        Ok(_) => Ok(value),
        // Not an undefined value any more, so that no `default` further out hides it.
        Err(error) => Err(mistake(text_or(&message, error.detail().unwrap_or_default())?)),
    }
}

fn ternary(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let [value, yes, no, none] = bind(arguments, ["value", "true_val", "false_val", "none_val?"])?;
    Ok(match guards::readable(&value)?.is_true() {
        true => yes,
        false if value.is_none() && given(&none).is_some() => none,
        false => no,
    })
}

fn as_boolean(value: &Value) -> Option<bool> {
    match value.as_str().map(str::to_lowercase).as_deref() {
        Some("yes" | "on" | "true" | "1") => Some(true),
        Some("no" | "off" | "false" | "0") => Some(false),
        None if is_numeric(value) => Some(*value == Value::from(1)),
        _ => None,
    }
}

fn is_truthy(arguments: &[Value]) -> Result<bool> {
    let [value, convert] = bind(arguments, ["value", "convert_bool?"])?;
    let word = as_boolean(&value).filter(|_| convert.is_true() && value.as_str().is_some());
    Ok(word.unwrap_or_else(|| value.is_true()))
}

/// In Python, a boolean is a number.
fn is_numeric(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Number | ValueKind::Bool)
}

fn of_type(arguments: &[Value], test: fn(&Value) -> bool) -> Result<Value> {
    Ok(test(guards::present(&subject(arguments)?)?).into())
}

fn of_two(arguments: &[Value], test: fn(&Value, &Value) -> bool) -> Result<Value> {
    bind(arguments, ["value", "other"]).map(|[a, b]| test(&a, &b).into())
}

/// What differs in type differs whatever it holds, so that `users != []` may be asked of a list with secrets.
fn are_equal(state: &State, arguments: &[Value]) -> Result<bool> {
    let [a, b] = bind(arguments, ["value", "other"])?;
    let is_container = |value: &Value| guards::readable(value).map(|value| value.as_object().is_some());
    if is_container(&a)? != is_container(&b)? || a.as_object().is_some() && a.is_true() != b.is_true() {
        return Ok(false);
    }
    Ok(guards::readable_throughout(state, &a)? == guards::readable_throughout(state, &b)?)
}

fn ordered(arguments: &[Value], test: fn(Ordering) -> bool) -> Result<Value> {
    let [a, b] = bind(arguments, ["value", "other"])?;
    if guards::is_list(&a) && guards::is_list(&b) {
        return Ok(test(guards::items(&a)?.cmp(&guards::items(&b)?)).into());
    } else if !(is_numeric(&a) && is_numeric(&b) || a.as_str().is_some() && b.as_str().is_some()) {
        let (a, b) = (guards::kind_of(&a), guards::kind_of(&b));
        return Err(mistake(format!("{a} can't be ordered against {b}; convert one, as by `| int`")));
    }
    Ok(test(a.cmp(&b)).into())
}

fn holds(state: &State, all: &Value, item: &Value) -> Result<Value> {
    guards::readable_throughout(state, item)?;
    if guards::present(all)?.kind() == ValueKind::Map {
        return Ok((!guards::typed(&all.get_item(item)?)?.is_undefined()).into());
    }
    Ok(jinja::is_in(state, item, guards::readable_throughout(state, guards::iterable(all)?)?)?.into())
}

fn is_subset(part: &Value, whole: &Value) -> Result<Value> {
    let whole = guards::items(whole)?;
    Ok(guards::items(part)?.iter().all(|item| whole.contains(item)).into())
}

fn result_is(arguments: &[Value], field: &str) -> Result<bool> {
    let result = subject(arguments)?;
    if result.kind() != ValueKind::Map {
        return Err(guards::wrong_kind("a step's result", &result));
    }
    Ok(guards::typed(&result.get_attr(field)?)?.is_true())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Number(u128),
    Word(&'a str),
}

/// Runs of digits, of small letters and of anything else, without the dots.
fn version_parts(version: &str) -> Vec<Part<'_>> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_lowercase());
    let runs =
        version.split('.').flat_map(|piece| piece.as_bytes().chunk_by(move |a, b| class(a) == class(b)));
    runs.filter_map(|run| str::from_utf8(run).ok())
        .map(|run| run.parse().map_or(Part::Word(run), Part::Number))
        .collect()
}

fn version(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let [a, b, operator, strict, kind] =
        bind(arguments, ["value", "version", "operator?", "strict?", "version_type?"])?;
    let (a, b) = (print::text(state, &a)?, print::text(state, &b)?);
    let mut parts = [version_parts(&a), version_parts(&b)];
    if parts.iter().any(Vec::is_empty) {
        return Err(mistake("a version can't be empty"));
    }
    if flag_or(&strict, false)? || text_or(&kind, "loose")? != "loose" {
        if parts.iter().flatten().any(|part| matches!(part, Part::Word(_))) {
            return Err(mistake(
                "only versions of numbers and dots can be compared in any but the loose way",
            ));
        }
        let longest = parts[0].len().max(parts[1].len());
        parts.iter_mut().for_each(|parts| parts.resize_with(longest, || Part::Number(0)));
    }
    let order = parts[0].cmp(&parts[1]);
    Ok(Value::from(match text_or(&operator, "eq")? {
        "==" | "=" | "eq" => order.is_eq(),
        "!=" | "<>" | "ne" => order.is_ne(),
        "<" | "lt" => order.is_lt(),
        "<=" | "le" => order.is_le(),
        ">" | "gt" => order.is_gt(),
        ">=" | "ge" => order.is_ge(),
        other => return Err(mistake(format!("`{other}` is no operator; use <, <=, ==, !=, >= or >"))),
    }))
}
