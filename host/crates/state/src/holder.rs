//! Who holds the lock.

use jiff::Timestamp;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Holder {
    pub run: String,
    pub user: String,
    pub machine: String,
    pub pid: u32,
    pub action: String,
    pub started: Timestamp,
    /// Unless it is renewed before then. Converted to this machine's clock.
    pub expires: Timestamp,
    pub liveness: Liveness,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Liveness {
    /// Its process runs on this machine, and its lease is current.
    Running,
    /// It can't be seen from this machine, and its lease is current.
    Elsewhere,
    /// It ran on this machine, and its process is gone. The next run takes over.
    Dead,
    /// Its lease was not renewed in time. The next run takes over.
    Expired,
}
