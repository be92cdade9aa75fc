//! Filters on lists.

use std::collections::BTreeSet;

use minijinja::{Error, ErrorKind, State, Value};

use super::table::{Entry, Needs, bind, count_or, flag_or, given, split, subject};
use crate::template::errors::{Result, mistake};
use crate::template::objects::Editable;
use crate::template::rewrite::short_name;
use crate::template::{guards, operators, print};

pub const FILTERS: &[Entry] = &[
    ("list", Needs::Shape, |_, arguments| Ok(Editable::holding(guards::items(&subject(arguments)?)?.into()))),
    ("join", Needs::Nothing, join),
    ("map", Needs::Nothing, map),
    ("select", Needs::Nothing, |state, arguments| select(state, arguments, false, true)),
    ("reject", Needs::Nothing, |state, arguments| select(state, arguments, false, false)),
    ("selectattr", Needs::Nothing, |state, arguments| select(state, arguments, true, true)),
    ("rejectattr", Needs::Nothing, |state, arguments| select(state, arguments, true, false)),
    ("flatten", Needs::Shape, flatten),
    ("product", Needs::Shape, product),
    ("union", Needs::Content, |_, arguments| as_sets(arguments, |_, _| true)),
    ("intersect", Needs::Content, |_, arguments| as_sets(arguments, |first, second| first && second)),
    ("difference", Needs::Content, |_, arguments| as_sets(arguments, |_, second| !second)),
    ("symmetric_difference", Needs::Content, |_, arguments| {
        as_sets(arguments, |first, second| first != second)
    }),
];

/// What an `attribute` such as `spec.ports.0` leads to.
pub fn attribute(item: &Value, path: &Value) -> Result<Value> {
    let (mut value, mut shown) = (item.clone(), String::from("(an item)"));
    for step in guards::readable(path)?.to_string().split('.') {
        value =
            operators::get(&value, &step.parse::<i64>().map_or_else(|_| step.into(), Value::from), &shown)?;
        shown = format!("{shown}.{step}");
    }
    Ok(value)
}

/// Guards what one of minijinja's filters is about to compare or add up.
pub fn check_keys(state: &State, filter: &str, arguments: &[Value]) -> Result<()> {
    let (positional, named) = split(arguments)?;
    let option = |name| named.iter().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value);
    let paths = option("attribute").or(positional.get(1).filter(|_| matches!(filter, "groupby" | "sum")));
    let paths = paths.and_then(given).map(Value::to_string);
    for item in positional.first().map_or(Ok(Vec::new()), guards::items)? {
        let keys = match &paths {
            Some(paths) => {
                paths.split(',').map(|path| attribute(&item, &path.trim().into())).collect::<Result<_>>()?
            }
            None => vec![item],
        };
        for key in keys.iter().filter(|key| !guards::is_missing(key) || option("default").is_none()) {
            guards::readable_throughout(state, key)?;
        }
    }
    Ok(())
}

/// The items of a list that a filter will work on one by one.
fn paid_items(state: &State, list: &Value) -> Result<Vec<Value>> {
    let items = guards::items(list)?;
    state.consume_fuel(items.len() as u64).map(|()| items)
}

fn join(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let [list, separator, path] = bind(arguments, ["value", "d?", "attribute?"])?;
    let mut items = paid_items(state, &list)?;
    if let Some(path) = given(&path) {
        items = items.iter().map(|item| attribute(item, path)).collect::<Result<_>>()?;
    }
    print::joined(state, &items, given(&separator).unwrap_or(&"".into()))
}

