//! Which intents lack a result, and so which journals are still needed.
//!
//! A journal is *open*, and has a mark beside it, until nothing in it matters to a later run. A run
//! reads only the open ones, and only the others are ever pruned.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use garboard_effect::Result;

use crate::{
    Record, Unfinished,
    backend::{Backend, journal_file},
    run_id::is_run_id,
};

/// The journals of this many runs are kept, and older ones for as long as they are open.
pub const KEPT_RUNS: usize = 200;

pub(crate) fn intent_id(run: &str, number: u64) -> String {
    format!("{run}-{number}")
}

fn run_of(intent: &str) -> Option<&str> {
    intent.rsplit_once('-').map(|(run, _)| run)
}

#[derive(Default)]
pub(crate) struct Listing {
    pub runs: BTreeSet<String>,
    pub open: BTreeSet<String>,
}

impl Listing {
    pub async fn read(backend: &dyn Backend) -> Result<Self> {
        let mut listing = Self::default();
        for name in backend.journal_names().await? {
            match name.rsplit_once('.').filter(|(run, _)| is_run_id(run)) {
                Some((run, "jsonl")) => listing.runs.insert(run.into()),
                Some((run, "open")) => listing.open.insert(run.into()),
                _ => continue,
            };
        }
        Ok(listing)
    }

    /// Makes room for one more run.
    pub async fn prune(&self, backend: &dyn Backend) -> Result<()> {
        let old = self.runs.iter().rev().skip(KEPT_RUNS - 1).filter(|run| !self.open.contains(*run));
        let old: Vec<_> = old.map(|run| journal_file(run)).collect();
        backend.remove(&old).await
    }
}

/// Journals may be noted in any order, since operators' clocks may not agree on it.
#[derive(Default)]
pub(crate) struct Ledger {
    /// By id, with the order in which they were noted.
    unresolved: BTreeMap<String, (usize, Unfinished)>,
    intents: usize,
    /// Results that were noted before their intents.
    early: HashSet<String>,
    /// Each journal, and the other runs whose intents it resolves.
    resolves: BTreeMap<String, BTreeSet<String>>,
}

impl Ledger {
    pub fn include(&mut self, run: &str) {
        self.resolves.entry(run.into()).or_default();
    }

    pub fn note(&mut self, run: &str, record: &Record) {
        match record {
            Record::Intent { id, task, change } if !self.early.contains(id) => {
                let intent = Unfinished {
                    id: id.clone(),
                    run: run.into(),
                    task: task.clone(),
                    change: change.clone(),
                };
                self.intents += 1;
                self.unresolved.insert(id.clone(), (self.intents, intent));
            }
            Record::Result { id, .. } => {
                if self.unresolved.remove(id).is_none() {
                    self.early.insert(id.clone());
                }
                if let Some(other) = run_of(id).filter(|other| *other != run) {
                    self.resolves.entry(run.into()).or_default().insert(other.into());
                }
            }
            _ => {}
        }
    }

    pub fn unfinished(&self) -> Vec<Unfinished> {
        let mut intents: Vec<_> = self.unresolved.values().collect();
        intents.sort_by_key(|(order, _)| order);
        intents.into_iter().map(|(_, intent)| intent.clone()).collect()
    }

    /// The runs whose journals hold no unresolved intent, and no result for a journal that stays open.
    pub fn settled(&self) -> Vec<String> {
        let mut needed: BTreeSet<&String> = self.unresolved.values().map(|(_, intent)| &intent.run).collect();
        while let Some((run, _)) = self
            .resolves
            .iter()
            .find(|(run, others)| !needed.contains(run) && others.iter().any(|other| needed.contains(other)))
        {
            needed.insert(run);
        }
        self.resolves.keys().filter(|run| !needed.contains(run)).cloned().collect()
    }
}
