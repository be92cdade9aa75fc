//! What a command left behind.

use garboard_calls::{Output as RawOutput, Value};
use serde::de::DeserializeOwned;

use crate::{Code, Context, Result, Secret, ensure, json, sys::from_call};

/// The statuses that stand for a signal.
pub(crate) const KILLED: std::ops::RangeInclusive<i32> = 129..=192;

/// The end of a command. If a plan withheld it, reading any part is the error `Withheld`, which
/// ends the stage as "known after apply".
#[derive(Debug, Clone)]
pub struct Output {
    command: String,
    raw: RawOutput,
}

impl Output {
    pub(crate) fn new(command: String, raw: RawOutput) -> Self {
        Self { command, raw }
    }

    /// Whether a plan withheld the command.
    pub fn is_withheld(&self) -> bool {
        self.raw.withheld
    }

    /// The exit status, or 128 plus the signal that ended it.
    pub fn status(&self) -> Result<i32> {
        Ok(self.known()?.status)
    }

    /// Whether the status is 0. A command that a signal ended has given no answer, and is the error `Exited`.
    pub fn succeeded(&self) -> Result<bool> {
        if KILLED.contains(&self.status()?) {
            self.check().context("it was killed")?;
        }
        Ok(self.status()? == 0)
    }

    /// Makes a status other than 0 the error `Exited`. A withheld change passes.
    pub fn check(&self) -> Result<&Self> {
        let (command, status) = (&self.command, self.raw.status);
        if status == 0 {
            return Ok(self);
        }
        let printed = [self.stdout().unwrap_or_default(), &self.raw.stderr].concat();
        // It starts with a whole line, since the host can't recognise the end of a secret.
        let tail = match printed.len().checked_sub(16 * 1024 + 1) {
            Some(cut) => printed[cut..].splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default(),
            None => &printed,
        };
        let tail = String::from_utf8_lossy(tail);
        Err(Code::Exited
            .with(format!("`{command}` exited with status {status}"))
            .with_details(json!({ "command": command, "status": status, "output": tail })))
    }

    /// Stdout, whatever the status: whole if it was captured, otherwise its last 16 KiB.
    pub fn stdout(&self) -> Result<&[u8]> {
        match &self.known()?.stdout {
            Value::Plain(bytes) => Ok(bytes),
            Value::Secret(_) => {
                Err(Code::Invalid.with(format!("the output of `{}` is a secret", self.command)))
            }
        }
    }

    /// Stdout as text, whatever the status, without the white space at its end.
    pub fn stdout_text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.stdout()?).trim_end().to_owned())
    }

    /// The last 16 KiB of stderr, without the white space at its end.
    pub fn stderr_text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.known()?.stderr).trim_end().to_owned())
    }

    /// Like `stdout_text`, but a status other than 0 is an error.
    pub fn text(&self) -> Result<String> {
        self.check()?.stdout_text()
    }

    /// Stdout, parsed. A status other than 0 is an error.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(self.check()?.stdout()?)
            .with_context(|| format!("parse the output of `{}`", self.command))
    }

    /// Stdout, if it was captured as a secret. A status other than 0 is an error.
    pub fn secret(&self) -> Result<Secret> {
        from_call(self.check()?.known()?.stdout.clone()).into_secret()
    }

    fn known(&self) -> Result<&RawOutput> {
        ensure!(!self.raw.withheld, Code::Withheld, "the result of `{}` is known after apply", self.command);
        Ok(&self.raw)
    }
}
