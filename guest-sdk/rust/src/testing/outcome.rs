//! What a run did.

use std::{collections::BTreeMap, fmt};

use garboard_sim::Made;

use crate::{Code, Error};

/// A change that was made, or in a plan withheld. Calls that found nothing to do are not among them.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// The stage that asked for it.
    pub stage: String,
    /// The node that it changed, if it changed one.
    pub node: Option<String>,
    /// A command's words; `write`, `mkdir`, `link` or `remove` and a path; `apply`, `patch`,
    /// `delete`, `create` or `evict` and `KIND NAMESPACE/NAME`; or a request's method and URL.
    pub what: String,
}

impl Change {
    pub(super) fn of(Made { task, node, summary, .. }: &Made) -> Self {
        let node = node.clone().filter(|node| node != garboard_gate::OPERATOR);
        Self { stage: task.stage.clone(), node, what: summary.clone() }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some(node) => write!(f, "{node}: {}", self.what),
            None => f.write_str(&self.what),
        }
    }
}

/// One stage, once or for one node.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct StageRun {
    /// The stage's name.
    pub stage: String,
    /// The node's name.
    pub node: Option<String>,
    /// How its last attempt ended. In a plan, `Withheld` is "known after apply".
    pub result: Result<(), Error>,
}

impl fmt::Display for StageRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some(node) => write!(f, "{} on {node}", self.stage),
            None => f.write_str(&self.stage),
        }
    }
}

/// The record of one run.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The first failure. If `stages` is empty, the settings were refused.
    pub error: Option<Error>,
    /// In the order in which they ran.
    pub stages: Vec<StageRun>,
    /// In order.
    pub changes: Vec<Change>,
    /// Every command and request that was answered, observations too, in the form of [`Change`].
    pub calls: Vec<String>,
    /// Lines such as `note: …`, `warn: …`, `step: …`, `table: …`, `output: …`, `destroy: …`, `disrupt: NODE`.
    pub reports: Vec<String>,
    /// For each node, the requests that were waited for one after another.
    pub round_trips: BTreeMap<String, usize>,
    /// How many calls went to the Kubernetes API.
    pub api_requests: usize,
}

impl Outcome {
    /// Panics if the run failed.
    #[track_caller]
    pub fn ok(self) -> Self {
        if let Some(error) = &self.error {
            let failed = self.stages.iter().find(|stage| stage.result.as_ref().err() == Some(error));
            let place = failed.map_or("the settings".into(), StageRun::to_string);
            panic!("the run failed at {place}: {error:?}");
        }
        self
    }

    /// The first failure. It panics if there is none.
    #[track_caller]
    pub fn failure(&self) -> &Error {
        self.error.as_ref().expect("the run succeeded")
    }

    /// The changes as lines, such as `wk-1: write /etc/motd`.
    pub fn changed(&self) -> Vec<String> {
        self.changes.iter().map(Change::to_string).collect()
    }

    /// The stages as lines, such as `join on wk-1`.
    pub fn order(&self) -> Vec<String> {
        self.stages.iter().map(StageRun::to_string).collect()
    }

    /// Those of `order` that a plan could not finish.
    pub fn known_after_apply(&self) -> Vec<String> {
        let is_withheld =
            |stage: &&StageRun| stage.result.as_ref().is_err_and(|error| error.code == Code::Withheld);
        self.stages.iter().filter(is_withheld).map(StageRun::to_string).collect()
    }

    /// Panics unless the run succeeded, changed nothing and left nothing "known after apply".
    #[track_caller]
    pub fn assert_unchanged(self) -> Self {
        let outcome = self.ok();
        assert!(outcome.changes.is_empty(), "the run changed {:#?}", outcome.changed());
        assert!(
            outcome.known_after_apply().is_empty(),
            "known after apply: {:?}",
            outcome.known_after_apply()
        );
        outcome
    }
}
