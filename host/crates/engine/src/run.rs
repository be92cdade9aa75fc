//! What the tasks of a run share, and the count of how they went.

use std::{collections::HashSet, sync::Arc, time::Duration};

use garboard_effect::{Error, Event, Gate, Outcome, Summary, Task};
use parking_lot::{Mutex, MutexGuard};

use crate::{carry_over::CarryOver, consent::Asker, disruption::Slots, script::Script, step::Step};

pub(crate) struct Run {
    pub script: Script,
    pub gate: Arc<dyn Gate>,
    pub asker: Arc<Asker>,
    pub slots: Arc<Slots>,
    pub carry_over: CarryOver,
    progress: Mutex<Progress>,
}

#[derive(Default)]
pub(crate) struct Progress {
    pub summary: Summary,
    /// No further stage starts.
    pub halted: bool,
    /// Left out by `--skip-unreachable`.
    pub unreachable: HashSet<String>,
    /// They failed a `keep_going` stage.
    pub dropped: HashSet<String>,
    /// The workflows of which a plan could not finish a stage.
    pub uncertain: HashSet<String>,
}

impl Run {
    pub fn new(script: Script, gate: Arc<dyn Gate>, asker: Arc<Asker>) -> Arc<Self> {
        let slots = Arc::new(Slots::new(script.disruption, &script.nodes, gate.clone()));
        Arc::new(Self {
            script,
            gate,
            asker,
            slots,
            carry_over: CarryOver::default(),
            progress: Mutex::default(),
        })
    }

    /// Goes on with another script, and all that this run has found.
    pub fn followed_by(&self, script: Script) -> Arc<Self> {
        let next = Self::new(script, self.gate.clone(), self.asker.clone());
        *next.progress() = std::mem::take(&mut self.progress());
        next.slots.follow(&self.slots);
        next
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock()
    }

    pub fn is_over(&self) -> bool {
        self.gate.is_stopped() || self.progress().halted
    }

    pub fn warn(&self, text: String) {
        self.gate.emit(Event::Warning { task: Task::default(), text });
    }

    /// Counts and announces a task's end, and decides whether the run goes on.
    pub fn ended(
        &self,
        step: &Step,
        node: Option<&str>,
        outcome: Outcome,
        took: Duration,
        error: Option<Error>,
    ) {
        let mut progress = self.progress();
        progress.summary.count(outcome, 1);
        match outcome {
            Outcome::Unchanged | Outcome::Changed => {}
            Outcome::AfterApply => _ = progress.uncertain.insert(step.member.id.clone()),
            Outcome::Failed | Outcome::Unknown if step.stage.keep_going && step.rolling.is_none() => {
                progress.dropped.extend(node.map(str::to_owned));
            }
            Outcome::Waiting | Outcome::Skipped | Outcome::Failed | Outcome::Unknown => {
                progress.halted = true
            }
        }
        drop(progress);
        let task = Task { stage: step.name.clone(), node: node.map(str::to_owned) };
        self.gate.emit(Event::TaskEnded { task, outcome, milliseconds: milliseconds(took), error });
    }
}

pub(crate) fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}
