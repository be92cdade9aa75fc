//! Stored values, the journal and the lock. docs/state.md describes the files and the rules.
//!
//! A [`Storage`] can be read at any time. Writing takes a [`Run`], which holds the lock.

mod backend;
mod begin;
pub mod format;
mod held_lease;
mod holder;
mod lease;
mod ledger;
mod pending;
mod process;
mod reconcile;
mod record;
mod replicator;
mod run;
mod run_id;
mod seal;
mod status;
mod storage;
mod values;
mod writer;

pub use holder::{Holder, Liveness};
pub use lease::Timing;
pub use ledger::KEPT_RUNS;
pub use pending::{HOST, Pending};
pub use record::{ChangeOutcome, Entry, Journal, Record, Unfinished};
pub use run::Run;
pub use run_id::new_run_id;
pub use seal::{seal, unseal};
pub use status::{Ending, LastStage, NodeStanding, RunInfo, Status};
pub use storage::Storage;
pub use values::{Stored, Values};
