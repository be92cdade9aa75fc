//! The gate, for one guest instance: what it has done so far, and the verdict on it.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use garboard_effect::{
    Care, Code, Deadline, Error, Event, Gate, Instance, Node, Outcome, Result, Scope, Task, Verdict,
};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use crate::RunGate;
use crate::capability::{LastWait, Lines};
use crate::run::Workflow;

#[derive(Default)]
pub struct Tally {
    pub changed: bool,
    /// A change whose outcome is unknown.
    pub unknown: Option<Error>,
    /// Why a plan showed a change without knowing that it is one.
    pub unsure: Option<Error>,
    pub denial: Option<Error>,
    /// A failure that no withheld change could explain.
    pub certain: Option<Code>,
    /// The machines that it looked at, or [`crate::plan::SHARED`].
    pub looked_at: BTreeSet<String>,
    /// The last key of this run that it read is missing, and only the apply might set it.
    pub read_too_early: bool,
    pub output_bytes: usize,
    pub secrets_made: usize,
    pub secret_bytes: usize,
    pub printed: Lines,
    pub last_wait: Option<LastWait>,
}

pub struct Guest {
    this: Weak<Self>,
    deadline: Option<Arc<Deadline>>,
    /// `None` while a module lists its stages.
    care: Option<Arc<dyn Care>>,
    pub(crate) gate: Arc<RunGate>,
    pub(crate) workflow: Arc<Workflow>,
    pub(crate) task: Task,
    pub(crate) has_every_stage: bool,
    pub(crate) tally: Mutex<Tally>,
    pub(crate) changes: TaskTracker,
}

