//! The outcome of one guest instance, by what it did and how it ended.

use std::collections::BTreeSet;

use async_trait::async_trait;
use garboard_effect::{Code, Error, Instance, Outcome, Result, Verdict};

use crate::instance::{Guest, Tally};

impl Guest {
    /// Whether a plan's failure may be only because the stage looked where a change was withheld.
    fn is_excused(&self, error: &Error, looked_at: &BTreeSet<String>) -> bool {
        let Some(plan) = &self.run.plan else { return false };
        let is_about_the_world =
            matches!(error.code, Code::Failed | Code::Exited | Code::NotFound | Code::Timeout | Code::Busy);
        error.code == Code::Withheld || is_about_the_world && !plan.lock().behind.is_disjoint(looked_at)
    }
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
            self.warn(hushed.message.clone());
        }
        let outcome = match &error {
            None if unsure.is_some() => Outcome::AfterApply,
            None if changed => Outcome::Changed,
            None => Outcome::Unchanged,
            Some(error) if unknown.is_some() || error.code == Code::Unknown => Outcome::Unknown,
            Some(error) if error.code == Code::Waiting => Outcome::Waiting,
            Some(error) if error.code == Code::Stopped && self.run.is_stopped() => Outcome::Skipped,
            Some(error) if certain == Some(error.code) && error.code != Code::Withheld => Outcome::Failed,
            Some(error) if self.is_excused(error, &looked_at) => Outcome::AfterApply,
            Some(error) if read_too_early && error.code == Code::NotFound => Outcome::AfterApply,
            Some(_) => Outcome::Failed,
        };
        if let Some(plan) = self.run.plan.as_ref().filter(|_| outcome == Outcome::AfterApply) {
            plan.lock().is_incomplete |= error.is_some();
            self.run.stores.unfinished.lock().insert(self.workflow.id.clone());
        }
        Verdict { outcome, changed, error: error.or(unsure) }
    }
}
