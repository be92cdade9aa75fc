//! `line`: one line of a file that is otherwise left alone.

use super::{
    attributes::Attributes,
    destination::Destination,
    edit::{self, IfMissing, Pattern, Place},
    lines::Lines,
    paths,
};
use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Line {
    /// A relative path starts in the login user's home.
    pub path: String,
    /// The whole line, without its ending.
    pub text: Option<Value>,
    /// A regular expression. `text` replaces the last line that matches, or each one if `text` itself doesn't.
    #[serde(rename = "match")]
    #[schemars(extend("minLength" = 1))]
    pub pattern: Option<String>,
    /// Removes every line that matches, or without `match` that is `text`.
    #[serde(default)]
    pub absent: bool,
    /// A regular expression. A new line goes after the last one that matches [the end].
    #[schemars(extend("minLength" = 1))]
    pub after: Option<String>,
    /// A regular expression. A new line goes before the last one that matches; `BOF` is the file's start.
    #[schemars(extend("minLength" = 1))]
    pub before: Option<String>,
    /// Makes the file if it is missing.
    #[serde(default)]
    pub create: bool,
    /// In quotes, such as "0644" [as it is, or 0644].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// A user's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
    /// Shell that must accept the edited file before it is written. `%s` is a file that holds it.
    #[schemars(extend("minLength" = 1))]
    pub validate: Option<String>,
    /// Shows the edit in plans, although the file is private.
    #[serde(default)]
    pub show_diff: bool,
    /// Makes the file private, whatever its mode. It outranks `show_diff`.
    #[serde(default)]
    pub hide_diff: bool,
}

impl Line {
    fn destination(&self) -> Destination<'_> {
        let &Self { mode, show_diff, hide_diff, .. } = self;
        let attributes = Attributes::new(mode, &self.owner, &self.group);
        Destination { path: &self.path, attributes, validate: self.validate.as_deref(), show_diff, hide_diff }
    }

    fn edit(&self) -> Result<Edit<'_>> {
        let text = match self.text.as_ref().map(edit::lines_of).transpose()?.as_deref() {
            None => None,
            Some(&[line]) => Some(line),
            Some([]) => return Err(Error::in_settings("/text", "`text` is empty")),
            Some(_) => {
                return Err(Error::in_settings("/text", "`text` has several lines; use `block` for them"));
            }
        };
        let pattern = Pattern::of("match", self.pattern.as_deref())?;
        let place = Place::of(self.after.as_deref(), self.before.as_deref())?;
        match (text, pattern) {
            (_, Some(pattern)) if self.absent => Ok(Edit::RemoveMatching(pattern)),
            (Some(text), None) if self.absent => Ok(Edit::Remove(text)),
            (Some(text), pattern) => Ok(Edit::Set { text, pattern, place }),
            _ if self.absent => Err(Error::in_settings("", "`absent: true` needs `match` or `text`")),
            _ => Err(Error::in_settings("", "`line` needs `text` or `absent: true`")),
        }
    }
}

enum Edit<'a> {
    Set { text: &'a str, pattern: Option<Pattern>, place: Place },
    Remove(&'a str),
    RemoveMatching(Pattern),
}

impl Edit<'_> {
    fn make(&self, lines: &mut Lines) {
        match self {
            Self::Remove(text) => lines.remove_all(|line| line == text.as_bytes()),
            Self::RemoveMatching(pattern) => lines.remove_all(|line| pattern.matches(line)),
            Self::Set { text, pattern, place } => {
                let matches = |line: &[u8]| pattern.as_ref().is_some_and(|pattern| pattern.matches(line));
                match lines.find(matches).as_slice() {
                    [] if lines.iter().any(|line| line == text.as_bytes()) => {}
                    [] => place.insert(lines, &[text]),
                    [.., last] if matches(text.as_bytes()) => lines.set(*last, text),
                    // Replacing only the last would leave another for each later run to replace.
                    all => all.iter().for_each(|number| lines.set(*number, text)),
                }
            }
        }
    }
}

pub fn check(line: &Line) -> Result<()> {
    paths::check(&line.path)?;
    line.destination().check()?;
    IfMissing::of(line.create, line.absent)?;
    line.edit().map(drop)
}

pub fn converge(call: &Call, line: &Line) -> Result<Changed> {
    let wanted = line.edit()?;
    edit::converge(call, line.destination(), IfMissing::of(line.create, line.absent)?, |lines| {
        wanted.make(lines);
        Ok(())
    })
}
