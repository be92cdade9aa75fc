//! The one task that writes a run's journal. Whatever queues up during a sync shares the next one.

use std::sync::Arc;

use garboard_effect::Result;
use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};

use crate::{
    ChangeOutcome, Entry, Record, backend::Fsync, format::encode, ledger::Ledger, replicator::Replicator,
};

/// Lines stay in memory until they are synced, and no more than this piles up.
const MOST_UNSYNCED: usize = 1 << 20;

pub(crate) type Reply = oneshot::Sender<Result<()>>;

pub(crate) enum Request {
    Record(Entry),
    Intend(String, Entry, Reply),
    Flush(Reply),
    End(Entry, Reply),
}

pub(crate) struct Writer {
    replicator: Arc<Replicator>,
    ledger: Ledger,
    /// The length that is durable.
    synced: u64,
    /// What follows that. It is all written again after a failure, so a full disk leaves no gap.
    tail: Vec<u8>,
    /// How much of the tail is in the file.
    written: usize,
}

impl Writer {
    pub fn new(replicator: Arc<Replicator>, ledger: Ledger) -> Self {
        Self { replicator, ledger, synced: 0, tail: Vec::new(), written: 0 }
    }

    pub fn push(&mut self, entry: &Entry) {
        self.ledger.note(&self.replicator.held.run, &entry.record);
        match encode(entry) {
            Ok(line) => self.tail.extend(line),
            Err(error) => tracing::error!("{error}"),
        }
    }

    pub async fn write(&mut self, durable: bool) -> Result<()> {
        let sync = match (durable || self.tail.len() > MOST_UNSYNCED, self.synced) {
            (false, _) => Fsync::None,
            (true, 0) => Fsync::ContentAndName,
            (true, _) => Fsync::Content,
        };
        if self.tail.is_empty() {
            return Ok(());
        }
        let held = &self.replicator.held;
        let start = std::mem::take(&mut self.written);
        let (offset, bytes) = (self.synced + start as u64, self.tail[start..].to_vec());
        held.storage.disk.write_journal(&held.run, offset, bytes, sync).await?;
        if sync != Fsync::None {
            self.synced += std::mem::take(&mut self.tail).len() as u64;
        }
        self.written = self.tail.len();
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        self.write(true).await?;
        self.replicator.confirm().await
    }

    /// Serves until the run ends, or is dropped, and then frees the lock.
    pub async fn serve(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        let mut batch = Vec::new();
        let mut ending = None;
        while ending.is_none() && requests.recv_many(&mut batch, usize::MAX).await > 0 {
            let mut waiting = Vec::new();
            for request in batch.drain(..) {
                match request {
                    _ if ending.is_some() => {}
                    Request::Record(entry) => self.push(&entry),
                    Request::Intend(id, entry, reply) => {
                        self.push(&entry);
                        waiting.push((Some(id), reply));
                    }
                    Request::Flush(reply) => waiting.push((None, reply)),
                    Request::End(entry, reply) => ending = Some((entry, reply)),
                }
            }
            if !waiting.is_empty() {
                self.answer(waiting).await;
            }
            if ending.is_none() && self.written < self.tail.len() {
                // A failure shows at the next intent or flush, which tries again.
                let _ = self.write(false).await;
                self.replicator.held.behind.notify_one();
            }
        }
        drop(requests);
        let reply = ending.map(|(entry, reply)| {
            self.push(&entry);
            reply
        });
        let written = self.write(true).await;
        let settled = written.is_ok().then(|| self.ledger.settled());
        let left = self.replicator.leave(settled).await;
        if let Some(reply) = reply {
            let _ = reply.send(written.and(left));
        }
    }

    async fn answer(&mut self, waiting: Vec<(Option<String>, Reply)>) {
        let outcome = self.commit().await;
        for (intent, reply) in waiting {
            let heard = reply.send(outcome.clone()).is_ok();
            // Its caller never gets the id, so can neither start the change nor say that it didn't.
            if let Some(id) = intent.filter(|_| !heard || outcome.is_err()) {
                let message = outcome.as_ref().err().map(|error| error.message.clone());
                let record = Record::Result { id, outcome: ChangeOutcome::NotStarted, message };
                self.push(&Entry { at: Timestamp::now(), record });
            }
        }
    }
}
