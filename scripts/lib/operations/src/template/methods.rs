//! Python's methods: guards for those of minijinja-contrib, and the ones that it lacks.

use minijinja::value::ValueKind;
use minijinja::{State, Value};

use super::errors::{Result, mistake};
use super::objects::Editable;
use super::{guards, print, sealed};

pub fn call(state: &mut State, receiver: &Value, name: &str, arguments: &[Value]) -> Result<Value> {
    match (guards::present(receiver)?.kind(), name, arguments) {
        (ValueKind::String, "join", [items]) => {
            return print::joined(state, &guards::items(items)?, receiver);
        }
        (ValueKind::String, "strip", []) => {
            return state.apply_filter("trim", std::slice::from_ref(receiver));
        }
        (ValueKind::String, ..) => return of_text(state, receiver, name, arguments),
        (_, "append" | "extend" | "update", _) => return edit(state, receiver, name, arguments),
        (ValueKind::Map, "copy", []) => {
            return Ok(Editable::holding(Value::from_pairs(guards::pairs(receiver)?)));
        }
        (_, "copy", []) => return Ok(Editable::holding(guards::items(receiver)?.into())),
        (_, "index", [wanted]) => {
            let items = guards::items(guards::readable_throughout(state, receiver)?)?;
            let wanted = guards::readable_throughout(state, wanted)?;
            let place = items.iter().position(|item| item == wanted);
            return place.map(Value::from).ok_or_else(|| mistake(format!("{wanted:?} is not in the list")));
        }
        (_, "get", [key, rest @ ..]) => {
            let found = receiver.get_item(guards::readable(key)?)?;
            let otherwise = || rest.first().cloned().unwrap_or_else(|| ().into());
            return Ok(if guards::is_missing(guards::valid(&found)?) { otherwise() } else { found });
        }
        (_, "keys" | "values" | "items", _) => _ = guards::readable(receiver)?,
        (_, "count", _) => _ = guards::readable_throughout(state, receiver)?,
        _ => {}
    }
    // These compare their arguments. Any other may be a macro, which passes them on.
    if matches!(name, "count" | "changed") {
        guards::readable_throughout(state, &arguments.into())?;
    }
    receiver.call_method(state, name, arguments)
}

fn of_text(state: &mut State, receiver: &Value, name: &str, arguments: &[Value]) -> Result<Value> {
    let text = guards::text(receiver)?;
    guards::readable_throughout(state, &arguments.into())?;
    let result = match (name, arguments) {
        ("ljust" | "rjust" | "zfill", [width, rest @ ..]) => {
            let fill = rest.first().map_or(Ok(if name == "zfill" { "0" } else { " " }), guards::text)?;
            let fill = String::from_iter(fill.chars().take(1));
            let padding = fill.repeat(guards::count(width)?.saturating_sub(text.chars().count()));
            let (sign, rest) = text.split_at(usize::from(name == "zfill" && text.starts_with(['-', '+'])));
            if name == "ljust" { format!("{text}{padding}") } else { format!("{sign}{padding}{rest}") }.into()
        }
        ("rsplit", [separator, most]) => {
            let pieces = Vec::from_iter(text.rsplitn(guards::count(most)? + 1, guards::text(separator)?));
            pieces.into_iter().rev().collect()
        }
        ("partition", [separator]) => {
            let separator = guards::text(separator)?;
            let parts =
                text.split_once(separator).map_or([text, "", ""], |(head, tail)| [head, separator, tail]);
            parts.into_iter().collect()
        }
        ("removeprefix", [prefix]) => text.strip_prefix(guards::text(prefix)?).unwrap_or(text).into(),
        ("removesuffix", [suffix]) => text.strip_suffix(guards::text(suffix)?).unwrap_or(text).into(),
        _ => receiver.call_method(state, name, arguments)?,
    };
    // `format` can make any character from a number.
    sealed::admit(result.as_str().unwrap_or_default())?;
    Ok(result)
}

fn edit(state: &State, receiver: &Value, name: &str, arguments: &[Value]) -> Result<Value> {
    let Some(editable) = receiver.downcast_object_ref::<Editable>() else {
        return Err(mistake(format!(
            "`{name}` changes only a list or map that the template wrote; use `.copy()` first"
        )));
    };
    let content = editable.content();
    state.consume_fuel(content.len().unwrap_or_default() as u64 / 32)?;
    editable.replace(match (content.kind(), name, arguments) {
        (ValueKind::Seq, "append", [item]) => [guards::items(&content)?, vec![item.clone()]].concat().into(),
        (ValueKind::Seq, "extend", [more]) => {
            state.consume_fuel(more.len().unwrap_or_default() as u64)?;
            [guards::items(&content)?, guards::items(more)?].concat().into()
        }
        (ValueKind::Map, "update", _) => {
            let maps = [&content].into_iter().chain(arguments).map(guards::pairs);
            Value::from_pairs(maps.collect::<Result<Vec<_>>>()?.concat())
        }
        _ => {
            return Err(mistake(format!(
                "{} has no method `{name}` with these arguments",
                guards::kind_of(&content)
            )));
        }
    });
    Ok(().into())
}
