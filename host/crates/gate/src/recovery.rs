//! Before any guest touches a node, what earlier runs left there is waited for and journalled.
//!
//! Results are never replayed to a guest: it runs again, and looks again.

use std::sync::Arc;
use std::time::Instant;

use garboard_effect::{Code, OrCode, Result};
use garboard_shell::{Earlier, EarlierResult};
use garboard_state::{ChangeOutcome, Pending, Record, Run, Unfinished};
use tokio_util::task::AbortOnDropHandle;

use crate::run_state::RunState;
use crate::standing::Standing;

impl RunState {
    /// Connects on first use. A failure isn't kept, so a stage can wait for a node that is booting.
    pub(crate) async fn standing(&self, node: &str) -> Result<Arc<Standing>> {
        let standing = self.standings.lock().entry(node.to_owned()).or_default().clone();
        if !standing.is_known() {
            let asked = Instant::now();
            let attempt = || standing.attempts.make(asked, self.recover(node, &standing));
            let recovering = standing.recovered.get_or_try_init(attempt);
            let stopped = || Code::Stopped.with(format!("the run was stopped before {node} was ready"));
            self.context.stop.run_until_cancelled(recovering).await.ok_or_else(stopped)??;
        }
        Ok(standing)
    }

    async fn recover(&self, node: &str, standing: &Standing) -> Result<()> {
        // In a task of its own: a handshake needs a deep stack, and each guest would keep those pages.
        let (world, name, claim) = (self.world.clone(), node.to_owned(), !self.is_plan());
        let recovering =
            AbortOnDropHandle::new(tokio::spawn(async move { world.recover(&name, claim).await }));
        let recovered = recovering.await.or_code(Code::Failed, format_args!("connecting to {node}"))??;
        {
            let owed = &mut *standing.owed.lock();
            (owed.names, owed.causes, owed.stranded) = (recovered.owed, recovered.causes, recovered.stranded);
        }
        let Some(journal) = self.journal() else {
            for Earlier { run, summary, .. } in
                recovered.changes.iter().filter(|change| change.result == EarlierResult::Running)
            {
                let text = format!(
                    "run {run} is still making a change here, so this plan may be out of date: {summary}"
                );
                self.context.outlet.warn(Some(node), text);
            }
            return Ok(());
        };
        let is_unfinished = |id: &str| journal.unfinished().iter().any(|change| change.id == id);
        // A note that a power cut has emptied tells nothing. If its change was unfinished, the journal says so.
        for change in recovered.changes.iter().filter(|change| !change.run.is_empty()) {
            // A note whose result was journalled before is only waiting to be deleted. A colleague's
            // run, in another store, is news, and so is what a damaged journal has lost.
            if is_unfinished(&change.id) || !self.has_intent(change).await {
                self.collect(journal, node, change);
            }
        }
        // Nobody has seen that failure, which would have stopped a whole run.
        let has_failed = |change: &Earlier| {
            is_unfinished(&change.id) && !matches!(change.result, EarlierResult::Exited(0, _))
        };
        if recovered.changes.iter().any(has_failed) {
            let hold = |pending: &mut Pending| {
                pending.disrupted.get_mut(node).into_iter().for_each(|it| it.must_finish = true)
            };
            self.amend_pending(hold).await?;
        }
        let has_note = |change: &&Unfinished| recovered.changes.iter().any(|noted| noted.id == change.id);
        let here = journal.unfinished().iter().filter(|change| change.change.on.as_deref() == Some(node));
        here.filter(|change| !has_note(change)).for_each(|change| self.give_up_on(journal, change));
        if !recovered.changes.is_empty() {
            journal.flush().await?;
            let ids: Vec<_> = recovered.changes.into_iter().map(|change| change.id).collect();
            self.world.forget(node, &ids).await?;
        }
        Ok(())
    }

    /// Each earlier run's journal is read once.
    async fn has_intent(&self, change: &Earlier) -> bool {
        let mut known = self.earlier_intents.lock().await;
        if !known.contains_key(&change.run) {
            let journal = async { self.world.storage()?.journal(&change.run).await }.await;
            let ids = journal.into_iter().flat_map(|journal| journal.entries).filter_map(|entry| match entry
                .record
            {
                Record::Intent { id, .. } => Some(id),
                _ => None,
            });
            known.insert(change.run.clone(), ids.collect());
        }
        known.get(&change.run).is_some_and(|ids| ids.contains(&change.id))
    }

    fn collect(&self, journal: &Run, node: &str, Earlier { id, run, summary, result }: &Earlier) {
        let outlet = &self.context.outlet;
        let outcome = match result {
            EarlierResult::Exited(0, _) => {
                outlet.note(Some(node), format!("a change that run {run} started has succeeded: {summary}"));
                ChangeOutcome::Exited(0)
            }
            // Its output is not shown: it may hold secrets that this run has not read, and so can't hide.
            EarlierResult::Exited(status, _) => {
                outlet
                    .warn(Some(node), format!("a change that run {run} started exited {status}: {summary}"));
                ChangeOutcome::Exited(*status)
            }
            EarlierResult::Running | EarlierResult::Unknown => {
                let text = format!(
                    "the outcome of a change that run {run} started is unknown, since it was cut off on the node"
                );
                outlet.warn(Some(node), format!("{text}: {summary}"));
                ChangeOutcome::Unknown
            }
        };
        journal.record(Record::Result { id: id.clone(), outcome, message: Some(summary.clone()) });
    }

    /// Requests to the cluster and the network leave no note that a later run could collect.
    pub(crate) fn give_up_on_untraceable_changes(&self, journal: &Run) {
        let untraceable = journal.unfinished().iter().filter(|change| change.change.on.is_none());
        untraceable.for_each(|change| self.give_up_on(journal, change));
        if self.context.environment().late_inventory.is_none() {
            self.give_up_on_lost_nodes(journal);
        }
    }

    /// Nor can a note be collected from a node that has left the inventory.
    pub(crate) fn give_up_on_lost_nodes(&self, journal: &Run) {
        let is_lost = |on: &str| on != crate::world::OPERATOR && self.context.node(on).is_err();
        let lost =
            journal.unfinished().iter().filter(|change| change.change.on.as_deref().is_some_and(is_lost));
        lost.for_each(|change| self.give_up_on(journal, change));
    }

    fn give_up_on(&self, journal: &Run, Unfinished { id, run, change, .. }: &Unfinished) {
        let text = format!(
            "run {run} ended as it began a change, whose outcome is unknown; its stage will look again"
        );
        self.context.outlet.warn(change.on.as_deref(), format!("{text}: {}", change.summary));
        journal.record(Record::Result { id: id.clone(), outcome: ChangeOutcome::Unknown, message: None });
    }

    /// Notes which nodes are owed something, so that a later run asks them even if no stage does.
    pub(crate) async fn note_owing_nodes(&self) -> Result<()> {
        let standings = self.standings.lock().clone();
        self.amend_pending(|pending| {
            pending.owing.retain(|node| self.context.node(node).is_ok());
            for (node, standing) in standings.into_iter().filter(|(_, standing)| standing.is_known()) {
                let owed = standing.owed.lock();
                match owed.names.is_empty() && owed.stranded.is_empty() {
                    true => pending.owing.remove(&node),
                    false => pending.owing.insert(node),
                };
            }
        })
        .await
    }
}
