//! Getting a root shell: sudo's password, and its wish for a terminal.

use std::time::Duration;

use garboard_effect::{Channel, Code, Error, LazyText, Link, OrCode, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const PROMPT: &str = "garboard-password:";
const READY: &str = "garboard-ready";
const PATIENCE: Duration = Duration::from_secs(60);
const CHATTER_LIMIT: usize = 1 << 20;

/// Runs as root, with the login's LC_ALL as `$0`. The shell gets its own session, since sudo may kill
/// its command's process group on a hangup, and a pipe, since a terminal would make it interactive.
/// The quotes in the ready word keep it out of a refusal that repeats this text.
const AS_ROOT: &str = concat!(
    r#"LC_ALL=$0; export LC_ALL; s=$(command -v setsid); "#,
    r#"if [ -t 0 ]; then stty raw -echo; echo garboard-"ready"; cat | { $s /bin/sh -s; kill $$; }; "#,
    r#"else echo garboard-"ready"; $s /bin/sh -s; fi; exit"#,
);

pub enum Outcome {
    /// A root shell that is waiting for input.
    Shell(Channel),
    WantsTerminal,
    /// It had the password and refused. Another try could lock the account.
    Rejected(Error),
}

/// A refusal is `denied`. The password is sent only when sudo asks, and only once.
pub async fn open(link: &dyn Link, password: Option<&dyn LazyText>, pty: bool) -> Result<Outcome> {
    let asking = if password.is_some() { format!("-S -p {PROMPT}") } else { "-n".into() };
    // Any login shell reads this alike: single quotes, with no backslash, `!` or newline within.
    let command = format!(
        r#"exec /bin/sh -c 'l=${{LC_ALL-}}; LC_ALL=C exec sudo {asking} -- /bin/sh -c "$0" "$l" 2>&1' '{AS_ROOT}'"#
    );
    let mut channel = link.open(&command, pty).await?;
    let (mut heard, mut answered) = (Vec::new(), false);
    loop {
        let read = tokio::time::timeout(PATIENCE, channel.stdout.read_buf(&mut heard)).await;
        let text = String::from_utf8_lossy(&heard).into_owned();
        if text.contains(READY) {
            return Ok(Outcome::Shell(channel));
        }
        if let Some(password) = password.filter(|_| text.contains(PROMPT)) {
            if answered {
                return Ok(Outcome::Rejected(wrong_password()));
            }
            let mut line = password.text().await?;
            line.truncate(line.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(line.len()));
            line.push(b'\n');
            channel.stdin.write_all(&line).await.or_code(Code::Unreachable, "answering sudo")?;
            channel.stdin.flush().await.or_code(Code::Unreachable, "answering sudo")?;
            heard.clear();
            answered = true;
        } else if !matches!(read, Ok(Ok(1..))) || heard.len() > CHATTER_LIMIT {
            return match refusal(&text, pty) {
                // With `passwd_tries=1` it doesn't ask again.
                _ if answered && text.contains("incorrect") => Ok(Outcome::Rejected(wrong_password())),
                Err(error) if answered && error.code == Code::Denied => Ok(Outcome::Rejected(error)),
                outcome => outcome,
            };
        }
    }
}

fn wrong_password() -> Error {
    Code::Denied.with("sudo refused the password; check ssh.sudo_password")
}

fn refusal(text: &str, pty: bool) -> Result<Outcome> {
    let said = text.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
    if text.contains("must have a tty") && !pty {
        Ok(Outcome::WantsTerminal)
    } else if text.contains("password is required") || text.contains("authentication is required") {
        Err(Code::Denied.with("sudo wants a password; set ssh.sudo_password, or allow NOPASSWD"))
    } else if said.contains("sudo") && said.contains("not found") {
        Err(Code::Denied.with("sudo is not installed; install it, or log in as root"))
    } else if text.contains("I can't do that") {
        // This is all that sudo-rs says of it.
        Err(Code::Denied
            .with("this login may not run /bin/sh through sudo; allow that in sudoers, or log in as root"))
    } else if text.contains("sudo") || text.contains("not allowed") {
        Err(Code::Denied.with(format!("sudo did not start /bin/sh as root: {said}")))
    } else {
        Err(Code::Unreachable.with(format!("sudo gave no answer. {said}").trim_end()))
    }
}
