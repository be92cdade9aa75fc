//! YAML. It is written by libyaml, as in Ansible, and read by the host.

use std::sync::LazyLock;

use garboard_sdk::{Code, json, run};
use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use minijinja::value::ValueKind;
use minijinja::{State, Value};
use regex_lite::Regex;

use super::json::scalar;
use super::table::{Entry, Needs, bind, count_or, flag_or, subject};
use crate::template::errors::{Result, carried, mistake};
use crate::template::sealed::{self, CLOSE, OPEN};
use crate::template::{data, guards};

pub const FILTERS: &[Entry] = &[
    ("to_yaml", Needs::Nothing, |state, arguments| to_yaml(state, arguments, false)),
    ("to_nice_yaml", Needs::Nothing, |state, arguments| to_yaml(state, arguments, true)),
    ("from_yaml", Needs::Content, from_yaml),
];

/// What YAML 1.1 reads as something other than text, unless it is quoted.
static NO_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forms = [
        "|~|null|Null|NULL|<<|=",
        "yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF",
        r"[-+]?(0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)",
        r"([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*",
        r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
        r"\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?",
    ];
    Regex::new(&format!("^({})$", forms.join("|"))).ok()
});

#[derive(Default)]
struct Document {
    /// Whether lists and maps go in brackets. Unless it is set, those do that hold no others.
    is_flow: Option<bool>,
    sorts_keys: bool,
    events: Vec<Event>,
    /// Each text with a secret. Its number stands in for it while libyaml writes.
    secrets: Vec<String>,
}

fn to_yaml(state: &State, arguments: &[Value], is_nice: bool) -> Result<Value> {
    let names = ["value", "indent?", "width?", "default_flow_style?", "sort_keys?", "explicit_start?"];
    let [value, indent, width, flow, sort_keys, explicit_start] = bind(arguments, names)?;
    let is_flow = match flow.kind() {
        ValueKind::Undefined => is_nice.then_some(false),
        ValueKind::None => None,
        _ => Some(flag_or(&flow, false)?),
    };
    let mut document = Document { is_flow, sorts_keys: flag_or(&sort_keys, true)?, ..Document::default() };
    document.events.push(Event::stream_start(Encoding::Utf8));
    document.events.push(Event::document_start(None, &[], !flag_or(&explicit_start, false)?));
    document.add(guards::present_throughout(state, &value)?)?;
    document.events.extend([Event::document_end(true), Event::stream_end()]);

    let (mut written, number) = (Vec::new(), |count| i32::try_from(count).unwrap_or(i32::MAX));
    let mut emitter = Emitter::new();
    emitter.set_output_string(&mut written);
    emitter.set_unicode(true);
    emitter.set_indent(number(count_or(&indent, if is_nice { 4 } else { 2 })?));
    emitter.set_width(number(count_or(&width, 80)?));
    for event in document.events {
        emitter.emit(event).map_err(|cause| mistake(format!("it can't be written as YAML: {cause}")))?;
    }
    drop(emitter);
    let written = String::from_utf8_lossy(&written);
    let pieces = written.split([OPEN, CLOSE]).enumerate().map(|(place, piece)| {
        let secret = piece.parse::<usize>().ok().and_then(|number| document.secrets.get(number));
        secret.filter(|_| place % 2 == 1).map_or(piece, String::as_str)
    });
    Ok(String::from_iter(pieces).into())
}

impl Document {
    fn add(&mut self, value: &Value) -> Result<()> {
        let is_map = value.kind() == ValueKind::Map;
        let members = if is_map {
            let mut pairs = guards::pairs(value)?;
            if self.sorts_keys {
                pairs.sort_by(|a, b| a.0.cmp(&b.0));
            }
            pairs.into_iter().flat_map(<[Value; 2]>::from).collect()
        } else if guards::is_list(value) {
            guards::items(value)?
        } else {
            return self.add_scalar(value);
        };
        let is_flow =
            self.is_flow.unwrap_or_else(|| members.iter().all(|member| member.as_object().is_none()));
        self.events.push(match (is_map, is_flow) {
            (true, true) => Event::mapping_start(None, None, true, MappingStyle::Flow),
            (true, false) => Event::mapping_start(None, None, true, MappingStyle::Block),
            (false, true) => Event::sequence_start(None, None, true, SequenceStyle::Flow),
            (false, false) => Event::sequence_start(None, None, true, SequenceStyle::Block),
        });
        members.iter().try_for_each(|member| self.add(member))?;
        self.events.push(if is_map { Event::mapping_end() } else { Event::sequence_end() });
        Ok(())
    }

    fn add_scalar(&mut self, value: &Value) -> Result<()> {
        let (text, may_be_plain) = match value.as_str() {
            Some(text) if sealed::is_sealed(text) => {
                self.secrets.push(sealed::seal("json", text));
                (format!("{OPEN}{}{CLOSE}", self.secrets.len() - 1), true)
            }
            Some(text) => (text.into(), NO_TEXT.as_ref().is_some_and(|no_text| !no_text.is_match(text))),
            None => {
                // Without a point, YAML 1.1 reads `1e+20` as text.
                let text = scalar(value)?;
                (if value.is_number() && !text.contains('.') { text.replace('e', ".0e") } else { text }, true)
            }
        };
        self.events.push(Event::scalar(None, None, &text, may_be_plain, true, ScalarStyle::Plain));
        Ok(())
    }
}

fn from_yaml(_: &mut State, arguments: &[Value]) -> Result<Value> {
    let value = subject(arguments)?;
    let Some(text) = value.as_str() else { return Ok(value) };
    if run::stage().is_empty() {
        return Err(carried(Code::Withheld.with("YAML is not read until a stage runs")));
    }
    data::from_json(&json::from_yaml(text).map_err(|error| carried(error.context("`from_yaml`")))?, None)
}
