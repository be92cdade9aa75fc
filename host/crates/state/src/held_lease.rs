//! A run's hold on the lock: the heartbeat, the fence, and living through a node's absence.

use std::{
    future::Future,
    sync::{Arc, OnceLock},
    time::Duration,
};

use garboard_effect::{Code, Error, Result};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Storage,
    backend::{lease_file, open_mark},
    lease::Lease,
};

/// How long a node that is expected to go away may take to answer before it counts as away.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct HeldLease {
    pub run: String,
    pub storage: Storage,
    /// Signalled when the node may be behind.
    pub behind: Notify,
    lease: Lease,
    clock: Mutex<Clock>,
    /// Keeps a short renewal from landing after a long one.
    renewing: tokio::sync::Mutex<()>,
    lost: CancellationToken,
    why_lost: OnceLock<Error>,
}

struct Clock {
    /// When the run gives the lease up. That is before anyone else may take it.
    deadline: Instant,
    /// Until when the node should be allowed to be away, and until when its lease covers that.
    absence_wanted: Option<Instant>,
    absence_granted: Option<Instant>,
    away: bool,
    /// How often the node has been found wiped.
    wipes: u32,
    last_failure: Option<Error>,
}

impl HeldLease {
    pub fn new(run: &str, storage: Storage, lease: Lease) -> Self {
        let clock = Clock {
            deadline: Instant::now() + storage.timing.lease * 3 / 4,
            absence_wanted: None,
            absence_granted: None,
            away: false,
            wipes: 0,
            last_failure: None,
        };
        Self {
            run: run.into(),
            storage,
            behind: Notify::new(),
            lease,
            clock: Mutex::new(clock),
            renewing: Default::default(),
            lost: CancellationToken::new(),
            why_lost: OnceLock::new(),
        }
    }

    pub fn wipes(&self) -> u32 {
        self.clock.lock().wipes
    }

    pub fn may_be_away(&self) -> bool {
        self.clock.lock().absence_granted.is_some_and(|until| Instant::now() < until)
    }

    pub fn check(&self) -> Result<()> {
        if Instant::now() >= self.clock.lock().deadline {
            return Err(self.expired());
        }
        self.why_lost.get().cloned().map_or(Ok(()), Err)
    }

    pub async fn lost(&self) -> Error {
        self.lost.cancelled().await;
        self.fenced()
    }

    /// Gives the lease up for good. The first reason stays.
    fn lose(&self, why: &str) -> Error {
        let message = || format!("run {} has lost the lock and changes nothing more: {why}", self.run);
        let error = self.why_lost.get_or_init(|| Code::Stopped.with(message())).clone();
        self.lost.cancel();
        error
    }

    pub fn fenced(&self) -> Error {
        self.lose("it was unlocked or taken over; see `garboard status`")
    }

    fn expired(&self) -> Error {
        let cause =
            self.clock.lock().last_failure.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
        self.lose(&format!("its lease could not be renewed in time{cause}; run again to finish"))
    }

    /// Does `write`, which says whether the run still holds the lock. A node that is unreachable is
    /// tried until the lease is lost. Returns false if the node is away, and allowed to be.
    pub async fn reach<F: Future<Output = Result<bool>>>(&self, write: impl Fn() -> F) -> Result<bool> {
        loop {
            self.check()?;
            let outcome = if !self.may_be_away() {
                tokio::select! {
                    outcome = self.attempt(&write) => outcome,
                    error = self.lost() => Err(error),
                }
            } else if self.clock.lock().away {
                return Ok(false);
            } else {
                timeout(PATIENCE, self.attempt(&write)).await.unwrap_or_else(|_| Err(no_answer()))
            };
            match outcome {
                Ok(()) => return Ok(true),
                Err(error) if error.code == Code::Stopped => return Err(error),
                Err(_) if self.may_be_away() => self.clock.lock().away = true,
                Err(error) if matches!(error.code, Code::Unreachable | Code::Timeout) => {
                    self.clock.lock().last_failure = Some(error);
                    sleep(self.storage.timing.lease / 60).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn attempt<F: Future<Output = Result<bool>>>(&self, write: &impl Fn() -> F) -> Result<()> {
        if write().await? || (self.retake_wiped().await? && write().await?) {
            return Ok(());
        }
        Err(self.fenced())
    }

    /// Unlocking and taking over leave the journals. A node with none was wiped, and nobody has used it since.
    async fn retake_wiped(&self) -> Result<bool> {
        if self.storage.node.is_none() {
            return Ok(false);
        }
        let _renewing = self.renewing.lock().await;
        let home = self.storage.home();
        if home.journal_names().await?.is_empty() {
            self.clock.lock().wipes += 1;
            if home.acquire(&self.run, &self.lease.lasting(self.length())?).await? {
                home.touch(&[open_mark(&self.run)]).await?;
            }
            self.behind.notify_one();
        }
        Ok(home.lock(false).await?.is_some_and(|lock| lock.run == self.run))
    }

    fn length(&self) -> Duration {
        let absence =
            self.clock.lock().absence_wanted.map(|until| until.saturating_duration_since(Instant::now()));
        self.storage.timing.lease + absence.unwrap_or_default()
    }

    async fn renew(&self) -> Result<bool> {
        let _renewing = self.renewing.lock().await;
        let absence = self.clock.lock().absence_wanted;
        let (asked, length) = (Instant::now(), self.length());
        if !self
            .storage
            .home()
            .replace(&self.run, &lease_file(&self.run), &self.lease.lasting(length)?)
            .await?
        {
            return Ok(false);
        }
        let mut clock = self.clock.lock();
        clock.deadline = asked + length - self.storage.timing.lease / 4;
        clock.absence_granted = absence;
        clock.last_failure = None;
        if std::mem::take(&mut clock.away) {
            self.behind.notify_one();
        }
        Ok(true)
    }

    /// Extends the lease over the time that the node may be away.
    pub async fn allow_absence(&self) -> Result<()> {
        self.clock.lock().absence_wanted = Some(Instant::now() + self.storage.timing.absence);
        self.reach(|| self.renew()).await.map(drop)
    }

    /// Gives a node that was away one more chance to answer.
    pub fn hope(&self) {
        self.clock.lock().away = false;
    }

    /// Renews the lease until it is lost.
    pub async fn heartbeat(self: Arc<Self>) {
        let length = self.storage.timing.lease;
        let beat = async {
            let mut pause = length / 6;
            while self.check().is_ok() {
                sleep(pause).await;
                let renewed = timeout(length / 3, self.attempt(&|| self.renew())).await;
                if let Err(error) = renewed.unwrap_or_else(|_| Err(no_answer())) {
                    tracing::debug!("renewing the lease: {error}");
                    let away = self.may_be_away();
                    let mut clock = self.clock.lock();
                    (clock.away, clock.last_failure) = (away, Some(error));
                    pause = length / 30;
                } else {
                    pause = if self.may_be_away() { length / 30 } else { length / 6 };
                }
            }
        };
        let watch = async {
            while self.check().is_ok() {
                let deadline = self.clock.lock().deadline;
                sleep_until(deadline).await;
            }
        };
        tokio::select! {
            () = beat => {}
            () = watch => {}
            () = self.lost.cancelled() => {}
        }
    }
}

pub(crate) fn no_answer() -> Error {
    Code::Timeout.with("the state's folder did not answer")
}
