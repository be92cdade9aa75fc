//! Getting past a dropped connection.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use garboard_effect::{Code, Error, Result};
use tokio::time::{Instant, sleep};

use crate::NodeShell;
use crate::session::{Session, silent};
use crate::streams::NO_SHELL;

/// How long a node may stay away before a look at it fails.
const LOOK_PATIENCE: Duration = Duration::from_secs(6);
/// How long a node may stay away before the outcome of its change is unknown.
const CHANGE_PATIENCE: Duration = Duration::from_secs(30);

impl NodeShell {
    /// Does something that can safely be done twice, again if the connection drops. A node that has
    /// not answered since it was last given up on gets one try.
    pub(crate) async fn despite_drops<T, F>(&self, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        // A login that prints and ends looks like one that was cut off, but does it every time.
        let is_drop = |error: &Error, tries: u32| {
            self.has_answered.load(Ordering::Relaxed)
                && *error != silent()
                && (tries < 3 || !error.message.starts_with(NO_SHELL))
        };
        self.persist(LOOK_PATIENCE, is_drop, attempt).await
    }

    /// A shell that has answered.
    pub(crate) async fn ready(&self, sudo: bool) -> Result<Arc<Session>> {
        self.despite_drops(|| self.greeted(sudo)).await
    }

    /// A shell from which to collect a change.
    pub(crate) async fn reconnect(&self, sudo: bool) -> Result<Arc<Session>> {
        self.persist(CHANGE_PATIENCE, |_, _| true, || self.greeted(sudo)).await
    }

    async fn greeted(&self, sudo: bool) -> Result<Arc<Session>> {
        let session = self.session(sudo).await?;
        session.greeting().await?;
        Ok(session)
    }

    /// `patience` counts from the first failure. `may_pass` gets each failure, and the number of tries.
    async fn persist<T, F: Future<Output = Result<T>>>(
        &self,
        patience: Duration,
        may_pass: impl Fn(&Error, u32) -> bool,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let (mut give_up, mut pause, mut tries) = (None, Duration::from_millis(20), 0);
        loop {
            let error = match attempt().await {
                Err(error) if error.code == Code::Unreachable => error,
                outcome => return outcome,
            };
            tries += 1;
            let give_up = *give_up.get_or_insert_with(|| Instant::now() + patience);
            if !may_pass(&error, tries) || Instant::now() + pause >= give_up {
                self.has_answered.store(false, Ordering::Relaxed);
                return Err(error);
            }
            tracing::debug!(node = self.config.node, "trying again: {error}");
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(3));
        }
    }
}
