//! The one stream that every view shows. Its JSON form is what `--json` prints, so it only grows.

use serde::{Deserialize, Serialize};

use crate::Error;

/// One stage for one node, or a stage that runs once.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Task {
    /// The full name, `ID/STAGE`.
    pub stage: String,
    pub node: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Unchanged,
    /// In a plan: would change.
    Changed,
    /// A plan can't tell before the apply.
    AfterApply,
    /// It needs a person.
    Waiting,
    /// Never started, or stopped by an interruption.
    Skipped,
    Failed,
    /// A change may or may not have happened.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Command,
    File,
    Kubernetes,
    Http,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub kind: ChangeKind,
    /// The node that it is made on, which need not be the task's.
    pub on: Option<String>,
    /// One line, such as `write /etc/motd (mode 0644 -> 0600)` or `run sudo systemctl restart chrony`.
    pub summary: String,
    /// Hunks of a unified diff, without the two file lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// The counts are of tasks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub run: String,
    pub action: String,
    pub plan: bool,
    pub changed: usize,
    pub unchanged: usize,
    /// With the unknown ones.
    pub failed: usize,
    pub unknown: usize,
    pub after_apply: usize,
    pub waiting: usize,
    pub skipped: usize,
    /// Nodes that `--skip-unreachable` left out.
    pub unreachable: Vec<String>,
    pub interrupted: bool,
    pub milliseconds: u64,
    /// Why the run as a whole could not start or go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl Summary {
    /// Adds tasks that ended this way. An unknown one counts as failed too.
    pub fn count(&mut self, outcome: Outcome, tasks: usize) {
        *match outcome {
            Outcome::Unchanged => &mut self.unchanged,
            Outcome::Changed => &mut self.changed,
            Outcome::AfterApply => &mut self.after_apply,
            Outcome::Waiting => &mut self.waiting,
            Outcome::Skipped => &mut self.skipped,
            Outcome::Failed => &mut self.failed,
            Outcome::Unknown => {
                self.unknown += tasks;
                &mut self.failed
            }
        } += tasks;
    }
}

/// Text in an event is redacted, but may hold any character: each view escapes it for its medium.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    RunStarted {
        run: String,
        environment: String,
        action: String,
        plan: bool,
        stages: Vec<String>,
    },
    /// Sent before the first use of a Kubernetes cluster, and again if a workflow publishes another way to one.
    Cluster {
        server: String,
        /// In the environment's own kubeconfig.
        context: Option<String>,
        /// The node that the server is dialled from.
        via: Option<String>,
    },
    /// In a rolling group, once for each batch. `nodes` is empty for a stage that runs once.
    StageStarted {
        stage: String,
        nodes: Vec<String>,
    },
    TaskStarted {
        #[serde(flatten)]
        task: Task,
    },
    Step {
        #[serde(flatten)]
        task: Task,
        text: String,
    },
    Progress {
        #[serde(flatten)]
        task: Task,
        done: u64,
        total: u64,
    },
    /// Sent when what was last seen changes, and every 30 seconds.
    Waiting {
        #[serde(flatten)]
        task: Task,
        what: String,
        last_seen: String,
        seconds_left: u64,
    },
    /// A line that a command or the guest printed.
    Output {
        #[serde(flatten)]
        task: Task,
        text: String,
    },
    /// The task's stage is empty for what concerns the whole run, here and in `Warning`.
    Note {
        #[serde(flatten)]
        task: Task,
        text: String,
    },
    Warning {
        #[serde(flatten)]
        task: Task,
        text: String,
    },
    Table {
        #[serde(flatten)]
        task: Task,
        title: String,
        header: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// Sent as a change starts, or as a plan withholds it.
    Change {
        #[serde(flatten)]
        task: Task,
        #[serde(flatten)]
        change: Change,
    },
    Retry {
        #[serde(flatten)]
        task: Task,
        attempt: u32,
        error: Error,
    },
    TaskEnded {
        #[serde(flatten)]
        task: Task,
        outcome: Outcome,
        milliseconds: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<Error>,
    },
    Summary(Summary),
}
