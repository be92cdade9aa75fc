//! What `garboard status` shows.

use std::collections::BTreeMap;

use garboard_effect::{Outcome, Summary};
use jiff::Timestamp;
use serde::Serialize;

use crate::{Holder, Unfinished};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Status {
    pub holder: Option<Holder>,
    /// The recent runs, oldest first.
    pub runs: Vec<RunInfo>,
    /// The nodes that those runs touched, by name.
    pub nodes: BTreeMap<String, NodeStanding>,
    /// Every change with no recorded result, on a node or not. A live run's are among them.
    pub unfinished: Vec<Unfinished>,
    /// The command line of the last run that failed or never ended, unless a later run made up for it.
    pub resume: Option<Vec<String>>,
    /// Journals that are torn or can't be read.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RunInfo {
    pub run: String,
    pub user: String,
    pub machine: String,
    pub action: String,
    pub command_line: Vec<String>,
    pub started: Timestamp,
    /// The time of its last entry.
    pub last_seen: Timestamp,
    pub ending: Ending,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// It holds the lock, and is not known to be dead.
    Running,
    /// It was killed, or lost its way to the state.
    NeverEnded,
    Ended(Summary),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct NodeStanding {
    pub last: Option<LastStage>,
    /// Changes on this node with no recorded result.
    pub unfinished: Vec<Unfinished>,
}

/// The last stage that started for a node.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LastStage {
    pub run: String,
    pub stage: String,
    pub at: Timestamp,
    /// `None` if it has not ended.
    pub outcome: Option<Outcome>,
    pub error: Option<String>,
}
