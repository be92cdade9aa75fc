//! Filters on maps.

use minijinja::value::ValueKind;
use minijinja::{State, Value};

use super::lists::attribute;
use super::table::{Entry, Needs, bind, flag_or, given, split, text_or};
use crate::template::errors::{Result, mistake};
use crate::template::{guards, limits, operators};

pub const FILTERS: &[Entry] = &[
    ("dictsort", Needs::Shape, dictsort),
    ("dict2items", Needs::Shape, dict2items),
    ("items2dict", Needs::Shape, items2dict),
    ("subelements", Needs::Shape, subelements),
    ("combine", Needs::Shape, combine),
    ("extract", Needs::Nothing, extract),
];

fn dictsort(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let [map, case_sensitive, by, reverse] =
        bind(arguments, ["value", "case_sensitive?", "by?", "reverse?"])?;
    let (by_value, keeps_case) = (text_or(&by, "key")? == "value", flag_or(&case_sensitive, false)?);
    let mut rows = Vec::new();
    for (key, value) in guards::pairs(&map)? {
        let order = guards::readable_throughout(state, if by_value { &value } else { &key })?;
        let folded = order.as_str().filter(|_| !keeps_case).map(|text| Value::from(text.to_lowercase()));
        rows.push((folded.unwrap_or_else(|| order.clone()), Value::from(vec![key, value])));
    }
    let is_reversed = flag_or(&reverse, false)?;
    rows.sort_by(|a, b| if is_reversed { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) });
    Ok(rows.into_iter().map(|(_, pair)| pair).collect())
}

fn dict2items(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let [map, key_name, value_name] = bind(arguments, ["value", "key_name?", "value_name?"])?;
    let (key_name, value_name) = (text_or(&key_name, "key")?, text_or(&value_name, "value")?);
    let item = |(key, value): (Value, Value)| Value::from_pairs([(key_name, key), (value_name, value)]);
    Ok(guards::pairs(&map)?.into_iter().map(item).collect())
}

fn items2dict(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let [list, key_name, value_name] = bind(arguments, ["value", "key_name?", "value_name?"])?;
    let (key_name, value_name) = (text_or(&key_name, "key")?.into(), text_or(&value_name, "value")?.into());
    let pair = |item: &Value| {
        let (key, value) =
            (operators::get(item, &key_name, "(an item)")?, operators::get(item, &value_name, "(an item)")?);
        Ok((guards::readable_throughout(state, &key)?.clone(), guards::defined(&value)?.clone()))
    };
    Ok(Value::from_pairs(guards::items(&list)?.iter().map(pair).collect::<Result<Vec<_>>>()?))
}

fn subelements(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let [list, path, skip_missing] = bind(arguments, ["value", "subelements", "skip_missing?"])?;
    let outer = match list.kind() {
        ValueKind::Map => guards::pairs(&list)?.into_iter().map(|(_, value)| value).collect(),
        _ => guards::items(&list)?,
    };
    let mut rows = Vec::new();
    for item in outer {
        let inner = attribute(&item, &path)?;
        if guards::is_missing(&inner) && flag_or(&skip_missing, false)? {
            continue;
        } else if !guards::is_list(guards::present(&inner)?) {
            return Err(guards::wrong_kind("a list", &inner));
        }
        let inner = guards::items(&inner)?;
        state.consume_fuel(inner.len() as u64)?;
        rows.extend(inner.into_iter().map(|inner| Value::from(vec![item.clone(), inner])));
    }
    Ok(rows.into())
}

fn extract(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let [key, container, more] = bind(arguments, ["value", "container", "morekeys?"])?;
    let more = if guards::is_list(&more) {
        guards::items(&more)?
    } else {
        given(&more).into_iter().cloned().collect()
    };
    let (mut value, mut shown) = (container, String::from("(…)"));
    for key in [key].iter().chain(&more) {
        value = operators::get(&value, key, &shown)?;
        shown = format!("{shown}.{key}");
    }
    Ok(value)
}

fn combine(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let positional = split(arguments)?.0;
    let options = [&[Value::from(())][..], &arguments[positional.len()..]].concat();
    let [_, recursive, list_merge] = bind(&options, ["value", "recursive?", "list_merge?"])?;
    let merger =
        Merger { state, is_recursive: flag_or(&recursive, false)?, lists: text_or(&list_merge, "replace")? };
    if !["replace", "keep", "append", "prepend", "append_rp", "prepend_rp"].contains(&merger.lists) {
        return Err(mistake("`list_merge` is replace, keep, append, prepend, append_rp or prepend_rp"));
    }
    let mut merged = Value::from_pairs(Vec::<(Value, Value)>::new());
    for argument in positional {
        let maps = if guards::is_list(argument) { guards::items(argument)? } else { vec![argument.clone()] };
        for map in maps.iter().filter(|map| !map.is_none()) {
            merged = merger.maps(&merged, map, 0)?;
        }
    }
    Ok(merged)
}

struct Merger<'a, 'template, 'env> {
    state: &'a State<'template, 'env>,
    is_recursive: bool,
    lists: &'a str,
}

impl Merger<'_, '_, '_> {
    fn maps(&self, below: &Value, above: &Value, depth: usize) -> Result<Value> {
        if depth == limits::DATA_DEPTH {
            return Err(mistake(format!("maps nest more than {depth} deep")));
        }
        let mut pairs = guards::pairs(below)?;
        for (key, new) in guards::pairs(above)? {
            let merged = self.values(&below.get_item(&key)?, &new, depth)?;
            pairs.push((key, merged));
        }
        self.state.consume_fuel(1 + pairs.len() as u64 / 4)?;
        Ok(Value::from_pairs(pairs))
    }

    fn values(&self, old: &Value, new: &Value, depth: usize) -> Result<Value> {
        if old.is_undefined() || !self.is_recursive && self.lists == "replace" {
            return Ok(new.clone());
        }
        let kinds = (guards::typed(old)?.kind(), guards::typed(new)?.kind());
        if self.is_recursive && kinds == (ValueKind::Map, ValueKind::Map) {
            return self.maps(old, new, depth + 1);
        } else if !guards::is_list(old) || !guards::is_list(new) {
            return Ok(new.clone());
        }
        let (mut kept, added) = (guards::items(old)?, guards::items(new)?);
        if self.lists.ends_with("_rp") {
            guards::readable_throughout(self.state, &vec![old.clone(), new.clone()].into())?;
            kept.retain(|item| !added.contains(item));
        }
        Ok(Value::from(match self.lists {
            "keep" => kept,
            "append" | "append_rp" => [kept, added].concat(),
            "prepend" | "prepend_rp" => [added, kept].concat(),
            _ => added,
        }))
    }
}
