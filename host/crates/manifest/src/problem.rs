//! Why a text can't be read, and where.

use garboard_effect::{Code, Error};

/// Both are counted from 1.
#[derive(Debug, Clone, Copy)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

impl Position {
    /// The position that follows `text`, which starts here.
    pub fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            None => Self { column: self.column + text.chars().count() as u64, ..self },
            Some((before, last)) => Self {
                line: self.line + 1 + before.bytes().filter(|byte| *byte == b'\n').count() as u64,
                column: 1 + last.chars().count() as u64,
            },
        }
    }
}

/// No cause holds any of the text, which may be a Secret's.
#[derive(Debug)]
pub enum Cause {
    Syntax { format: &'static str, detail: String },
    Invalid(&'static str),
    Limit(String),
}

#[derive(Debug)]
pub struct Problem {
    at: Position,
    cause: Cause,
}

impl Cause {
    pub fn at(self, at: Position) -> Problem {
        Problem { at, cause: self }
    }
}

impl Problem {
    pub fn is_syntax(&self) -> bool {
        matches!(self.cause, Cause::Syntax { .. })
    }

    pub fn into_error(self, is_secret: bool) -> Error {
        let error = match self.cause {
            Cause::Limit(message) => Code::Limit.with(message),
            Cause::Syntax { format, .. } if is_secret => Code::Invalid.with(format!("not valid {format}")),
            Cause::Syntax { format, detail } => Code::Invalid.with(format!("not valid {format}: {detail}")),
            Cause::Invalid(_) if is_secret => Code::Invalid.with("not a valid manifest"),
            Cause::Invalid(message) => Code::Invalid.with(message),
        };
        error.context(format_args!("line {}, column {}", self.at.line, self.at.column))
    }
}
