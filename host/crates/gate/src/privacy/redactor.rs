//! Takes out of text and JSON what may not be shown or stored: secrets, what the run has learnt to
//! be private, and what is private by its look.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use garboard_environment::Environment;
use regex::bytes::Regex;
use serde_json::Value as Json;

use super::names::{says_password, walk};
use super::pattern::pattern;
use super::scan::Scanner;
use crate::secrets::{FRAGMENT, Needles, Trust, marker, splice};

pub const HIDDEN: &str = "(hidden)";
pub const HIDDEN_CHANGED: &str = "(hidden, changed)";

/// A larger private file is data, and isn't looked for in other text.
const LARGEST_LEARNT: usize = 64 * 1024;

/// A part of a text, and the secret's label if it is one.
pub type Found<'a> = (Range<usize>, Option<&'a str>);

#[derive(Default)]
pub struct Redactor {
    pub secrets: Needles,
    /// A person has asked to see all but the secrets.
    pub shows_private: bool,
    /// Values that were private where they stood, and so are hidden wherever else they turn up.
    values: Needles,
    /// The lines of private files. Each is hidden where it is a whole line, as a command would print it.
    lines: HashSet<Box<[u8]>>,
    /// The declared secrets' names, which settings give in place of their text.
    names: HashSet<Box<[u8]>>,
    /// The whole texts of declared and generated secrets.
    declared: HashSet<Box<[u8]>>,
}

impl Redactor {
    pub fn add(&mut self, text: &[u8], label: &str, trust: Trust) {
        self.secrets.add(text, label, trust);
        if trust == Trust::Declared && !text.trim_ascii().is_empty() {
            self.declared.insert(text.trim_ascii().into());
        }
    }

    /// A piece of a secret doesn't count, and nor does a short one amid other text: both stand in public files by chance.
    pub fn holds_declared(&self, content: &[u8]) -> bool {
        let stands_in =
            |secret: &[u8]| is_distinct(secret) && content.windows(secret.len()).any(|it| it == secret);
        self.declared.contains(content.trim_ascii()) || self.declared.iter().any(|secret| stands_in(secret))
    }

    /// Learns the private values among its vars, nodes and settings.
    pub fn learn_environment(&mut self, environment: &Environment) {
        self.names.extend(environment.secrets.keys().map(|name| name.as_bytes().into()));
        let mut values = HashSet::new();
        in_parts(&mut environment.resolved().to_json(), |part| {
            self.replace_values(part, &mut |name, value| {
                // Words under a name such as `tls_secret` more likely name a Kubernetes Secret.
                if !is_wordlike(value) || says_password(name) {
                    values.insert(value.to_vec());
                }
                String::new()
            });
        });
        values.iter().for_each(|value| self.learn(value));
    }

    /// Learns a private value, or a private file's content.
    pub fn learn(&mut self, text: &[u8]) {
        if text.len() > LARGEST_LEARNT {
            return;
        }
        let text = text.trim_ascii();
        let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"+_-".contains(byte);
        let is_random = |word: &&[u8]| {
            word.len() >= FRAGMENT
                && word.iter().any(u8::is_ascii_digit)
                && word.iter().any(u8::is_ascii_alphabetic)
        };
        let values = Scanner::text(text, false).into_iter().map(|range| &text[range]);
        let whole = Some(text).filter(|text| !text.contains(&b'\n'));
        for value in text.split(|byte| !is_letter(byte)).filter(is_random).chain(values).chain(whole) {
            if is_distinct(value) && !self.names.contains(value) {
                self.values.add_whole(value, "");
            }
        }
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        self.lines.extend(lines.filter(|line| is_distinct(line) && !is_common_yaml(line)).map(Box::from));
    }

