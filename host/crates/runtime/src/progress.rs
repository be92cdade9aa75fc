//! Signs of life from work that takes a while.

use std::time::{Duration, Instant};

const FIRST_SIGN: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// Tells `what` as the work starts, and again now and then with the time so far.
pub async fn with_progress<T>(what: &str, tell: impl Fn(&str), work: impl Future<Output = T>) -> T {
    let (started, mut work, mut silence) = (Instant::now(), std::pin::pin!(work), FIRST_SIGN);
    tell(what);
    loop {
        match tokio::time::timeout(silence, &mut work).await {
            Ok(done) => return done,
            Err(_) => tell(&format!("{what}: {}s so far; the result is kept", started.elapsed().as_secs())),
        }
        silence = LONGEST_SILENCE.min(silence * 2);
    }
}
