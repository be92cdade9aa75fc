//! Waiting for a connection whose ProxyCommand or banner may be asking a person to sign in.

use std::time::Duration;

use rustix::termios::{LocalModes, tcgetattr};
use tokio::time::{Instant, timeout};

use crate::failure::printable_up_to;
use crate::shared::Attempt;

/// How long a person gets.
pub const PATIENCE: Duration = Duration::from_secs(300);
const GLANCE: Duration = Duration::from_millis(250);
/// Words that ask for nothing are shown only once the wait is this long.
const SLOW: Duration = Duration::from_secs(5);
/// Links for signing in are long.
const LONGEST_NOTE: usize = 4000;
const REQUESTS: [&str; 9] = [
    "http://",
    "https://",
    "sign in",
    "log in",
    "to authenticate",
    "browser",
    "approve",
    "touch",
    "user presence",
];

fn asks_a_person(said: &str) -> bool {
    let said = said.to_ascii_lowercase();
    REQUESTS.iter().any(|words| said.contains(words))
}

/// A program that asks for a password does so on the terminal itself, and turns the echo off.
fn terminal_is_asking() -> bool {
    tcgetattr(std::io::stdin()).is_ok_and(|terminal| !terminal.local_modes.contains(LocalModes::ECHO))
}

/// Words that many nodes hear are shown once.
pub fn show(Attempt { shared, target, .. }: &Attempt, said: &str) {
    let said = printable_up_to(LONGEST_NOTE, said);
    if !said.is_empty() && shared.shown.lock().insert(said.clone()) {
        (shared.notify)(format!("connecting to {}: {said}", target.alias));
    }
}

/// Waits for `work`, and shows what has been `said` if that holds the work up. `limit` gives way
/// to [`PATIENCE`] once a person is asked for something. The error is the limit that ran out.
pub async fn attend<T>(
    attempt: &Attempt,
    mut limit: Duration,
    said: impl Fn() -> String,
    work: impl Future<Output = T>,
) -> Result<T, Duration> {
    let (mut work, start, mut shown) = (std::pin::pin!(work), Instant::now(), String::new());
    loop {
        if let Ok(outcome) = timeout(GLANCE.min(limit), &mut work).await {
            return Ok(outcome);
        }
        let said = said();
        let is_request = asks_a_person(&said);
        if (is_request || terminal_is_asking()) && !attempt.target.login.batch {
            limit = limit.max(PATIENCE);
        }
        if is_request || start.elapsed() >= SLOW {
            show(attempt, said.strip_prefix(&shown).unwrap_or(&said));
            shown = said;
        }
        if start.elapsed() >= limit {
            return Err(limit);
        }
    }
}
