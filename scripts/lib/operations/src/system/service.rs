//! `service`: a systemd unit, now and at boot.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// The unit, such as `nginx` or `backup.timer`.
    pub name: String,
    /// `restarted` and `reloaded` are a change each time, so they belong in a handler [as it is].
    pub state: Option<State>,
    /// Whether it starts at boot [as it is].
    pub enabled: Option<bool>,
    /// Whether nothing can start it [as it is].
    pub masked: Option<bool>,
    /// How long it may take to start or stop [5m].
    pub timeout: Option<TimeSpan>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    Stopped,
    Restarted,
    Reloaded,
}
