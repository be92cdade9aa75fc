//! Connecting, for callers that wait in a queue.

use std::time::Instant;

use crate::{Error, Result};
use parking_lot::Mutex;

/// Gives a failure to every caller that was waiting when it happened. Otherwise each would wait for
/// the same timeout in its turn. A caller that asks later tries again.
#[derive(Default)]
pub struct Attempts(Mutex<Option<(Instant, Error)>>);

impl Attempts {
    /// `asked` is when the caller joined the queue.
    pub async fn make<T>(&self, asked: Instant, attempt: impl Future<Output = Result<T>>) -> Result<T> {
        let failure = || self.0.lock();
        if let Some((_, error)) = failure().as_ref().filter(|(ended, _)| *ended > asked) {
            return Err(error.clone());
        }
        attempt.await.inspect_err(|error| *failure() = Some((Instant::now(), error.clone())))
    }
}
