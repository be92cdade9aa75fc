//! What a journal holds.

use garboard_effect::{Change, Event, Result, Summary, Task};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::format::{Document, Unreadable, decode};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Journal {
    pub entries: Vec<Entry>,
    /// The last line was cut short, by a crash or a full disk, and is left out.
    pub truncated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub record: Record,
}

impl Document for Entry {
    const FORMAT: u32 = 1;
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
#[derive(Debug, Clone, PartialEq)]
pub struct Unfinished {
    pub id: String,
    pub run: String,
    pub task: Task,
    pub change: Change,
}

impl Journal {
    pub(crate) fn parse(bytes: &[u8], location: &str) -> Result<Self> {
        let mut journal = Self::default();
        for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
            if line.trim_ascii().is_empty() {
                continue;
            }
            match decode(line) {
                Ok(entry) => journal.entries.push(entry),
                Err(Unreadable::Damaged(_)) if !line.ends_with(b"\n") => journal.truncated = true,
                // Events grow within one format, and nothing depends on them.
                Err(Unreadable::Damaged(_)) if decode::<AnyEvent>(line).is_ok() => {}
                Err(unreadable) => {
                    let hint = "fix or delete that line, after looking at what it may have recorded";
                    return Err(unreadable.at(&format!("line {} of {location}", index + 1), hint));
                }
            }
        }
        Ok(journal)
    }
}

#[derive(Deserialize)]
struct AnyEvent {
    #[serde(rename = "record")]
    _record: EventRecord,
}

impl Document for AnyEvent {
    const FORMAT: u32 = Entry::FORMAT;
}

#[derive(Deserialize)]
struct EventRecord {
    #[serde(rename = "event")]
    _event: IgnoredAny,
}

pub(crate) fn torn_warning(run: &str) -> String {
    format!("the last line of run {run}'s journal was cut short, by a crash or a full disk, and is left out")
}
