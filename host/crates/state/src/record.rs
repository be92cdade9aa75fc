//! What a journal holds.

use garboard_effect::{Change, Event, Summary, Task};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Journal {
    pub entries: Vec<Entry>,
    /// The last line was cut short, by a crash or a full disk, and is left out.
    pub truncated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Entry {
    pub at: Timestamp,
    pub record: Record,
}

/// Callers record `Result` and `Event`. A [`Run`](crate::Run) writes the others itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    Began {
        run: String,
        user: String,
        machine: String,
        action: String,
        command_line: Vec<String>,
    },
    Intent {
        id: String,
        task: Task,
        change: Change,
    },
    /// Resolves an intent of this run or of an earlier one, whatever the outcome.
    Result {
        id: String,
        outcome: ChangeOutcome,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    /// Stored without its diff, if it has one.
    Event(Event),
    Ended(Summary),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeOutcome {
    Done,
    Exited(i32),
    NotStarted,
    Failed,
    TimedOut,
    Unknown,
}

/// An intent with no result.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Unfinished {
    pub id: String,
    pub run: String,
    pub task: Task,
    pub change: Change,
}
