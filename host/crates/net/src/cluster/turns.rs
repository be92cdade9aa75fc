//! How many requests are under way at once.
//!
//! A request that the server throttles gives its turn up for good, so the number falls to what the
//! server takes. Otherwise our own requests would keep crowding out the ones that are retrying.

use std::time::Duration;

use garboard_effect::{Code, OrCode, Result};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::REQUEST_TIMEOUT;

const MOST_AT_ONCE: usize = 32;
/// The number of turns doubles again after this long with no request throttled.
const CALM: Duration = Duration::from_secs(3);

pub(super) struct Turns {
    free: Semaphore,
    state: Mutex<State>,
}

struct State {
    turns: usize,
    resized: Instant,
    answered: Instant,
}

impl Default for Turns {
    fn default() -> Self {
        let state = State { turns: MOST_AT_ONCE, resized: Instant::now(), answered: Instant::now() };
        Self { free: Semaphore::new(MOST_AT_ONCE), state: Mutex::new(state) }
    }
}

impl Turns {
    /// Waits for as long as the server goes on answering other requests, or these wait for a person to sign in.
    pub async fn take(&self, last_renewal: impl Fn() -> Option<Instant>) -> Result<SemaphorePermit<'_>> {
        let mut since = Instant::now();
        let mut turn = std::pin::pin!(self.free.acquire());
        loop {
            if let Ok(turn) = timeout_at(since + REQUEST_TIMEOUT, &mut turn).await {
                return turn.or_code(Code::Unreachable, "waiting for a turn");
            }
            let answered = self.state.lock().answered;
            let answered = last_renewal().map_or(answered, |renewed| renewed.max(answered));
            if answered <= since {
                return Err(Code::Unreachable.with("earlier requests are still unanswered"));
            }
            since = answered;
        }
    }

    pub fn answered(&self, turn: SemaphorePermit<'_>, is_throttled: bool) {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        state.answered = now;
        if is_throttled {
            state.resized = now;
            if state.turns > 1 {
                state.turns -= 1;
                turn.forget();
            }
        } else if state.turns < MOST_AT_ONCE && now > state.resized + CALM {
            let more = state.turns.min(MOST_AT_ONCE - state.turns);
            (state.turns, state.resized) = (state.turns + more, now);
            self.free.add_permits(more);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_long_queue_waits_while_answers_come_and_gives_up_when_none_do() {
        let turns = Turns::default();
        let request = async |is_answered: bool| {
            let turn = turns.take(|| None).await?;
            sleep(Duration::from_secs(50)).await;
            if is_answered {
                turns.answered(turn, false);
            }
            Result::<()>::Ok(())
        };
        assert!(join_all((0..3000).map(|_| request(true))).await.iter().all(Result::is_ok));
        let sent = join_all((0..3000).map(|_| request(false))).await.into_iter().flatten().count();
        assert_eq!(sent, 2 * MOST_AT_ONCE);
    }

    #[tokio::test(start_paused = true)]
    async fn the_queue_waits_through_a_slow_renewal() {
        let (turns, renewed) = (Turns::default(), Instant::now() + 4 * REQUEST_TIMEOUT);
        let request = async || {
            let turn = turns.take(|| Some(renewed.min(Instant::now()))).await?;
            tokio::time::sleep_until(renewed + Duration::from_secs(1)).await;
            turns.answered(turn, false);
            Result::<()>::Ok(())
        };
        assert!(join_all((0..100).map(|_| request())).await.iter().all(Result::is_ok));
    }

    #[tokio::test(start_paused = true)]
    async fn throttling_takes_all_turns_but_one_and_calm_gives_them_back() {
        let turns = Turns::default();
        for _ in 0..100 {
            turns.answered(turns.take(|| None).await.unwrap(), true);
        }
        assert_eq!(turns.free.available_permits(), 1);
        for _ in 0..100 {
            sleep(Duration::from_secs(1)).await;
            turns.answered(turns.take(|| None).await.unwrap(), false);
        }
        assert_eq!(turns.free.available_permits(), MOST_AT_ONCE);
    }
}
