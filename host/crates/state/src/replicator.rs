//! Keeps the state's home up to date with a run: its values and, on a node, its journal.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use garboard_effect::{Code, OrCode, Result};
use tokio::{sync::Mutex, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Values,
    backend::{Appended, OnNode, VALUES, journal_file, open_mark},
    format::encode,
    held_lease::{HeldLease, PATIENCE, no_answer},
    reconcile::{CARRIED, Carried},
    values::ValuesFile,
};

/// Entries that nobody waits for reach a node after this long, together.
const GATHER: Duration = Duration::from_millis(250);

pub(crate) struct Replicator {
    pub held: Arc<HeldLease>,
    /// Stops the run's background tasks.
    pub over: CancellationToken,
    values: Arc<Mutex<Replica>>,
    /// The values are kept on this machine too, since the node was expected to go away.
    carrying: AtomicBool,
    /// How much of the journal the node has, and as of how many wipes.
    delivered: Mutex<(u64, u32)>,
}

struct Replica {
    carried: Carried,
    /// The node has the latest values, unless it was wiped more often than this.
    delivered_at: Option<u32>,
}

impl Replicator {
    pub fn new(held: Arc<HeldLease>, over: CancellationToken, stored: Option<ValuesFile>) -> Self {
        let run = held.run.clone();
        let stored = stored.unwrap_or_else(|| ValuesFile { first_run: run.clone(), ..ValuesFile::default() });
        let carried =
            Carried { delivered: stored.values.clone(), latest: ValuesFile { last_run: run, ..stored } };
        let values = Arc::new(Mutex::new(Replica { carried, delivered_at: Some(0) }));
        Self { held, over, values, carrying: AtomicBool::new(false), delivered: Mutex::default() }
    }

    pub async fn save(self: &Arc<Self>, values: &Values) -> Result<()> {
        let mut replica = self.values.clone().lock_owned().await;
        let ValuesFile { first_run, last_run, .. } = &replica.carried.latest;
        let file =
            ValuesFile { first_run: first_run.clone(), last_run: last_run.clone(), values: values.clone() };
        // A task of its own, so that a caller who gives up can't let this write land after a later one.
        let replicator = self.clone();
        let saving = tokio::spawn(async move { replicator.store(&mut replica, file).await });
        saving.await.or_code(Code::Stopped, "saving values")?
    }

    async fn store(&self, replica: &mut Replica, file: ValuesFile) -> Result<()> {
        let HeldLease { run, storage, .. } = &*self.held;
        let (bytes, wipes) = (encode(&file)?, self.held.wipes());
        let reached = self.held.reach(|| storage.home().replace(run, VALUES, &bytes)).await?;
        if reached {
            replica.carried.delivered.clone_from(&file.values);
        }
        replica.delivered_at = reached.then_some(wipes);
        replica.carried.latest = file;
        if !reached || self.carrying.load(Ordering::Relaxed) {
            self.carry(replica).await?;
        }
        Ok(())
    }

    async fn carry(&self, replica: &Replica) -> Result<()> {
        self.carrying.store(true, Ordering::Relaxed);
        self.held.storage.disk.put(CARRIED, encode(&replica.carried)?).await
    }

    pub async fn prepare_for_absence(&self) -> Result<()> {
        self.carry(&*self.values.lock().await).await?;
        self.held.allow_absence().await
    }

    /// Checks, after a write to the journal, that the run still holds the lock and that its home has
    /// the write. So whoever takes over sees every change that this run may have started.
    pub async fn confirm(&self) -> Result<()> {
        let HeldLease { run, storage, .. } = &*self.held;
        match &storage.node {
            Some(node) => self.held.reach(|| self.deliver(node)).await.map(drop),
            None => self.held.reach(|| storage.disk.holds(run)).await.map(drop),
        }
    }

    /// The node's journal is always the start of this machine's.
    async fn deliver(&self, node: &OnNode) -> Result<bool> {
        let HeldLease { run, storage, .. } = &*self.held;
        let mut delivered = self.delivered.lock().await;
        let wipes = self.held.wipes();
        if delivered.1 != wipes {
            *delivered = (0, wipes);
        }
        loop {
            let bytes = storage.disk.read_from(&journal_file(run), delivered.0).await?;
            if bytes.is_empty() {
                return Ok(true);
            }
            match node.append(run, run, delivered.0, &bytes).await? {
                Appended::Done => {
                    delivered.0 += bytes.len() as u64;
                    return Ok(true);
                }
                Appended::Fenced => return Ok(false),
                Appended::Short(length) => delivered.0 = length,
            }
        }
    }

    /// Returns whether the node has everything.
    async fn catch_up(&self, node: &OnNode) -> Result<bool> {
        if !self.held.reach(|| self.deliver(node)).await? {
            return Ok(false);
        }
        let mut replica = self.values.lock().await;
        if replica.delivered_at != Some(self.held.wipes()) {
            let file = replica.carried.latest.clone();
            self.store(&mut replica, file).await?;
        }
        Ok(replica.delivered_at.is_some())
    }

    /// Brings a node what nobody waits for, and what it missed while it was away.
    pub async fn follow(self: Arc<Self>) {
        let Some(node) = &self.held.storage.node else { return };
        loop {
            self.held.behind.notified().await;
            tokio::time::sleep(GATHER).await;
            if let Err(error) = self.catch_up(node).await {
                tracing::debug!("updating the state on its node: {error}");
            }
        }
    }

    /// Closes the `settled` journals and frees the lock. `None` means that this run's journal is not whole.
    pub async fn leave(&self, settled: Option<Vec<String>>) -> Result<()> {
        self.held.hope();
        let closed = match self.close(settled).await {
            // Nothing is lost: the next run from this machine brings the node the rest.
            Ok(false) => {
                self.over.cancel();
                return Ok(());
            }
            Err(error) if error.code == Code::Stopped => Ok(()),
            other => other.map(drop),
        };
        self.over.cancel();
        let freed = timeout(PATIENCE, self.held.storage.home().evict(&self.held.run)).await;
        match freed.unwrap_or_else(|_| Err(no_answer())) {
            Err(_) if self.held.may_be_away() || self.held.check().is_err() => closed,
            freed => closed.and(freed),
        }
    }

    /// False if the node is away.
    async fn close(&self, settled: Option<Vec<String>>) -> Result<bool> {
        let HeldLease { run, storage, .. } = &*self.held;
        match &storage.node {
            Some(node) if !self.catch_up(node).await? => return Ok(false),
            Some(_) => {}
            None => self.confirm().await?,
        }
        let Some(settled) = settled else { return Ok(true) };
        let marks: Vec<_> = settled.iter().map(|run| open_mark(run)).collect();
        let reached =
            self.held.reach(|| async { storage.home().remove(&marks).await.map(|()| true) }).await?;
        // A node that has just been told to go away may yet come back wiped.
        if storage.node.is_some() && !self.held.may_be_away() {
            storage.disk.remove(&[open_mark(run), CARRIED.into()]).await?;
        }
        Ok(reached)
    }
}
