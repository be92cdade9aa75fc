//! Follow-ups: what a node is still owed, such as a restart after its config has changed.

use garboard_effect::Result;

use crate::NodeShell;
use crate::quote::{self, Script};

/// `token` is new each time, so that no earlier receipt settles this debt.
pub fn owe_call(follow_up: &str, token: &str) -> String {
    format!("owe {} '{}' {token}", quote::hashed(follow_up), hex::encode(follow_up))
}

pub fn settle_call(follow_up: &str) -> String {
    format!("settle {}", quote::hashed(follow_up))
}

impl NodeShell {
    /// Notes a follow-up without a change. A run that no longer holds the node gets `stopped`.
    pub async fn owe(&self, follow_up: &str) -> Result<()> {
        self.as_holder(&owe_call(follow_up, &quote::random()?)).await
    }

    /// Clears a follow-up. A run that no longer holds the node gets `stopped`.
    pub async fn settle(&self, follow_up: &str) -> Result<()> {
        self.as_holder(&settle_call(follow_up)).await
    }

    async fn as_holder(&self, call: &str) -> Result<()> {
        self.claim().await?;
        let body = format!("prepare; holds || fail stopped ''; {call} || no_room; reply");
        self.ask(false, Script::default().code(body), 0).await.map(drop)
    }
}
