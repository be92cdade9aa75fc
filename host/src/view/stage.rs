//! A stage that is under way: what its tasks are doing, and how those that ended went.

use std::{collections::HashMap, time::Instant};

use garboard_effect::Outcome;

use super::{changes::Changes, page::Tone};

#[derive(Default)]
pub struct Activity {
    /// In whole seconds from the stage's start.
    pub started: u64,
    pub doing: String,
    pub progress: Option<(u64, u64)>,
}

pub struct OpenStage {
    pub name: String,
    /// `None` if its tasks came unannounced, as skipped ones may.
    pub nodes: Option<Vec<String>>,
    pub started: Instant,
    /// By node. A stage that runs once has the empty name.
    pub running: HashMap<String, Activity>,
    pub tally: Tally,
    pub changes: Changes,
    pub longest: u64,
}

impl OpenStage {
    pub fn new(name: String, nodes: Option<Vec<String>>) -> Self {
        let (running, tally, changes) = Default::default();
        Self { name, nodes, started: Instant::now(), running, tally, changes, longest: 0 }
    }

    pub fn tasks(&self) -> Option<usize> {
        self.nodes.as_ref().map(|nodes| nodes.len().max(1))
    }
}

/// How many tasks ended in each way.
#[derive(Default)]
pub struct Tally(std::collections::BTreeMap<Outcome, usize>);

impl Tally {
    pub fn add(&mut self, outcome: Outcome) {
        *self.0.entry(outcome).or_default() += 1;
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    /// The outcome that most needs the reader's eye.
    pub fn worst(&self) -> Option<Outcome> {
        self.0.keys().copied().max_by_key(|outcome| (*outcome != Outcome::Skipped, *outcome))
    }

    pub fn is_mixed(&self) -> bool {
        self.0.len() > 1
    }

    /// `1 failed, 2 changed`.
    pub fn describe(&self, plan: bool) -> String {
        let parts =
            self.0.iter().rev().map(|(outcome, tasks)| format!("{tasks} {}", label(*outcome, plan).1));
        parts.collect::<Vec<_>>().join(", ")
    }
}

pub fn label(outcome: Outcome, plan: bool) -> (Tone, &'static str) {
    match outcome {
        Outcome::Unchanged => (Tone::Good, "unchanged"),
        Outcome::Changed if plan => (Tone::Notice, "to change"),
        Outcome::Changed => (Tone::Notice, "changed"),
        Outcome::AfterApply => (Tone::Info, "after apply"),
        Outcome::Waiting => (Tone::Notice, "waiting"),
        Outcome::Skipped => (Tone::Faint, "skipped"),
        Outcome::Failed => (Tone::Bad, "failed"),
        Outcome::Unknown => (Tone::Bad, "unknown"),
    }
}
