//! Puts what each `{ render: TEXT }` gives in its place, as the type that stands there.

use garboard_operations::template::Scope;
use garboard_sdk::prelude::*;

use crate::{schema::Shape, settings::Map};

pub fn text_of(value: &Json) -> Option<&str> {
    value.as_object().filter(|fields| fields.len() == 1)?.get("render")?.as_str()
}

/// The text of each `{ render: TEXT }` in a value, with its pointer.
pub fn texts_in(value: &Json) -> Vec<(String, &str)> {
    let below = |step: String, inner| {
        texts_in(inner).into_iter().map(move |(rest, text)| (format!("/{step}{rest}"), text))
    };
    match value {
        _ if let Some(text) = text_of(value) => vec![(String::new(), text)],
        Json::Array(items) => {
            items.iter().enumerate().flat_map(|(at, it)| below(at.to_string(), it)).collect()
        }
        Json::Object(fields) => fields.iter().flat_map(|(key, it)| below(escaped(key), it)).collect(),
        _ => Vec::new(),
    }
}

fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// Puts `start` before the pointer of a mistake in the settings.
pub fn at(start: &str) -> impl Fn(Error) -> Error {
    move |error| {
        if error.code != Code::Invalid {
            return error;
        }
        let pointer = format!("{start}{}", pointer_of(&error));
        error.with_details(json!({ "pointer": pointer }))
    }
}

pub fn pointer_of(error: &Error) -> &str {
    error.details.as_ref().and_then(|details| details["pointer"].as_str()).unwrap_or_default()
}

/// All of the results. A mistake goes before an answer that is not known yet, so that none hides behind one.
pub fn all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut unknown) = (Vec::new(), None);
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) if error.code == Code::Withheld => unknown = unknown.or(Some(error)),
            Err(error) => return Err(error),
        }
    }
    unknown.map_or(Ok(values), Err)
}

pub fn value(written: &Json, shape: &Shape, scope: &Scope) -> Result<Json> {
    match written {
        _ if let Some(text) = text_of(written) => rendered(text, shape, scope),
        Json::Array(items) => {
            let shape = shape.item();
            let each = items.iter().enumerate();
            all(each.map(|(index, item)| value(item, &shape, scope).map_err(at(&format!("/{index}")))))
                .map(Json::from)
        }
        Json::Object(each) => fields(each, shape, scope).map(Json::from),
        other => Ok(other.clone()),
    }
}

/// A field that renders to `none` is left out.
pub fn fields(written: &Map, shape: &Shape, scope: &Scope) -> Result<Map> {
    let each = written.iter().map(|(key, inner)| {
        let made = value(inner, &shape.field(key), scope).map_err(at(&format!("/{}", escaped(key))))?;
        let is_left_out = made.is_null() && !inner.is_null();
        // A file with no `content` keeps what it has.
        if is_left_out && key == "content" {
            return Err(Error::in_settings(
                "/content",
                "it gives none; add `| default('', true)` for no text",
            ));
        }
        Ok((!is_left_out).then(|| (key.clone(), made)))
    });
    Ok(all(each)?.into_iter().flatten().collect())
}

fn rendered(text: &str, shape: &Shape, scope: &Scope) -> Result<Json> {
    let made = scope.render_json(text)?;
    let is_kept = match &made {
        _ if is_secret(&made) => true,
        Json::Array(_) => shape.takes("array"),
        Json::Object(_) => shape.takes("object"),
        Json::Number(_) if shape.has_pattern() => true,
        Json::Bool(_) | Json::Number(_) => shape.is_open(),
        Json::Null | Json::String(_) => true,
    };
    if is_kept || !shape.takes("string") {
        fitted(made, shape)
    } else {
        fitted(json!(scope.render(text)?), shape)
    }
}

fn is_secret(value: &Json) -> bool {
    value.get("$secret").is_some()
}

/// Inventories and commands give numbers as text, and a list of versions may hold numbers.
fn fitted(made: Json, shape: &Shape) -> Result<Json> {
    Ok(match made {
        _ if shape.is_open() => made,
        _ if is_secret(&made) => {
            ensure!(
                shape.takes_secret(),
                Code::Invalid,
                "this can't hold a secret, since it would be shown; for a command, pass the secret under `env`"
            );
            made
        }
        Json::String(text) if !shape.takes("string") => {
            text.trim().to_lowercase().parse().unwrap_or(text.into())
        }
        Json::Number(_) if shape.has_pattern() => {
            bail!(Code::Invalid, "it gives a number where text is wanted; quote the value, as in \"0644\"")
        }
        Json::Number(number) if shape.takes("string") && !shape.takes("integer") => number.to_string().into(),
        Json::Array(items) => {
            let shape = shape.item();
            items.into_iter().map(|item| fitted(item, &shape)).collect::<Result<_>>()?
        }
        Json::Object(each) => {
            let field = |(key, inner): (String, Json)| Ok((key.clone(), fitted(inner, &shape.field(&key))?));
            each.into_iter().map(field).collect::<Result<Map>>()?.into()
        }
        other => other,
    })
}
