//! Filters on text and paths.

use minijinja::{State, Value};

use super::table::{Entry, Needs, bind, count_or, flag_or, given, subject, text_or};
use crate::template::errors::{Result, mistake};
use crate::template::{guards, print, sealed};

pub const FILTERS: &[Entry] = &[
    ("string", Needs::Nothing, |state, arguments| Ok(print::text(state, &subject(arguments)?)?.into())),
    ("safe", Needs::Nothing, |_, arguments| subject(arguments)),
    ("trim", Needs::Nothing, trim),
    ("replace", Needs::Content, replace),
    ("indent", Needs::Content, indent),
    ("comment", Needs::Content, comment),
    ("basename", Needs::Content, |_, arguments| Ok(split_path(guards::text(&subject(arguments)?)?).1.into())),
    ("dirname", Needs::Content, dirname),
    ("splitext", Needs::Content, splitext),
    ("path_join", Needs::Content, path_join),
];

fn trim(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let [value, chars] = bind(arguments, ["value", "chars?"])?;
    let text = Value::from(print::text(state, &value)?);
    if let Some(chars) = given(&chars).map(guards::text).transpose()? {
        return Ok(guards::text(&text)?.trim_matches(|letter| chars.contains(letter)).into());
    }
    let trimmed = text.as_str().unwrap_or_default().trim();
    let is_secret_at_an_end = trimmed.starts_with(sealed::OPEN) || trimmed.ends_with(sealed::CLOSE);
    Ok(if is_secret_at_an_end { sealed::seal("trim", trimmed).into() } else { trimmed.into() })
}

fn replace(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let [value, old, new, count] = bind(arguments, ["value", "old", "new", "count?"])?;
    let (text, old, new) =
        (print::text(state, &value)?, print::text(state, &old)?, print::text(state, &new)?);
    let count = count_or(&count, usize::MAX)?.min(text.matches(&old).count());
    guards::fits(count.saturating_mul(new.len()))?;
    Ok(text.replacen(&old, &new, count).into())
}

fn indent(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let [value, width, first, blank] = bind(arguments, ["value", "width?", "first?", "blank?"])?;
    let margin = match width.as_str() {
        Some(margin) => margin.into(),
        None => " ".repeat(count_or(&width, 4)?),
    };
    let (first, blank, mut all) = (flag_or(&first, false)?, flag_or(&blank, false)?, String::new());
    for (place, line) in guards::text(&value)?.split('\n').enumerate() {
        let is_indented = if place == 0 { first } else { blank || !line.is_empty() };
        all.extend([if place == 0 { "" } else { "\n" }, if is_indented { &margin } else { "" }, line]);
        guards::fits(all.len())?;
    }
    Ok(all.into())
}

fn comment(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let names = [
        "value",
        "style?",
        "decoration?",
        "beginning?",
        "end?",
        "prefix?",
        "postfix?",
        "prefix_count?",
        "postfix_count?",
    ];
    let [value, style, decoration, beginning, end, prefix, postfix, prefix_count, postfix_count] =
        bind(arguments, names)?;
    let usual = match text_or(&style, "plain")? {
        "plain" => ["", "# ", ""],
        "erlang" => ["", "% ", ""],
        "c" => ["", "// ", ""],
        "cblock" => ["/*", " * ", " */"],
        "xml" => ["<!--", " - ", "-->"],
        other => return Err(mistake(format!("`{other}` is no style; use plain, erlang, c, cblock or xml"))),
    };
    let decoration = text_or(&decoration, usual[1])?;
    let (bare, text) = (decoration.trim_end(), guards::text(&value)?);
    let (prefix, postfix) = (text_or(&prefix, bare)?, text_or(&postfix, bare)?);
    let (above, below) = (count_or(&prefix_count, 1)?, count_or(&postfix_count, 1)?);
    let (count, widest) = (text.split('\n').count(), decoration.len().max(prefix.len()).max(postfix.len()));
    guards::fits((count + above + below).saturating_mul(widest + 1))?;

    let mut lines =
        Vec::from_iter(Some(text_or(&beginning, usual[0])?).filter(|it| !it.is_empty()).map(String::from));
    lines.resize(
        lines.len() + if prefix.is_empty() { 0 } else { above },
        if prefix == "\n" { "" } else { prefix }.into(),
    );
    for (place, line) in text.split('\n').enumerate() {
        lines.push(if line.is_empty() && place + 1 < count {
            bare.into()
        } else {
            format!("{decoration}{line}")
        });
    }
    lines.resize(lines.len() + below, postfix.into());
    lines.extend(Some(text_or(&end, usual[2])?).filter(|it| !it.is_empty()).map(String::from));
    Ok(lines.join("\n").into())
}

/// The folder, with its slash, and the name.
fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn dirname(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let path = subject(arguments)?;
    let folder = split_path(guards::text(&path)?).0;
    Ok(Some(folder.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or(folder).into())
}

fn splitext(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let path = subject(arguments)?;
    let path = guards::text(&path)?;
    let name = split_path(path).1.trim_start_matches('.');
    let (stem, extension) = path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot));
    Ok(Value::from_iter([stem, extension]))
}

fn path_join(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let steps = subject(arguments)?;
    if steps.as_str().is_some() {
        return Ok(steps);
    }
    let mut path = String::new();
    for step in guards::items(&steps)? {
        let step = guards::text(&step)?;
        if step.starts_with('/') {
            path.clear();
        } else if !path.is_empty() && !path.ends_with('/') {
            path.push('/');
        }
        path += step;
    }
    Ok(path.into())
}
