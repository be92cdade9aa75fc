//! Regular expressions, with Python's calls and replacements.

use minijinja::{State, Value};
use regex_lite::{Captures, Regex, RegexBuilder};

use super::table::{Entry, Needs, bind, count_or, flag_or, split, subject, text_or};
use crate::template::errors::{Result, mistake};
use crate::template::{guards, print};

pub const FILTERS: &[Entry] = &[
    ("regex_replace", Needs::Content, replace),
    ("regex_search", Needs::Content, search),
    ("regex_findall", Needs::Content, find_all),
    ("regex_escape", Needs::Content, escape),
];

pub const TESTS: &[Entry] = &[
    ("match", Needs::Content, |state, arguments| is_found(state, arguments, true)),
    ("search regex", Needs::Content, |state, arguments| is_found(state, arguments, false)),
];

/// In fuel.
const COST_OF_COMPILING: u64 = 20;

fn compile(state: &State, pattern: &Value, ignorecase: &Value, multiline: &Value) -> Result<Regex> {
    state.consume_fuel(COST_OF_COMPILING)?;
    let pattern = guards::text(pattern)?;
    let mut builder = RegexBuilder::new(&pattern.replace(r"\Z", r"\z"));
    builder.case_insensitive(flag_or(ignorecase, false)?).multi_line(flag_or(multiline, false)?);
    builder
        .build()
        .map_err(|cause| mistake(format!("the regular expression `{pattern}` can't be used: {cause}")))
}

fn is_found(state: &State, arguments: &[Value], at_start: bool) -> Result<Value> {
    let [value, pattern, ignorecase, multiline] =
        bind(arguments, ["value", "pattern", "ignorecase?", "multiline?"])?;
    let text = print::text(state, &value)?;
    let found = compile(state, &pattern, &ignorecase, &multiline)?.find(&text);
    Ok(found.is_some_and(|found| !at_start || found.start() == 0).into())
}

fn replace(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let names = ["value", "pattern", "replacement?", "ignorecase?", "multiline?", "count?"];
    let [value, pattern, replacement, ignorecase, multiline, count] = bind(arguments, names)?;
    let (text, regex) = (print::text(state, &value)?, compile(state, &pattern, &ignorecase, &multiline)?);
    let replacement = text_or(&replacement, "")?;
    let count = Some(count_or(&count, 0)?).filter(|count| *count > 0).unwrap_or(usize::MAX);
    let (mut result, mut done) = (String::new(), 0);
    for found in matches(&regex, &text).take(count) {
        let whole = found.get(0).map_or(done..done, |whole| whole.range());
        result += &text[done..whole.start];
        expand(&regex, &found, replacement, &mut result)?;
        done = whole.end;
    }
    Ok((result + &text[done..]).into())
}

/// Unlike Rust, Python also finds an empty match right after another, so `(.*)` matches twice.
fn matches<'a>(regex: &'a Regex, text: &'a str) -> impl Iterator<Item = Captures<'a>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let found = text.get(start..).and_then(|_| regex.captures_at(text, start))?;
        let whole = found.get(0)?;
        let step = text[whole.end()..].chars().next().map_or(1, char::len_utf8);
        start = whole.end() + if whole.is_empty() { step } else { 0 };
        Some(found)
    })
}

fn expand(regex: &Regex, found: &Captures, mut replacement: &str, result: &mut String) -> Result<()> {
    while let Some(at) = replacement.find('\\') {
        *result += &replacement[..at];
        let escape = &replacement[at..];
        replacement = match (reference(escape), escape.as_bytes().get(1)) {
            (Some((name, rest)), _) => {
                *result += group(regex, found, name)?.unwrap_or_default();
                rest
            }
            (None, Some(letter @ (b'n' | b't' | b'r' | b'\\'))) => {
                result.push(match letter {
                    b'n' => '\n',
                    b't' => '\t',
                    b'r' => '\r',
                    _ => '\\',
                });
                &escape[2..]
            }
            _ => {
                result.push('\\');
                &escape[1..]
            }
        };
        guards::fits(result.len())?;
    }
    *result += replacement;
    guards::fits(result.len())
}

/// The group that a text such as `\1` or `\g<name>` starts with, and the rest.
fn reference(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('\\')?;
    let digits = text.bytes().take(2).take_while(u8::is_ascii_digit).count();
    if digits > 0 { Some(text.split_at(digits)) } else { text.strip_prefix("g<")?.split_once('>') }
}

/// `None` for a group that took no part in the match.
fn group<'a>(regex: &Regex, found: &Captures<'a>, name: &str) -> Result<Option<&'a str>> {
    let number = name.parse().ok().or_else(|| regex.capture_names().position(|known| known == Some(name)));
    let number = number.filter(|number| *number < found.len());
    let number = number.ok_or_else(|| mistake(format!("the regular expression has no group `{name}`")))?;
    Ok(found.get(number).map(|group| group.as_str()))
}

fn search(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let positional = split(arguments)?.0;
    let (fixed, groups) = positional.split_at(positional.len().min(2));
    let others = [fixed, &arguments[positional.len()..]].concat();
    let [value, pattern, ignorecase, multiline] =
        bind(&others, ["value", "regex", "ignorecase?", "multiline?"])?;
    let (text, regex) = (print::text(state, &value)?, compile(state, &pattern, &ignorecase, &multiline)?);
    let Some(found) = regex.captures(&text) else { return Ok(().into()) };
    if groups.is_empty() {
        return Ok(found[0].into());
    }
    let wanted = |written: &Value| {
        let unfit =
            || mistake(r"`regex_search` takes groups as `\1` or `\g<name>`; in a file, double the backslash");
        Ok(Value::from(group(&regex, &found, reference(guards::text(written)?).ok_or_else(unfit)?.0)?))
    };
    groups.iter().map(wanted).collect()
}

fn find_all(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let [value, pattern, multiline, ignorecase] =
        bind(arguments, ["value", "regex", "multiline?", "ignorecase?"])?;
    let (text, regex) = (print::text(state, &value)?, compile(state, &pattern, &ignorecase, &multiline)?);
    let entry = |found: Captures| {
        state.consume_fuel(found.len() as u64)?;
        let mut groups = found.iter().map(|group| Value::from(group.map_or("", |group| group.as_str())));
        Ok(if found.len() <= 2 {
            groups.nth(found.len() - 1).unwrap_or_default()
        } else {
            groups.skip(1).collect()
        })
    };
    matches(&regex, &text).map(entry).collect()
}

fn escape(state: &mut State, arguments: &[Value]) -> Result<Value> {
    let mut escaped = String::new();
    for letter in print::text(state, &subject(arguments)?)?.chars() {
        let is_special = r"()[]{}?*+-|^$\.&~#".contains(letter) || letter.is_ascii_whitespace();
        escaped.extend(is_special.then_some('\\').into_iter().chain([letter]));
    }
    Ok(escaped.into())
}
