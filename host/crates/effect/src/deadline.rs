//! A task's time, which stands still while the task waits for what an earlier run left.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::Result;

pub struct Deadline(watch::Sender<Clock>);

struct Clock {
    due: Instant,
    /// How many calls are waiting now.
    waiting: usize,
    /// The spans that didn't count, in order, and apart.
    excused: Vec<(Instant, Instant)>,
}

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self(watch::Sender::new(Clock { due: Instant::now() + time, waiting: 0, excused: Vec::new() }))
    }

    pub fn left(&self) -> Duration {
        self.0.borrow().due.saturating_duration_since(Instant::now())
    }

    /// How much of the time since `start` has counted.
    pub fn spent_since(&self, start: Instant) -> Duration {
        let part = |(from, to): &(Instant, Instant)| to.saturating_duration_since(start.max(*from));
        start.elapsed().saturating_sub(self.0.borrow().excused.iter().map(part).sum())
    }

    /// The time that `wait` takes doesn't count, unless it fails: a loop of failures must end.
    pub async fn excusing<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        let started = Instant::now();
        self.0.send_modify(|clock| clock.waiting += 1);
        scopeguard::defer! { self.0.send_modify(|clock| clock.waiting -= 1); }
        let outcome = wait.await?;
        self.0.send_modify(|clock| {
            let (from, to) =
                (clock.excused.last().map_or(started, |last| last.1.max(started)), Instant::now());
            clock.due += to - from;
            clock.excused.push((from, to));
        });
        Ok(outcome)
    }

    /// Resolves once it is `grace` past the deadline.
    pub async fn passed_by(&self, grace: Duration) {
        let mut changes = self.0.subscribe();
        loop {
            let (due, waiting) = {
                let clock = changes.borrow_and_update();
                (clock.due, clock.waiting)
            };
            tokio::select! {
                biased;
                () = sleep_until(due + grace), if waiting == 0 => return,
                _ = changes.changed() => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;
    use crate::Code;

    #[tokio::test(start_paused = true)]
    async fn waits_that_overlap_are_excused_once_and_a_failed_one_is_not() {
        let (started, deadline) = (Instant::now(), Deadline::after(Duration::from_secs(5)));
        let wait = async |seconds, outcome: Result<()>| {
            let waiting = async {
                sleep(Duration::from_secs(seconds)).await;
                outcome
            };
            deadline.excusing(waiting).await.is_ok()
        };
        let work = async {
            tokio::join!(wait(20, Ok(())), wait(30, Ok(())));
            wait(2, Err(Code::Unreachable.with("away"))).await;
            assert_eq!((deadline.left().as_secs(), deadline.spent_since(started).as_secs()), (3, 2));
        };
        tokio::join!(work, async {
            deadline.passed_by(Duration::from_secs(1)).await;
            assert_eq!(started.elapsed().as_secs(), 36);
        });
    }
}
