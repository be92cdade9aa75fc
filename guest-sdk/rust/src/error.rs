//! The error that crosses the border between host and guest, in both directions.

use std::fmt;

use crate::{Json, json};

/// What stages and host calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a stage did not succeed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Code {
    /// It was tried and did not work.
    Failed,
    /// A checked command ended with a status other than 0.
    Exited,
    /// The request or the settings make no sense.
    Invalid,
    /// The module lacks a permission.
    Denied,
    /// The thing is known not to exist.
    NotFound,
    /// Somebody else changed it first.
    Conflict,
    /// Refused for now, as by a disruption budget.
    Busy,
    /// It did not start.
    Unreachable,
    /// Time ran out; a command's processes were ended.
    Timeout,
    /// It may or may not have happened.
    Unknown,
    /// A plan can't know this before the apply.
    Withheld,
    /// A person must act first.
    Waiting,
    /// A stated limit was passed.
    Limit,
    /// The run was interrupted or lost its lock.
    Stopped,
}

const NAMES: [(Code, &str); 14] = [
    (Code::Failed, "failed"),
    (Code::Exited, "exited"),
    (Code::Invalid, "invalid"),
    (Code::Denied, "denied"),
    (Code::NotFound, "not-found"),
    (Code::Conflict, "conflict"),
    (Code::Busy, "busy"),
    (Code::Unreachable, "unreachable"),
    (Code::Timeout, "timeout"),
    (Code::Unknown, "unknown"),
    (Code::Withheld, "withheld"),
    (Code::Waiting, "waiting"),
    (Code::Limit, "limit"),
    (Code::Stopped, "stopped"),
];

impl Code {
    /// A code that this SDK doesn't know counts as `Failed`.
    pub fn parse(text: &str) -> Self {
        NAMES.iter().find(|(_, name)| *name == text).map_or(Self::Failed, |(code, _)| *code)
    }

    /// The name in the WIT.
    pub fn as_str(self) -> &'static str {
        NAMES.iter().find(|(code, _)| *code == self).map_or("failed", |(_, name)| name)
    }

    /// An error with this code.
    pub fn with(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), details: None }
    }
}

/// A code, a message and details. `?` makes one of any standard error, with the code `Failed`.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    /// What the host does next depends on it, so pass it on.
    pub code: Code,
    /// Names the subject, the cause and, where there is one, the next step.
    pub message: String,
    /// For a command, `{"command", "status", "output"}`; for Kubernetes, its Status object.
    pub details: Option<Json>,
}

impl Error {
    /// A mistake in the settings. From the JSON pointer, the host finds the line.
    pub fn in_settings(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Code::Invalid.with(message).with_details(json!({ "pointer": pointer.into() }))
    }

    /// Puts what was being attempted in front of the message.
    pub fn context(mut self, attempt: impl fmt::Display) -> Self {
        self.message = format!("{attempt}: {}", self.message);
        self
    }

    /// Replaces the details.
    pub fn with_details(mut self, details: Json) -> Self {
        self.details = Some(details);
        self
    }

    /// Whether looking again later could give another answer. It never makes a change safe to repeat.
    pub fn may_pass(&self) -> bool {
        use Code::{Busy, Conflict, Exited, Failed, NotFound, Timeout, Unknown, Unreachable};
        matches!(self.code, Failed | Exited | NotFound | Conflict | Busy | Unreachable | Timeout | Unknown)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(cause: E) -> Self {
        Code::Failed.with(chain(&cause))
    }
}

fn chain(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", chain(source)),
        None => error.to_string(),
    }
}

/// Says what was being attempted, keeping the code and the details.
pub trait Context<T>: Sized {
    /// For `None`, the text is the whole message.
    fn context(self, attempt: impl fmt::Display) -> Result<T> {
        self.with_context(|| attempt)
    }

    /// Like `context`, making the text only if it is needed.
    fn with_context<D: fmt::Display>(self, attempt: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn with_context<D: fmt::Display>(self, attempt: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|cause| cause.into().context(attempt()))
    }
}

impl<T> Context<T> for Option<T> {
    fn with_context<D: fmt::Display>(self, attempt: impl FnOnce() -> D) -> Result<T> {
        self.ok_or_else(|| Code::Failed.with(attempt().to_string()))
    }
}

/// `None` in place of the error `NotFound`.
pub fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == Code::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// For a preflight: one error with a line for each failure, and what its command printed. An error
/// that is no finding, such as `Denied` or `Stopped`, is passed on alone.
pub fn all_problems<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<()> {
    let mut lines: Vec<String> = Vec::new();
    for error in results.into_iter().filter_map(Result::err) {
        if !error.may_pass() && error.code != Code::Invalid {
            return Err(error);
        }
        // A missing program or key also fails each check that needs it.
        if lines.iter().all(|line| !error.message.contains(line)) {
            let output = error.details.as_ref().and_then(|details| details["output"].as_str());
            lines.push(format!("{}\n{}", error.message, output.unwrap_or_default()).trim_end().into());
        }
    }
    if lines.is_empty() { Ok(()) } else { Err(Code::Failed.with(lines.join("\n"))) }
}

/// Returns an error: `bail!("no {thing}")`, or with a code, `bail!(Code::Waiting, "merge {url}")`.
#[macro_export]
macro_rules! bail {
    ($format:literal $($arguments:tt)*) => {
        return Err($crate::Code::Failed.with(format!($format $($arguments)*)))
    };
    ($code:expr, $($message:tt)+) => {
        return Err($crate::Code::with($code, format!($($message)+)))
    };
}

/// Returns an error, as [`bail!`] does, unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::bail!($($error)+);
        }
    };
}
