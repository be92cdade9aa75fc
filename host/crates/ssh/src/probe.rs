//! Whether a login gives a shell. On cloud images root's only prints advice, and others' may be `nologin`.

use std::time::Duration;

use garboard_effect::Channel;
use tokio::io::AsyncReadExt;

use crate::failure::{Failure, Kind, Refusal, printable};
use crate::way::Way;

/// Only a shell turns the one into the other. A forced command may well quote what it refuses.
const COMMAND: &str = "echo garboard-has''-a-shell";
const ANSWER: &str = "garboard-has-a-shell";
/// cloud-init's words, after which it sleeps for ten seconds.
const ADVICE: &str = "Please login as the user";
const KEPT_BYTES: usize = 4096;
const LINGER: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn check_shell(way: &Way) -> Result<(), Failure> {
    let mut said = String::new();
    // Silence may be a connection that has just dropped, which a second session finds out.
    for _ in 0..2 {
        let channel = match way.open(COMMAND, false).await {
            Ok(channel) => channel,
            Err(Refusal::Lost) => {
                return Err(Kind::Dropped.because("the connection was closed after the login"));
            }
            // Whoever wants a session will hear of it, and tunnels need none.
            Err(_) => return Ok(()),
        };
        let late = |_| Kind::Login.because(format!("the login gives no shell within {PATIENCE:?}"));
        match tokio::time::timeout(PATIENCE, listen(channel)).await.map_err(late)? {
            Ok(()) => return Ok(()),
            Err(words) => said = format!("; it says: {}", printable(&words)),
        }
        if said.contains(ADVICE) {
            break;
        }
    }
    Err(Kind::Login.because(format!("the login gives no shell{}", said.trim_end_matches("; it says: "))))
}

/// The error is what came in place of the answer.
async fn listen(mut channel: Channel) -> Result<(), String> {
    let mut output = Vec::with_capacity(KEPT_BYTES);
    while let Ok(1..) = channel.stdout.read_buf(&mut output).await {
        let text = String::from_utf8_lossy(&output);
        if text.contains(ANSWER) {
            // The next session should find this one gone, as a server may allow only one.
            let mut rest = tokio::io::sink();
            let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut channel.stdout, &mut rest)).await;
            return Ok(());
        }
        if text.contains(ADVICE) {
            return Err(text.into_owned());
        }
        output.drain(..output.len().saturating_sub(KEPT_BYTES));
    }
    let _ = channel.stderr.take(KEPT_BYTES as u64).read_to_end(&mut output).await;
    Err(String::from_utf8_lossy(&output).into_owned())
}
