//! The limit on a guest's CPU time.
//!
//! Running guest code yields at each tick of the engine's epoch. Around each stretch between two
//! yields the thread's CPU clock is read, so neither waiting nor a busy machine counts against it.

use std::{
    cell::Cell,
    future::poll_fn,
    io,
    pin::pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::Poll,
    thread::{self, Thread},
    time::Duration,
};

use rustix::time::{ClockId, clock_gettime};
use wasmtime::Engine;

use crate::failure;

const TICK: Duration = Duration::from_millis(20);

thread_local! {
    /// CPU time that [`Waiver::cover`] has waived in the stretch that this thread is running.
    static WAIVED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Keeps the costliest of some host calls out of a guest's CPU time.
///
/// Limits on its input bound such a call. The others count, so a guest that repeats it for ever is still stopped.
#[derive(Default)]
pub(crate) struct Waiver {
    costliest: Duration,
}

impl Waiver {
    pub async fn cover<T>(&mut self, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        let mut used = Duration::ZERO;
        poll_fn(|context| {
            let before = thread_time();
            let poll = call.as_mut().poll(context);
            used += thread_time().saturating_sub(before);
            WAIVED.set(WAIVED.get() + used.saturating_sub(self.costliest));
            self.costliest = self.costliest.max(used);
            poll
        })
        .await
    }
}

/// A thread that advances the epoch while guest code runs, and is parked otherwise.
pub(crate) struct Ticker {
    thread: Thread,
    /// How many guests are on a CPU now. The thread ends once this is dropped.
    running: Arc<AtomicUsize>,
}

impl Ticker {
    pub fn start(engine: &Engine) -> io::Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let (engine, watched) = (engine.clone(), Arc::downgrade(&running));
        let thread = thread::Builder::new().name("epoch".into()).spawn(move || tick(&engine, &watched))?;
        Ok(Self { thread: thread.thread().clone(), running })
    }

    /// Runs a call into a guest, and drops it once it has used its time.
    pub async fn meter<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let mut call = pin!(call);
        let mut used = Duration::ZERO;
        poll_fn(|context| {
            self.running.fetch_add(1, SeqCst);
            self.thread.unpark();
            let before = thread_time();
            let poll = call.as_mut().poll(context);
            used += thread_time().saturating_sub(before + WAIVED.take());
            self.running.fetch_sub(1, SeqCst);
            match poll {
                Poll::Pending if used > limit => Poll::Ready(Err(failure::too_much_cpu(limit).into())),
                poll => poll,
            }
        })
        .await
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.running = Arc::default();
        self.thread.unpark();
    }
}

fn tick(engine: &Engine, running: &Weak<AtomicUsize>) {
    while let Some(count) = running.upgrade().map(|running| running.load(SeqCst)) {
        if count == 0 {
            thread::park();
        }
        thread::sleep(TICK);
        engine.increment_epoch();
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn work(milliseconds: u64) {
        let end = thread_time() + Duration::from_millis(milliseconds);
        while thread_time() < end {}
        tokio::task::yield_now().await;
    }

    #[tokio::test]
    async fn only_the_costliest_covered_call_is_waived() {
        let ticker = Ticker::start(&Engine::default()).unwrap();
        let calls = |costs: &'static [u64]| async move {
            let mut waiver = Waiver::default();
            for cost in costs {
                waiver.cover(work(*cost)).await;
            }
            Ok(())
        };
        let limit = Duration::from_millis(50);
        assert!(ticker.meter(limit, calls(&[5, 100, 5])).await.is_ok());
        assert!(ticker.meter(limit, calls(&[30, 30, 30, 30])).await.is_err());
    }
}
