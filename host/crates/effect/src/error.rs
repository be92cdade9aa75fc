//! The one error that crosses the border between host and guest, in both directions.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// wit/types.wit says what each code means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Exited,
    Invalid,
    Denied,
    NotFound,
    Conflict,
    Busy,
    Unreachable,
    Timeout,
    Unknown,
    Withheld,
    Waiting,
    Limit,
    Stopped,
    #[serde(other)]
    Failed,
}

impl Code {
    /// Any text is a code: one that this host doesn't know counts as `failed`.
    pub fn parse(text: &str) -> Self {
        serde_json::from_value(text.into()).unwrap_or(Self::Failed)
    }

    pub fn with(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), details: None }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// Names the subject, the cause and, where there is one, the next step.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<serde_json::Value>,
}

impl Error {
    /// For a wait that ends because the run does.
    pub fn stopped() -> Self {
        Code::Stopped.with("the run was stopped")
    }

    /// There is no kubeconfig. By the reason, a module tells that from a cluster that doesn't answer.
    pub fn no_connection(message: impl Into<String>) -> Self {
        Code::Unreachable.with(message.into()).with_details(serde_json::json!({ "reason": "NoConnection" }))
    }

    /// Puts what was being attempted in front of the message.
    pub fn context(mut self, attempt: impl fmt::Display) -> Self {
        self.message = format!("{attempt}: {}", self.message);
        self
    }

    pub fn with_details(mut self, details: serde_json::Value) -> Self {
        self.details = Some(details);
        self
    }
}

/// Gives another library's error a code, and the attempt that it came from.
pub trait OrCode<T> {
    fn or_code(self, code: Code, attempt: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> OrCode<T> for Result<T, E> {
    fn or_code(self, code: Code, attempt: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| code.with(format!("{attempt}: {cause}")))
    }
}