fn map(state: &mut State, arguments: &[Value]) -> Result<Value> {
    if let [list, filter, rest @ ..] = arguments
        && !filter.is_kwargs()
    {
        let (name, items) = (short_name(guards::text(filter)?), paid_items(state, list)?);
        let apply = |item| {
            state.apply_filter(name, &[&[item][..], rest].concat()).map_err(|error| named(error, name))
        };
        return items.into_iter().map(apply).collect();
    }
    let [list, path, default] = bind(arguments, ["value", "attribute", "default?"])?;
    let pick = |item: &Value| {
        let found = attribute(item, &path)?;
        Ok(given(&default).filter(|_| guards::is_missing(&found)).cloned().unwrap_or(found))
    };
    paid_items(state, &list)?.iter().map(pick).collect()
}

fn select(state: &mut State, arguments: &[Value], by_attribute: bool, keeps_passing: bool) -> Result<Value> {
    let (list, path, rest) = match arguments {
        [list, path, rest @ ..] if by_attribute => (list, Some(path), rest),
        [list, rest @ ..] if !by_attribute => (list, None, rest),
        _ => return Err(mistake("`selectattr` and `rejectattr` need an attribute")),
    };
    let mut kept = Vec::new();
    for item in paid_items(state, list)? {
        let value = path.map_or_else(|| Ok(item.clone()), |path| attribute(&item, path))?;
        let passes = match rest {
            [test, rest @ ..] => {
                let name = short_name(guards::text(test)?);
                state
                    .perform_test(name, &[&[value][..], rest].concat())
                    .map_err(|error| named(error, name))?
            }
            [] => guards::readable(&value)?.is_true(),
        };
        kept.extend((passes == keeps_passing).then_some(item));
    }
    Ok(kept.into())
}

/// minijinja doesn't say which filter or test it doesn't know.
fn named(error: Error, name: &str) -> Error {
    match error.kind() {
        kind @ (ErrorKind::UnknownFilter | ErrorKind::UnknownTest) if error.detail().is_none() => {
            Error::new(kind, format!("{kind} `{name}`"))
        }
        _ => error,
    }
}

fn flatten(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let [list, levels, skip_nulls] = bind(arguments, ["value", "levels?", "skip_nulls?"])?;
    let (levels, skips_nulls) = (count_or(&levels, usize::MAX)?, flag_or(&skip_nulls, true)?);
    let (mut flat, mut pending) =
        (Vec::new(), Vec::from_iter(guards::items(&list)?.into_iter().rev().map(|it| (it, 0))));
    while let Some((item, depth)) = pending.pop() {
        let is_null = guards::present(&item)?.is_none() || matches!(item.as_str(), Some("None" | "null"));
        if guards::is_list(&item) && depth < levels {
            pending.extend(paid_items(state, &item)?.into_iter().rev().map(|inner| (inner, depth + 1)));
        } else if !(is_null && skips_nulls) {
            flat.push(item);
        }
    }
    Ok(flat.into())
}

fn product(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let mut rows = vec![Vec::new()];
    for list in arguments {
        if list.is_kwargs() {
            return Err(mistake("`product` takes only lists"));
        }
        let items = guards::items(list)?;
        state
            .consume_fuel((rows.len() as u64 * items.len() as u64).saturating_mul(arguments.len() as u64))?;
        let longer = |row: &Vec<Value>| {
            Vec::from_iter(items.iter().map(|item| [&row[..], std::slice::from_ref(item)].concat()))
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    Ok(rows.into_iter().map(Value::from).collect())
}

/// Each item once, in the order of the two lists. `keeps` is told whether it is in the first, and in the second.
fn as_sets(arguments: &[Value], keeps: fn(bool, bool) -> bool) -> Result<Value> {
    let [first, second] = bind(arguments, ["value", "other"])?;
    let (first, second) = (guards::items(&first)?, guards::items(&second)?);
    let (in_first, in_second) = (BTreeSet::from_iter(&first), BTreeSet::from_iter(&second));
    let mut seen = BTreeSet::new();
    let is_kept = |item: &&Value| keeps(in_first.contains(item), in_second.contains(item));
    Ok(first.iter().chain(&second).filter(is_kept).filter(|item| seen.insert(*item)).cloned().collect())
}
