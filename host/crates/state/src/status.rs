//! What `garboard status` shows.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use garboard_effect::{Disrupted, Event, Outcome, Result, Summary};
use jiff::Timestamp;

use crate::{
    Entry, Holder, Journal, Liveness, Pending, Record, Storage, Unfinished,
    ledger::{Ledger, Listing},
    record::torn_warning,
};

/// How many runs a status looks back, beside those that left something unfinished.
const RECENT_RUNS: usize = 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Status {
    pub holder: Option<Holder>,
    /// The recent runs, oldest first.
    pub runs: Vec<RunInfo>,
    /// The nodes that those runs touched, by name.
    pub nodes: BTreeMap<String, NodeStanding>,
    /// Every change with no recorded result, on a node or not. A live run's are among them.
    pub unfinished: Vec<Unfinished>,
    /// Of journals that are torn or can't be read, and of state that was left behind.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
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

#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a status holds only a few")]
pub enum Ending {
    /// It holds the lock, and is not known to be dead.
    Running,
    /// It was killed, or lost its way to the state.
    NeverEnded,
    Ended(Summary),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct NodeStanding {
    pub last: Option<LastStage>,
    /// Changes on this node with no recorded result.
    pub unfinished: Vec<Unfinished>,
    pub disrupted: Option<Disrupted>,
}

/// The last stage that started for a node.
#[derive(Debug, Clone, PartialEq)]
pub struct LastStage {
    pub run: String,
    pub stage: String,
    pub at: Timestamp,
    /// `None` if it has not ended.
    pub outcome: Option<Outcome>,
    pub error: Option<String>,
}

impl Storage {
    /// A journal that can't be read is a warning here, so that the rest still shows.
    pub async fn status(&self) -> Result<Status> {
        let (holder, listing, values) =
            tokio::join!(self.holder(), Listing::read(self.home()), self.values());
        let (mut status, listing) = (Status { holder: holder?, ..Status::default() }, listing?);
        match values.and_then(|values| Pending::read(&values)) {
            Ok(pending) => pending.disrupted.into_iter().for_each(|(node, disrupted)| {
                status.nodes.entry(node).or_default().disrupted = Some(disrupted)
            }),
            Err(error) => status.warnings.push(error.message),
        }
        let mut open = listing.open;
        let mut runs = listing.runs;
        if let Some(copies) = self.copies() {
            let copies = Listing::read(copies).await?;
            open.extend(copies.open);
            runs.extend(copies.runs);
        }
        let first_recent = runs.len().saturating_sub(RECENT_RUNS);
        let wanted =
            runs.into_iter().enumerate().filter(|(at, run)| *at >= first_recent || open.contains(run));
        let wanted: Vec<String> = wanted.map(|(_, run)| run).collect();
        let mut journals =
            stream::iter(wanted).map(|run| async { (self.journal(&run).await, run) }).buffered(4);

        let mut ledger = Ledger::default();
        while let Some((journal, run)) = journals.next().await {
            match journal {
                Ok(journal) => {
                    // A closed journal's intents are resolved, perhaps in a journal that is not read here.
                    let counts = |entry: &&Entry| {
                        open.contains(&run) || !matches!(entry.record, Record::Intent { .. })
                    };
                    journal.entries.iter().filter(counts).for_each(|entry| ledger.note(&run, &entry.record));
                    status.add(&run, journal);
                }
                Err(error) => status.warnings.push(error.message),
            }
        }
        status.unfinished = ledger.unfinished();
        for unfinished in &status.unfinished {
            if let Some(node) = unfinished.change.on.as_ref().or(unfinished.task.node.as_ref()) {
                status.nodes.entry(node.clone()).or_default().unfinished.push(unfinished.clone());
            }
        }
        status.warnings.extend(self.left_behind().await?);
        Ok(status)
    }
}

impl Status {
    fn add(&mut self, run: &str, journal: Journal) {
        let is_running = self.holder.as_ref().is_some_and(|holder| {
            holder.run == run && matches!(holder.liveness, Liveness::Running | Liveness::Elsewhere)
        });
        if journal.truncated && !is_running {
            self.warnings.push(torn_warning(run));
        }
        let Some(last_seen) = journal.entries.last().map(|entry| entry.at) else { return };
        let mut info = None;
        for Entry { at, record } in journal.entries {
            match record {
                Record::Began { run, user, machine, action, command_line } => {
                    let ending = if is_running { Ending::Running } else { Ending::NeverEnded };
                    info = Some(RunInfo {
                        run,
                        user,
                        machine,
                        action,
                        command_line,
                        started: at,
                        last_seen,
                        ending,
                    });
                }
                Record::Ended(summary) => {
                    if let Some(info) = &mut info {
                        info.ending = Ending::Ended(summary);
                    }
                }
                Record::Event(event) => self.follow(run, at, event),
                Record::Intent { .. } | Record::Result { .. } => {}
            }
        }
        self.runs.extend(info);
    }

    fn follow(&mut self, run: &str, at: Timestamp, event: Event) {
        let (task, outcome, error) = match event {
            Event::TaskStarted { task } => (task, None, None),
            Event::TaskEnded { task, outcome, error, .. } => (task, Some(outcome), error),
            _ => return,
        };
        let Some(node) = task.node else { return };
        let last = &mut self.nodes.entry(node).or_default().last;
        // The stages that a failure skipped must not hide it.
        let had_started = last.as_ref().is_some_and(|last| last.run == run && last.stage == task.stage);
        if outcome != Some(Outcome::Skipped) || had_started {
            let error = error.map(|error| error.message);
            *last = Some(LastStage { run: run.into(), stage: task.stage, at, outcome, error });
        }
    }
}

impl RunInfo {
    /// It ended, and left nothing failed, waiting or out of reach.
    pub fn succeeded(&self) -> bool {
        matches!(&self.ending, Ending::Ended(summary) if summary.failed + summary.waiting == 0
            && summary.unreachable.is_empty() && !summary.interrupted && summary.error.is_none())
    }
}
