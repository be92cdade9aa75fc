//! What is wrong with the input, collected so that one run reports all of it.

use std::collections::BTreeSet;

use garboard_effect::{Code, Error, Result};

use crate::{Location, suggest};

const SHOWN: usize = 20;
const KEPT: usize = 200;

/// One problem that ends the reading of its file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Problem {
    pub at: Location,
    pub message: String,
}

impl Location {
    pub(crate) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { at: self.clone(), message: message.into() }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Code::Invalid.with(problem.line())
    }
}

impl Problem {
    /// Control characters are escaped, since a message quotes its input and goes to a terminal.
    fn line(&self) -> String {
        let mut line = String::new();
        for character in format!("{}: {}", self.at, self.message).chars() {
            if character.is_control() || (character.is_whitespace() && character != ' ') {
                line.extend(character.escape_default());
            } else {
                line.push(character);
            }
        }
        line
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Problems {
    errors: BTreeSet<Problem>,
    warnings: BTreeSet<Problem>,
    /// Repeats count too: one bad value of a group is met again on each of its nodes.
    raised: usize,
}

impl Problems {
    pub fn add(&mut self, at: &Location, message: impl Into<String>) {
        self.keep(at.problem(message));
    }

    pub fn keep(&mut self, problem: Problem) {
        self.raised += 1;
        if self.errors.len() < KEPT {
            self.errors.insert(problem);
        }
    }

    /// Records a problem in a function that then has no value to give.
    pub fn refuse<T>(&mut self, at: &Location, message: impl Into<String>) -> Option<T> {
        self.add(at, message);
        None
    }

    pub fn take<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.keep(problem)).ok()
    }

    pub fn warn(&mut self, at: &Location, message: impl Into<String>) {
        if self.warnings.len() < SHOWN {
            self.warnings.insert(at.problem(message));
        }
    }

    pub fn count(&self) -> usize {
        self.raised
    }

    /// "did you mean", or else `otherwise`. Searching ends once there are more problems than anyone reads.
    pub fn hint<'a, S>(&self, word: &str, known: impl IntoIterator<Item = &'a S>, otherwise: &str) -> String
    where
        S: AsRef<str> + ?Sized + 'a,
    {
        match (self.raised < KEPT).then(|| suggest(word, known)).flatten() {
            Some(near) => format!("did you mean `{near}`?"),
            None => otherwise.to_owned(),
        }
    }

    /// The warnings, if there is no error.
    pub fn finish(self) -> Result<Vec<String>> {
        if self.errors.is_empty() {
            return Ok(self.warnings.iter().map(Problem::line).collect());
        }
        Err(self.error())
    }

    pub fn end_with(mut self, last: Problem) -> Error {
        self.errors.insert(last);
        self.error()
    }

    fn error(self) -> Error {
        let mut lines: Vec<_> = self.errors.iter().take(SHOWN).map(Problem::line).collect();
        if self.errors.len() > SHOWN {
            let at_least = if self.errors.len() >= KEPT { "at least " } else { "" };
            lines.push(format!("and {at_least}{} more", self.errors.len() - SHOWN));
        }
        Code::Invalid.with(lines.join("\n"))
    }
}

/// The user's text in backquotes, cut to fit a line.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}
