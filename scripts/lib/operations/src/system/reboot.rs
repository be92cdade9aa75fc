//! `reboot`: restarts the machine, and waits until it is back.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reboot {
    /// Only if the node's updates ask for it, by /run/reboot-required or `dnf needs-restarting`.
    #[serde(default)]
    pub if_needed: bool,
    /// How long it may take to come back [10m].
    pub timeout: Option<TimeSpan>,
}