impl Guest {
    pub(crate) fn new(gate: Arc<RunGate>, workflow: Arc<Workflow>, scope: Option<Scope>) -> Arc<Self> {
        let has_every_stage = scope.as_ref().is_none_or(|scope| scope.has_every_stage);
        let (task, deadline, care) = match scope {
            Some(Scope { task, deadline, care, .. }) => (task, Some(deadline), Some(care)),
            None => (Task { stage: workflow.id.clone(), node: None }, None, None),
        };
        let (tally, changes) = (Mutex::default(), TaskTracker::new());
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            deadline,
            care,
            gate,
            workflow,
            task,
            has_every_stage,
            tally,
            changes,
        })
    }

    pub(crate) fn share(&self) -> Result<Arc<Self>> {
        self.this.upgrade().ok_or_else(|| Code::Stopped.with("the stage has ended"))
    }

    pub(crate) fn care(&self) -> Result<&dyn Care> {
        let listing = "a module may use only the inventory and reports while it lists its stages";
        self.care.as_deref().ok_or_else(|| Code::Denied.with(listing))
    }

    /// Every call but the inventory and reports comes through here.
    pub(crate) async fn call<T>(&self, effect: impl Future<Output = Result<T>>) -> Result<T> {
        self.care()?;
        effect.await.inspect_err(|error| {
            if error.code == Code::Denied {
                self.tally.lock().denial.get_or_insert_with(|| error.clone());
            }
        })
    }

    pub(crate) fn refuse_if_stopped(&self) -> Result<()> {
        if self.gate.is_stopped() { Err(Error::stopped()) } else { Ok(()) }
    }

    /// The shorter of a wish and the time that the stage has left.
    pub(crate) fn time_left(&self, wish: Option<Duration>) -> Option<Duration> {
        self.deadline.iter().map(|deadline| deadline.left()).chain(wish).min()
    }

    pub(crate) fn time_spent_since(&self, start: Instant) -> Duration {
        self.deadline.as_ref().map_or_else(|| start.elapsed(), |deadline| deadline.spent_since(start))
    }

    /// For a wait that is none of the stage's time.
    pub(crate) async fn excusing<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        match &self.deadline {
            Some(deadline) => deadline.excusing(wait).await,
            None => wait.await,
        }
    }

    pub(crate) fn visible_node(&self, name: &str) -> Result<&Node> {
        let node = self.gate.context.node(name)?;
        if !node.matches_any(&self.workflow.nodes) {
            let id = &self.workflow.id;
            return Err(Code::Denied
                .with(format!("{id} may not use {name}, which is not among the workflow's `nodes`")));
        }
        Ok(node)
    }

    pub(crate) fn check_node(&self, name: &str, sudo: bool) -> Result<()> {
        self.workflow.grants.check_node(self.visible_node(name)?, sudo)
    }

    pub(crate) fn looks_at(&self, place: &str) {
        if self.gate.is_plan() {
            self.tally.lock().looked_at.insert(place.to_owned());
        }
    }

    pub(crate) fn has_withheld(&self) -> bool {
        self.gate.plan.as_ref().is_some_and(|plan| plan.lock().has_withheld())
    }

    pub(crate) fn plan_is_incomplete(&self) -> bool {
        self.gate.plan.as_ref().is_some_and(|plan| plan.lock().is_incomplete)
    }

    /// Marks a failure about the cluster as one that the apply would meet too, unless the plan can't know.
    pub(crate) fn for_certain(&self, error: Error) -> Error {
        if !self.plan_is_incomplete() {
            self.tally.lock().certain = Some(error.code);
        }
        error
    }

    /// Lets a plan show a change although it couldn't see what is there now.
    pub(crate) fn unless_withheld<T>(&self, seen: Result<T>) -> Result<Option<T>> {
        match seen {
            Err(error) if error.code == Code::Withheld => {
                self.tally.lock().unsure.get_or_insert(error);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Whether a plan's failure may be only because the stage looked where a change was withheld.
    fn is_excused(&self, error: &Error, looked_at: &BTreeSet<String>) -> bool {
        let Some(plan) = &self.gate.plan else { return false };
        let is_about_the_world =
            matches!(error.code, Code::Failed | Code::Exited | Code::NotFound | Code::Timeout | Code::Busy);
        error.code == Code::Withheld || is_about_the_world && !plan.lock().behind.is_disjoint(looked_at)
    }
}

/// Losing an observation's answer leaves nothing in doubt.
pub fn harmless(error: Error) -> Error {
    if error.code == Code::Unknown { Error { code: Code::Failed, ..error } } else { error }
}

#[async_trait]
impl Instance for Guest {
    async fn finish(&self, result: Result<()>) -> Verdict {
        self.changes.close();
        self.changes.wait().await;
        let Tally {
            changed, unknown, unsure, denial, certain, looked_at, read_too_early, mut printed, ..
        } = std::mem::take(&mut *self.tally.lock());
        printed.finish(|line| self.show_line(line));

        let error = result.err();
        // A guest may cope with these, but the operator still hears of them.
        for hushed in denial
            .iter()
            .chain(&unknown)
            .filter(|hushed| error.as_ref().is_none_or(|error| error.code != hushed.code))
        {
            self.gate.emit(Event::Warning { task: self.task.clone(), text: hushed.message.clone() });
        }
        let outcome = match &error {
            None if unsure.is_some() => Outcome::AfterApply,
            None if changed => Outcome::Changed,
            None => Outcome::Unchanged,
            Some(error) if unknown.is_some() || error.code == Code::Unknown => Outcome::Unknown,
            Some(error) if error.code == Code::Waiting => Outcome::Waiting,
            Some(error) if error.code == Code::Stopped && self.gate.is_stopped() => Outcome::Skipped,
            Some(error) if certain == Some(error.code) && error.code != Code::Withheld => Outcome::Failed,
            Some(error) if self.is_excused(error, &looked_at) => Outcome::AfterApply,
            Some(error) if read_too_early && error.code == Code::NotFound => Outcome::AfterApply,
            Some(_) => Outcome::Failed,
        };
        if let Some(plan) = self.gate.plan.as_ref().filter(|_| outcome == Outcome::AfterApply) {
            plan.lock().is_incomplete |= error.is_some();
            self.gate.stores.unfinished.lock().insert(self.workflow.id.clone());
        }
        Verdict { outcome, changed, error: error.or(unsure) }
    }
}
