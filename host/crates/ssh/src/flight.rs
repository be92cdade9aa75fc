//! Work that concurrent callers share.

use futures::FutureExt;
use futures::future::{BoxFuture, WeakShared};
use parking_lot::Mutex;

/// Callers that arrive while the work runs all get its result, good or bad. Nothing is remembered
/// afterwards, and the work is cancelled when the last caller is.
pub struct Flight<T>(Mutex<Option<WeakShared<BoxFuture<'static, T>>>>);

impl<T> Default for Flight<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone + Send + Sync + 'static> Flight<T> {
    pub async fn join(&self, work: BoxFuture<'static, T>) -> T {
        let shared = {
            let mut current = self.0.lock();
            let running = current.as_ref().and_then(WeakShared::upgrade).filter(|work| work.peek().is_none());
            let shared = running.unwrap_or_else(|| work.shared());
            *current = shared.downgrade();
            shared
        };
        shared.await
    }
}
