//! A run that holds the lock.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use garboard_effect::{Change, Code, Error, Event, Result, Summary, Task};
use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};

use crate::{
    Entry, Record, Unfinished, Values,
    ledger::intent_id,
    replicator::Replicator,
    writer::{Reply, Request},
};

/// What the state held when the run began.
pub(crate) struct Found {
    pub values: Values,
    pub unfinished: Vec<Unfinished>,
    pub warnings: Vec<String>,
}

/// Cheap to clone. Dropping the last clone frees the lock, and the journal shows a run that never ended.
#[derive(Clone)]
pub struct Run {
    replicator: Arc<Replicator>,
    requests: mpsc::UnboundedSender<Request>,
    found: Arc<Found>,
    intents: Arc<AtomicU64>,
}

impl Run {
    pub(crate) fn new(
        replicator: Arc<Replicator>,
        requests: mpsc::UnboundedSender<Request>,
        found: Found,
    ) -> Self {
        Self { replicator, requests, found: Arc::new(found), intents: Arc::default() }
    }

    pub fn id(&self) -> &str {
        &self.replicator.held.run
    }

    /// Earlier runs' intents that had no result when this run began, oldest first.
    pub fn unfinished(&self) -> &[Unfinished] {
        &self.found.unfinished
    }

    /// What the operator should hear of the beginning: a takeover, a torn journal, clashing or stray values.
    pub fn warnings(&self) -> &[String] {
        &self.found.warnings
    }

    /// As they were when the run began.
    pub fn values(&self) -> &Values {
        &self.found.values
    }

    /// Replaces all the values, atomically and durably. `stopped` once the lock is lost.
    pub async fn save(&self, values: &Values) -> Result<()> {
        self.check()?;
        self.replicator.save(values).await
    }

    /// Returns the change's id once its intent is durable and the lock is seen to be held. The id is
    /// unique across runs and safe as a file name. After an error the change must not start.
    pub async fn intend(&self, task: &Task, change: &Change) -> Result<String> {
        self.check()?;
        let id = intent_id(self.id(), self.intents.fetch_add(1, Ordering::Relaxed) + 1);
        let change =
            Change { kind: change.kind, on: change.on.clone(), summary: change.summary.clone(), diff: None };
        let intent = entry(Record::Intent { id: id.clone(), task: task.clone(), change });
        self.ask(|reply| Request::Intend(id.clone(), intent, reply)).await?;
        Ok(id)
    }

    /// Never blocks, and keeps the order of calls. The record is written at once, and is durable after
    /// the next intent or flush, which also reports a failure to write it.
    pub fn record(&self, mut record: Record) {
        if let Record::Event(Event::Change { change, .. }) = &mut record {
            change.diff = None;
        }
        let _ = self.requests.send(Request::Record(entry(record)));
    }

    /// Makes all that was recorded durable. `stopped` if the lock is lost, though this machine's disk has it all.
    pub async fn flush(&self) -> Result<()> {
        self.ask(Request::Flush).await
    }

    /// Call it before any change that ends `node`'s connection. If that node keeps the state, the lease
    /// is extended, and the run writes to this machine alone for as long as the node is away.
    pub async fn before_losing(&self, node: &str) -> Result<()> {
        if self.replicator.held.storage.node.as_ref().is_none_or(|home| home.name() != node) {
            return Ok(());
        }
        self.flush().await?;
        self.replicator.prepare_for_absence().await
    }

    /// Resolves, with the reason, once the lock was taken away or could not be renewed in time.
    pub async fn lost(&self) -> Error {
        self.replicator.held.lost().await
    }

    pub fn is_lost(&self) -> bool {
        self.replicator.held.check().is_err()
    }

    /// Records the summary, flushes and frees the lock. A run that lost the lock ends like any other.
    pub async fn end(&self, summary: &Summary) -> Result<()> {
        self.ask(|reply| Request::End(entry(Record::Ended(summary.clone())), reply)).await
    }

    fn check(&self) -> Result<()> {
        if self.requests.is_closed() { Err(self.ended()) } else { self.replicator.held.check() }
    }

    async fn ask(&self, request: impl FnOnce(Reply) -> Request) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        self.requests.send(request(reply)).map_err(|_| self.ended())?;
        answer.await.unwrap_or_else(|_| Err(self.ended()))
    }

    fn ended(&self) -> Error {
        Code::Stopped.with(format!("run {} has ended", self.id()))
    }
}

fn entry(record: Record) -> Entry {
    Entry { at: Timestamp::now(), record }
}
