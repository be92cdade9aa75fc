//! Beginning a run.

use std::sync::Arc;

use garboard_effect::{Code, Result};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{
    Entry, Journal, Record, Run, Storage,
    backend::{journal_file, open_mark},
    held_lease::HeldLease,
    lease::{self, Lease},
    ledger::{Ledger, Listing},
    process::Process,
    reconcile,
    record::torn_warning,
    replicator::Replicator,
    run::Found,
    run_id,
    writer::Writer,
};

impl Storage {
    /// Takes the lock, starts its heartbeat, opens the journal and prunes old ones. A lock that a live
    /// run holds is `waiting`. State that can't be read is an error, and is left as it is.
    pub async fn begin(&self, run: &str, action: &str, command_line: Vec<String>) -> Result<Run> {
        run_id::check(run)?;
        let process = Process::current();
        let started = Timestamp::now();
        let lease = Lease { process: process.clone(), action: action.into(), started, seconds: 0 };
        let warnings = lease::take(self.home(), run, &lease.lasting(self.timing.lease)?).await?;

        let held = Arc::new(HeldLease::new(run, self.clone(), lease));
        let over = CancellationToken::new();
        let unless_opened = over.clone().drop_guard();
        tokio::spawn(over.clone().run_until_cancelled_owned(held.clone().heartbeat()));
        let record = Record::Began {
            run: run.into(),
            user: process.user.clone(),
            machine: process.machine.clone(),
            action: action.into(),
            command_line,
        };
        let opened = open(held, over, Entry { at: started, record }, warnings).await;
        if opened.is_ok() {
            unless_opened.disarm();
        } else {
            drop(unless_opened);
            let _ = self.home().evict(run).await;
        }
        opened
    }
}

async fn open(
    held: Arc<HeldLease>,
    over: CancellationToken,
    began: Entry,
    mut warnings: Vec<String>,
) -> Result<Run> {
    let HeldLease { run, storage, .. } = &*held;
    let home = storage.home();
    let mut listing = Listing::read(home).await?;
    reconcile::journals(&held, &mut listing, &mut warnings).await?;
    if listing.runs.contains(run) {
        return Err(Code::Conflict.with(format!("run {run} already has a journal; each run needs a new id")));
    }
    let stored = reconcile::values(&held, &mut warnings).await?;
    warnings.extend(storage.left_behind().await?);

    let mut ledger = Ledger::default();
    for earlier in &listing.open {
        let name = journal_file(earlier);
        let journal = Journal::parse(&home.read(&name).await?.unwrap_or_default(), &home.location(&name))?;
        if journal.truncated {
            warnings.push(torn_warning(earlier));
        }
        ledger.include(earlier);
        journal.entries.iter().for_each(|entry| ledger.note(earlier, &entry.record));
    }
    ledger.include(run);
    listing.prune(home).await?;

    let values = stored.as_ref().map(|file| file.values.clone()).unwrap_or_default();
    let found = Found { values, unfinished: ledger.unfinished(), warnings };
    let replicator = Arc::new(Replicator::new(held.clone(), over.clone(), stored));
    let mut writer = Writer::new(replicator.clone(), ledger);
    // The mark comes first, and one sync of their folder makes both names durable.
    storage.disk.touch(&[open_mark(run)]).await?;
    writer.push(&began);
    writer.write(false).await?;
    replicator.confirm().await?;

    let (requests, queue) = mpsc::unbounded_channel();
    tokio::spawn(writer.serve(queue));
    tokio::spawn(over.run_until_cancelled_owned(replicator.clone().follow()));
    Ok(Run::new(replicator, requests, found))
}
