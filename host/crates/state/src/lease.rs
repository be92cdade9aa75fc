//! Reading and taking the lock.

use std::time::Duration;

use garboard_effect::{Code, Error, Result};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    Holder, Liveness,
    backend::{Backend, Lock, lease_file},
    format::{Document, Unreadable, decode, encode},
    process::Process,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timing {
    /// How long a lease lasts. It is renewed after a sixth of that, and given up after three quarters.
    pub lease: Duration,
    /// How long the node that keeps the state may be away after [`Run::before_losing`](crate::Run::before_losing).
    pub absence: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self { lease: Duration::from_secs(60), absence: Duration::from_secs(30 * 60) }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Lease {
    #[serde(flatten)]
    pub process: Process,
    pub action: String,
    pub started: Timestamp,
    /// Counted from the last write in the holder's folder, so no operator's clock has a say.
    pub seconds: u64,
}

impl Document for Lease {
    const FORMAT: u32 = 1;
}

impl Lease {
    pub fn lasting(&self, length: Duration) -> Result<Vec<u8>> {
        // A node's clock is read in whole seconds, so round up.
        encode(&Self { seconds: length.as_secs() + u64::from(length.subsec_nanos() > 0), ..self.clone() })
    }
}

/// `None` for a lock that holds no lease.
pub(crate) fn holder(backend: &dyn Backend, lock: &Lock) -> Result<Option<Holder>> {
    if lock.lease.is_empty() {
        return Ok(None);
    }
    let lease = match decode::<Lease>(&lock.lease) {
        Ok(lease) => lease,
        Err(newer @ Unreadable::Newer { .. }) => {
            return Err(newer.at(&backend.location(&lease_file(&lock.run)), ""));
        }
        // Whoever it is may be alive, so it gets a whole lease's time.
        Err(Unreadable::Damaged(_)) => {
            let mut process = Process::default();
            (process.user, process.machine) = ("unknown".into(), "unknown".into());
            let seconds = Timing::default().lease.as_secs();
            Lease { process, action: "unknown".into(), started: lock.renewed, seconds }
        }
    };
    let length = SignedDuration::from_secs(lease.seconds.try_into().unwrap_or(i64::MAX));
    let left = length.saturating_sub(lock.now.duration_since(lock.renewed));
    let liveness = match lease.process.is_alive() {
        Some(false) => Liveness::Dead,
        _ if left.is_negative() => Liveness::Expired,
        Some(true) => Liveness::Running,
        None => Liveness::Elsewhere,
    };
    Ok(Some(Holder {
        run: lock.run.clone(),
        user: lease.process.user,
        machine: lease.process.machine,
        pid: lease.process.pid,
        action: lease.action,
        started: lease.started,
        expires: Timestamp::now().checked_add(left).unwrap_or(Timestamp::MAX),
        liveness,
    }))
}

/// Returns a line for each run that it took the lock from.
pub(crate) async fn take(backend: &dyn Backend, run: &str, lease: &[u8]) -> Result<Vec<String>> {
    let mut takeovers = Vec::new();
    for _ in 0..20 {
        if backend.acquire(run, lease).await? {
            return Ok(takeovers);
        }
        let Some(lock) = backend.lock(true).await? else { continue };
        // A request that is sent again after a lost connection finds its own first try.
        if lock.run == run && lock.lease == lease {
            return Ok(takeovers);
        }
        if let Some(holder) = holder(backend, &lock)? {
            let why = match holder.liveness {
                Liveness::Running | Liveness::Elsewhere => return Err(held(&holder)),
                Liveness::Dead => "whose process is gone",
                Liveness::Expired => "whose lease had expired",
            };
            let Holder { run, user, machine, .. } = holder;
            takeovers.push(format!("took the lock from run {run} ({user}@{machine}), {why}"));
        }
        backend.evict(&lock.run).await?;
    }
    Err(Code::Failed.with(format!(
        "taking {}: it has no holder, yet can't be taken; check that it is a folder that you may write",
        backend.location("lock")
    )))
}

fn held(holder: &Holder) -> Error {
    let Holder { run, user, machine, pid, action, started, .. } = holder;
    let started = started.strftime("%F %T UTC");
    let message = format!(
        "the lock is held by run {run} ({action}, by {user}@{machine}, pid {pid}, since {started}); \
         wait for it to end or, if it is dead, run `garboard unlock {run}`"
    );
    Code::Waiting.with(message).with_details(serde_json::json!({ "holder": holder }))
}
