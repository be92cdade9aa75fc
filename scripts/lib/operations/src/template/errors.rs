//! Errors inside minijinja, and how they become the SDK's.

use std::fmt;

use garboard_sdk::Code;
use minijinja::{Error, ErrorKind};

use super::limits;

pub type Result<T> = std::result::Result<T, Error>;

/// Carries an error with its code through minijinja.
#[derive(Debug)]
struct Carried(garboard_sdk::Error);

impl fmt::Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Carried {}

pub fn carried(error: garboard_sdk::Error) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(Carried(error))
}

pub fn mistake(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

pub fn not_known(name: &str) -> garboard_sdk::Error {
    Code::Withheld.with(format!("`{name}` is not known until the apply"))
}

/// The error itself, and not those of the includes that led to it.
pub fn innermost(error: &Error) -> &Error {
    std::error::Error::source(error).and_then(|source| source.downcast_ref()).map_or(error, innermost)
}

/// Says what is wrong, but not where.
pub fn explain(error: &Error) -> garboard_sdk::Error {
    let error = innermost(error);
    if let Some(Carried(error)) = std::error::Error::source(error).and_then(|source| source.downcast_ref()) {
        return error.clone();
    }
    Code::Invalid.with(match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            format!("it takes more than the {} steps that a template may; shorten its loops", limits::STEPS)
        }
        (_, Some("recursion limit exceeded")) => {
            "includes or macros nest too deeply; does one of them use itself?".into()
        }
        (ErrorKind::SyntaxError, Some(detail)) => format!("syntax error: {detail}"),
        (ErrorKind::TemplateNotFound, Some(detail)) => {
            format!("{detail}; it is looked for beside the template, then beside the environment file")
        }
        (ErrorKind::UnknownFilter | ErrorKind::UnknownTest, Some(detail)) => {
            format!("{detail}; docs/templates.md lists those that there are")
        }
        (_, Some(detail)) => detail.into(),
        (kind, None) => kind.to_string(),
    })
}

/// The end of a sentence about a name that may be misspelt.
pub fn suggestion(name: &str, known: &[String]) -> String {
    let distances = known.iter().map(|known| (strsim::osa_distance(name, known), known));
    let nearest = distances.filter(|(distance, _)| (1..=(name.len() / 3).min(2)).contains(distance)).min();
    nearest.map(|(_, near)| format!("; did you mean `{near}`?")).unwrap_or_default()
}
