//! A state folder, here, on a node or in memory. All hold the same files.
//!
//! The lock needs no mutex, so a frozen process can't block it. A run holds it while `lock/RUN/`
//! exists. It is taken by renaming a folder onto `lock`, which works only while that is absent or
//! empty. A fenced write is staged inside `lock/RUN/`, so it can't land once that has been removed.

mod local;
mod memory;
mod node;

use async_trait::async_trait;
use garboard_effect::Result;
use jiff::Timestamp;

pub(crate) use local::Local;
pub(crate) use memory::Memory;
pub(crate) use node::OnNode;

pub(crate) const VALUES: &str = "values.json";

pub(crate) fn journal_file(run: &str) -> String {
    format!("journal/{run}.jsonl")
}

/// An empty file that says that the run's journal is still needed.
pub(crate) fn open_mark(run: &str) -> String {
    format!("journal/{run}.open")
}

pub(crate) fn lease_file(run: &str) -> String {
    format!("lock/{run}/lease.json")
}

/// What is in the lock. Both times are by the folder's clock, never by an operator's.
pub(crate) struct Lock {
    pub run: String,
    /// Empty while it is being removed, or after a power cut.
    pub lease: Vec<u8>,
    pub renewed: Timestamp,
    pub now: Timestamp,
}

pub(crate) enum Appended {
    Done,
    Fenced,
    /// Nothing was written, since the journal ends at this earlier offset.
    Short(u64),
}

/// Names are relative to the folder. What reads creates nothing, and takes a missing folder for empty.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// For messages.
    fn location(&self, name: &str) -> String;

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>>;

    /// The names in `journal/`.
    async fn journal_names(&self) -> Result<Vec<String>>;

    /// With `may_write`, a folder on a network file system can be asked for its server's time.
    async fn lock(&self, may_write: bool) -> Result<Option<Lock>>;

    /// Makes the folder if need be. False if the lock is held.
    async fn acquire(&self, run: &str, lease: &[u8]) -> Result<bool>;

    /// Frees the lock if `run` holds it. Once this returns, no fenced write of that run can land.
    async fn evict(&self, run: &str) -> Result<()>;

    /// Atomic and durable. False if `holder` does not hold the lock.
    async fn replace(&self, holder: &str, name: &str, bytes: &[u8]) -> Result<bool>;

    /// Makes empty files.
    async fn touch(&self, names: &[String]) -> Result<()>;

    /// Missing files are fine.
    async fn remove(&self, names: &[String]) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fsync {
    None,
    Content,
    ContentAndName,
}

/// The folder in which a run writes its journal first.
#[async_trait]
pub(crate) trait Disk: Backend {
    /// Makes the folder if need be.
    async fn prepare(&self) -> Result<()>;

    /// Whether `run` holds the lock.
    async fn holds(&self, run: &str) -> Result<bool>;

    async fn read_from(&self, name: &str, offset: u64) -> Result<Vec<u8>>;

    /// Writing at an offset lets a second try complete a first that was cut short.
    async fn write_journal(&self, run: &str, offset: u64, bytes: Vec<u8>, sync: Fsync) -> Result<()>;

    /// Atomic and durable, with no fence: for copies, which have no lock of their own.
    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()>;
}
