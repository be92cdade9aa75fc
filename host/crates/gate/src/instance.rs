//! The gate, for one guest instance: what it has done so far.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use garboard_effect::{Care, Code, Deadline, Error, Event, Node, Result, Scope, Task};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use crate::grants::local::ResolvedRules;
use crate::lines::{Line, Lines};
use crate::run_state::{RunState, Workflow};
use crate::secrets::FRAGMENT;
use crate::standing::Standing;

/// What each report costs on top of its text, so that empty ones are bounded too.
pub const REPORT_BYTES: usize = 64;

pub struct LastWait {
    pub what: String,
    pub seen: String,
    pub shown: Instant,
}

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
    pub(crate) run: Arc<RunState>,
    pub(crate) workflow: Arc<Workflow>,
    pub(crate) task: Task,
    pub(crate) has_every_stage: bool,
    pub(crate) tally: Mutex<Tally>,
    pub(crate) changes: TaskTracker,
    pub(crate) resolved_rules: ResolvedRules,
}

impl Guest {
    pub(crate) fn new(run: Arc<RunState>, workflow: Arc<Workflow>, scope: Option<Scope>) -> Arc<Self> {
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
            run,
            workflow,
            task,
            has_every_stage,
            tally,
            changes,
            resolved_rules: ResolvedRules::default(),
        })
    }

    pub(crate) fn share(&self) -> Result<Arc<Self>> {
        self.this.upgrade().ok_or_else(|| Code::Stopped.with("the stage has ended"))
    }

    pub(crate) fn is_listing(&self) -> bool {
        self.care.is_none()
    }

    pub(crate) fn care(&self) -> Result<&dyn Care> {
        let listing =
            "a module may use only the inventory, reports and reads of local files while it lists its stages";
        self.care.as_deref().ok_or_else(|| Code::Denied.with(listing))
    }

    /// Every call that a listing may not make comes through here.
    pub(crate) async fn call<T>(&self, effect: impl Future<Output = Result<T>>) -> Result<T> {
        self.care()?;
        effect.await.inspect_err(|error| {
            if error.code == Code::Denied {
                self.tally.lock().denial.get_or_insert_with(|| error.clone());
            }
        })
    }

    pub(crate) fn refuse_if_stopped(&self) -> Result<()> {
        if self.run.is_stopped() { Err(Error::stopped()) } else { Ok(()) }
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
        let node = self.run.context.node(name)?;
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
        if self.run.is_plan() {
            self.tally.lock().looked_at.insert(place.to_owned());
        }
    }

    pub(crate) fn has_withheld(&self) -> bool {
        self.run.plan.as_ref().is_some_and(|plan| plan.lock().has_withheld())
    }

    pub(crate) fn plan_is_incomplete(&self) -> bool {
        self.run.plan.as_ref().is_some_and(|plan| plan.lock().is_incomplete)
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

    /// Waiting for an earlier run's changes takes none of the stage's time.
    pub(crate) async fn standing(&self, node: &str) -> Result<Arc<Standing>> {
        let known = self.run.standings.lock().get(node).filter(|standing| standing.is_known()).cloned();
        match known {
            Some(standing) => Ok(standing),
            None => self.excusing(self.run.standing(node)).await,
        }
    }

    pub(crate) fn warn(&self, text: String) {
        self.run.emit(Event::Warning { task: self.task.clone(), text });
    }

    pub(crate) fn spend_output(&self, bytes: usize) -> Result<()> {
        let (mut tally, limit) = (self.tally.lock(), self.workflow.limits.output_bytes);
        tally.output_bytes = tally.output_bytes.saturating_add(bytes + REPORT_BYTES);
        if tally.output_bytes > limit {
            return Err(Code::Limit.with(format!(
                "the stage reported more than {limit} bytes; raise `limits: {{ output }}` if that is meant"
            )));
        }
        Ok(())
    }

    pub(crate) fn show_line(&self, line: Line) {
        self.run.emit(Event::Output { task: self.task.clone(), text: self.redacted_line(line) });
    }

    pub(crate) fn redacted_line(&self, line: Line) -> String {
        // Redacted as bytes first, since decoding would change a secret that isn't UTF-8.
        let mut bytes = self.run.vault().redactor().redact_line(&line.text, line.private).into_owned();
        if line.is_cut {
            bytes.truncate(bytes.len().saturating_sub(FRAGMENT));
            bytes.extend_from_slice(b" [cut]");
        }
        String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned()
    }
}

/// Losing an observation's answer leaves nothing in doubt.
pub fn harmless(error: Error) -> Error {
    if error.code == Code::Unknown { Error { code: Code::Failed, ..error } } else { error }
}
