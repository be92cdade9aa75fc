//! The way of every change: a plan withholds it; otherwise it is journalled, made, and journalled again.

use std::sync::Arc;

use garboard_effect::{Change, ChangeKind, Code, Error, Event, OrCode, Result};
use garboard_shell::{Cause, Note};
use garboard_state::{ChangeOutcome, Record};

use crate::instance::Guest;
use crate::plan::{SHARED, files_of};
use crate::world::World;

/// The journal and a node's notes keep this much of a change's summary.
const LONGEST_SUMMARY: usize = 2000;

#[derive(Default)]
pub struct FollowUps {
    pub owes: Vec<String>,
    pub settles: Vec<String>,
}

/// What making a change gives.
pub trait Made: Send + 'static {
    /// Whether it shows the change, once made. Otherwise a change is shown as it begins.
    const SHOWS_ITSELF: bool = false;

    fn outcome(&self) -> ChangeOutcome {
        ChangeOutcome::Done
    }
}

impl Made for () {}
impl Made for garboard_effect::Answer {}
impl Made for serde_json::Value {}

impl Made for garboard_shell::Exit {
    fn outcome(&self) -> ChangeOutcome {
        ChangeOutcome::Exited(self.status)
    }
}

impl Guest {
    /// Gives `None` if a plan withheld the change. Once begun it runs to its end, whatever happens
    /// to the guest.
    pub(crate) async fn change<T: Made, F>(
        &self,
        change: Change,
        follow_ups: FollowUps,
        make: impl FnOnce(Arc<dyn World>, Note) -> F + Send + 'static,
    ) -> Result<Option<T>>
    where
        F: Future<Output = Result<T>> + Send,
    {
        self.refuse_if_stopped()?;
        let named =
            |names: Vec<String>| names.iter().map(|name| self.follow_up(name)).collect::<Result<Vec<_>>>();
        let (owes, settles) = (named(follow_ups.owes)?, named(follow_ups.settles)?);
        let standing = match &change.on {
            Some(node) => Some(self.standing(node).await?),
            None => None,
        };
        if self.run.plan.is_none() {
            self.excusing(self.care()?.before_change()).await?;
        }
        standing.iter().for_each(|standing| owes.iter().for_each(|name| standing.owed.lock().add(name)));
        let settled = settles.clone();
        let settle = || {
            standing
                .iter()
                .for_each(|standing| settled.iter().for_each(|name| standing.owed.lock().remove(name)))
        };

        if self.run.is_plan() {
            self.withhold(change)?;
            settle();
            return Ok(None);
        }

        let guest = self.share()?;
        let note = Note { owes, settles, cause: self.cause(), ..Note::default() };
        let making = async move { guest.journalled(change, note, make).await };
        let made = self.run.changes.spawn(self.changes.track_future(making)).await;
        let made = made.or_code(Code::Unknown, "making a change")??;
        if matches!(made.outcome(), ChangeOutcome::Done | ChangeOutcome::Exited(0)) {
            settle();
        }
        Ok(Some(made))
    }

    /// Shows a change that a plan does not make.
    pub(crate) fn withhold(&self, change: Change) -> Result<()> {
        self.refuse_if_stopped()?;
        self.spend_output(change.summary.len())?;
        if let Some(mut plan) = self.run.plan.as_ref().map(|plan| plan.lock()) {
            plan.behind.extend(change.on.iter().cloned().chain([SHARED.to_owned()]));
            if change.kind == ChangeKind::Command {
                plan.behind.extend(change.on.as_deref().map(files_of));
            }
            plan.is_incomplete |= matches!(change.kind, ChangeKind::Command | ChangeKind::Http);
        }
        self.tally.lock().changed = true;
        self.run.emit(Event::Change { task: self.task.clone(), change });
        Ok(())
    }

    async fn journalled<T: Made, F>(
        &self,
        change: Change,
        note: Note,
        make: impl FnOnce(Arc<dyn World>, Note) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (run, outlet) = (&self.run, &self.run.context.outlet);
        let journal = run.journal().ok_or_else(|| Code::Stopped.with("this run holds no lock"))?;
        let mut summary = outlet.redacted(change.summary.clone());
        let announced =
            Change { kind: change.kind, on: change.on.clone(), summary: summary.clone(), diff: None };
        summary.truncate(summary.floor_char_boundary(LONGEST_SUMMARY));
        let stored = Change { summary: summary.clone(), ..announced.clone() };
        let (on, leaves_note) = (change.on.clone(), change.on.is_some());
        let id = journal.intend(&self.task, &stored).await?;

        let result = match self.refuse_if_stopped() {
            Ok(()) => {
                run.running.lock().insert(id.clone(), (self.task.clone(), stored));
                run.world.announce(&self.task, &announced);
                if !T::SHOWS_ITSELF {
                    run.emit(Event::Change { task: self.task.clone(), change });
                }
                make(run.world.clone(), Note { id: id.clone(), summary, ..note }).await
            }
            Err(stopped) => Err(stopped),
        };
        self.resolved_rules.forget();
        let outcome = result.as_ref().map_or_else(outcome_of, Made::outcome);
        let message = result.as_ref().err().map(|error| outlet.redacted(error.message.clone()));
        run.running.lock().remove(&id);
        // A node keeps the note of a change whose end we missed, so the next run can still collect it.
        if outcome != ChangeOutcome::Unknown || !leaves_note {
            journal.record(Record::Result { id, outcome, message });
        }

        let mut tally = self.tally.lock();
        let is_refused = T::SHOWS_ITSELF && outcome == ChangeOutcome::Failed;
        tally.changed |= outcome != ChangeOutcome::NotStarted && !is_refused;
        match &result {
            Err(error) if error.code == Code::Unknown => tally.unknown = Some(error.clone()),
            // A node that refuses us has been claimed by another run.
            Err(error) if error.code == Code::Stopped && !run.is_stopped() => {
                let node = on.unwrap_or_default();
                let refusal = format!(
                    "another run has taken {node} over, or this one was unlocked, so it changes nothing more"
                );
                run.refusal.get_or_init(|| Code::Stopped.with(refusal));
                run.context.stop.cancel();
            }
            _ => {}
        }
        result
    }

    pub(crate) fn cause(&self) -> Cause {
        Cause { action: self.run.action.get().cloned().unwrap_or_default(), stage: self.task.stage.clone() }
    }

    /// Follow-ups of different workflows don't mix.
    pub(crate) fn follow_up(&self, name: &str) -> Result<String> {
        if name.is_empty() || name.len() > 100 {
            return Err(Code::Invalid.with("a follow-up's name is 1 to 100 bytes long"));
        }
        Ok(format!("{}/{name}", self.workflow.id))
    }
}

fn outcome_of(error: &Error) -> ChangeOutcome {
    match error.code {
        Code::Unreachable | Code::Stopped | Code::Denied | Code::Invalid => ChangeOutcome::NotStarted,
        Code::Timeout => ChangeOutcome::TimedOut,
        Code::Unknown => ChangeOutcome::Unknown,
        _ => ChangeOutcome::Failed,
    }
}