    /// What to hide in a text, disjoint and in order.
    pub fn find(&self, text: &[u8]) -> Vec<Found<'_>> {
        self.find_with(text, self.with_lines(text, Scanner::text(text, false)))
    }

    /// Like `find`, for a file or an object that isn't private. It may well share a line with one that is.
    pub fn find_in_file(&self, text: &[u8]) -> Vec<Found<'_>> {
        self.find_with(text, Scanner::text(text, false))
    }

    /// Like `find_in_file`, for a text whose `parts` are secret whether they are recognised or not.
    pub fn find_in_joined(&self, text: &[u8], parts: &[Range<usize>]) -> Vec<Found<'_>> {
        let mut all = self.find_in_file(text);
        all.extend(parts.iter().map(|at| (at.clone(), None)));
        merge_overlaps(&mut all);
        all
    }

    fn with_lines(&self, text: &[u8], mut private: Vec<Range<usize>>) -> Vec<Range<usize>> {
        let mut end = 0;
        for line in text.split_inclusive(|&byte| byte == b'\n').filter(|_| !self.lines.is_empty()) {
            end += line.len();
            if self.lines.contains(line.trim_ascii()) {
                let start = end - line.trim_ascii_start().len();
                private.push(start..start + line.trim_ascii().len());
            }
        }
        private
    }

    /// Everything is looked for in the text as it came, since hiding a part of a secret would disguise the rest.
    fn find_with(&self, text: &[u8], private: Vec<Range<usize>>) -> Vec<Found<'_>> {
        let mut all: Vec<Found> =
            self.secrets.find(text).into_iter().map(|(at, it)| (at, Some(it))).collect();
        if !self.shows_private {
            let private = private.into_iter().filter(|at| !self.names.contains(&text[at.clone()]));
            let learnt = self.values.find(text).into_iter().map(|(at, _)| at);
            all.extend(private.chain(learnt).map(|at| (at, None)));
            merge_overlaps(&mut all);
        }
        all
    }

    /// One line of a stream, with what that stream's [`Scanner`] found in it.
    pub fn redact_line<'a>(&self, line: &'a [u8], private: Vec<Range<usize>>) -> Cow<'a, [u8]> {
        splice(line, self.find_with(line, self.with_lines(line, private)), mark)
    }

    pub fn redact(&self, text: &mut String) {
        let found = self.find(text.as_bytes());
        edit(text, found, mark);
    }

    /// For an error's message, which may start with a file's name and a colon.
    pub fn redact_sentence(&self, text: &mut String) {
        let found = self.find_with(
            text.as_bytes(),
            self.with_lines(text.as_bytes(), Scanner::text(text.as_bytes(), true)),
        );
        edit(text, found, mark);
    }

    /// For text that was redacted as it was made, when fewer secrets may have been known.
    pub fn redact_secrets(&self, text: &mut String) {
        let found = self.secrets.find(text.as_bytes());
        edit(text, found, |label, _| marker(label));
    }

    /// Every value, and secrets in keys too.
    pub fn redact_json(&self, json: &mut Json) {
        self.redact_values(json);
        self.redact_keys(json);
    }

    pub fn redact_values(&self, json: &mut Json) {
        self.replace_values(json, &mut |_, _| HIDDEN.into());
    }

    /// Secrets get their markers. `hide` gets each private value, and the name that it stands under.
    pub fn replace_values(&self, json: &mut Json, hide: &mut dyn FnMut(&str, &[u8]) -> String) {
        walk(json, &mut |name, value, is_named| {
            let mut text = match value {
                Json::String(text) => text.clone(),
                _ if is_named => value.to_string(),
                _ => return,
            };
            let bytes = text.as_bytes();
            let private = match is_named {
                true => std::iter::once(0..bytes.trim_ascii_end().len()).collect(),
                false => self.with_lines(bytes, Scanner::text(bytes, false)),
            };
            let found = self.find_with(bytes, private);
            if !found.is_empty() {
                edit(&mut text, found, |label, part| label.map_or_else(|| hide(name, part), marker));
                *value = text.into();
            }
        });
    }

    pub fn redact_keys(&self, json: &mut Json) {
        match json {
            Json::Array(items) => items.iter_mut().for_each(|item| self.redact_keys(item)),
            Json::Object(fields) => {
                let clean = |(mut key, mut value): (String, Json)| {
                    self.redact_secrets(&mut key);
                    self.redact_keys(&mut value);
                    (key, value)
                };
                *fields = std::mem::take(fields).into_iter().map(clean).collect();
            }
            _ => {}
        }
    }

    pub fn is_secrets_name(&self, text: &str) -> bool {
        self.names.contains(text.as_bytes())
    }
}

fn merge_overlaps(all: &mut Vec<Found>) {
    all.sort_by_key(|(at, _)| at.start);
    all.dedup_by(|(next, its_label), (last, label)| {
        let overlaps = next.start < last.end;
        if overlaps {
            (last.end, *label) = (last.end.max(next.end), label.or(*its_label));
        }
        overlaps
    });
}

fn mark(label: Option<&str>, _: &[u8]) -> String {
    label.map_or_else(|| HIDDEN.into(), marker)
}

fn edit<L>(text: &mut String, found: Vec<(Range<usize>, L)>, mark: impl FnMut(L, &[u8]) -> String) {
    if let Cow::Owned(clean) = splice(text.as_bytes(), found, mark) {
        *text = String::from_utf8_lossy(&clean).into_owned();
    }
}

/// Whether text can be hidden on sight without hiding ordinary words and numbers.
pub fn is_distinct(text: &[u8]) -> bool {
    text.len() >= if is_wordlike(text) { 12 } else { 6 }
}

/// A line such as `apiVersion: v1`, which a private file shares with much that a module must read.
fn is_common_yaml(line: &[u8]) -> bool {
    static COMMON: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?x) ^ (?: -\x20+ )? (?:
                [A-Za-z_./-]+ : (?: \x20+ (?: true | false | null | ~ | "" | '' | \{\} | \[\] | [|>][+-]? | [01] ) )?
                | (?: apiVersion | kind | name | namespace | type | cluster | context | current-context ) : \x20+ \S+
            ) $"#,
        )
    });
    COMMON.is_match(line)
}

fn is_wordlike(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_lowercase() || b"-. ".contains(byte))
        || text.iter().all(|byte| !byte.is_ascii_alphabetic())
}

/// The names under an environment's `secrets` stand for sources, so only what is below them counts.
pub fn in_parts(environment: &mut Json, mut each: impl FnMut(&mut Json)) {
    let mut sources = environment.get_mut("secrets").map(Json::take);
    each(environment);
    sources.iter_mut().filter_map(Json::as_object_mut).flat_map(|all| all.values_mut()).for_each(each);
    if let Some(sources) = sources {
        environment["secrets"] = sources;
    }
}
