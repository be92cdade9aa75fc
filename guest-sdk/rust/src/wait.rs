//! Waiting for something, at the host's pace.

use std::time::Duration;

use crate::{Result, sys};

/// Milliseconds.
pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Seconds.
pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Minutes.
pub const fn mins(count: u64) -> Duration {
    Duration::from_secs(count.saturating_mul(60))
}

/// What one look of a wait found. A `bool` or an `Option` serves too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Look<T = ()> {
    /// The wait is over.
    Done(T),
    /// What was seen instead. The operator sees it as progress, and in the error after a timeout.
    NotYet(String),
}

impl Look {
    /// Done if the condition holds.
    pub fn when(done: bool, seen: impl Into<String>) -> Self {
        if done { Self::Done(()) } else { Self::NotYet(seen.into()) }
    }
}

impl From<bool> for Look {
    fn from(done: bool) -> Self {
        Self::when(done, "not yet")
    }
}

impl<T> From<Option<T>> for Look<T> {
    fn from(found: Option<T>) -> Self {
        found.map_or_else(|| Self::NotYet("not yet".into()), Self::Done)
    }
}

/// Looks every second until something is so. A look's error ends the wait, and so does the
/// timeout. A plan looks once, and if that falls short the stage is "known after apply".
pub fn wait<T, L: Into<Look<T>>>(
    what: impl Into<String>,
    timeout: impl Into<Duration>,
    look: impl FnMut() -> Result<L>,
) -> Result<T> {
    Wait::new(what, timeout).until(look)
}

/// A [`wait`] with options.
#[derive(Debug, Clone)]
#[must_use = "a wait starts with `until`"]
pub struct Wait {
    what: String,
    timeout: Duration,
    interval: Duration,
    through_errors: bool,
}

impl Wait {
    /// `what` completes "waiting for …".
    pub fn new(what: impl Into<String>, timeout: impl Into<Duration>) -> Self {
        Self { what: what.into(), timeout: timeout.into(), interval: secs(1), through_errors: false }
    }

    /// The pause between looks.
    pub fn every(mut self, interval: impl Into<Duration>) -> Self {
        self.interval = interval.into();
        self
    }

    /// Takes an error that [may pass](crate::Error::may_pass) as "not yet", as for a node that is
    /// booting. Only for looks that change nothing.
    pub fn through_errors(mut self) -> Self {
        self.through_errors = true;
        self
    }

    /// Looks until it is so.
    pub fn until<T, L: Into<Look<T>>>(self, mut look: impl FnMut() -> Result<L>) -> Result<T> {
        let pace = sys::begin_wait(&self.what, self.timeout, self.interval);
        loop {
            let seen = match look().map(Into::into) {
                Ok(Look::Done(found)) => return Ok(found),
                Ok(Look::NotYet(seen)) => seen,
                Err(error) if self.through_errors && error.may_pass() => error.message,
                Err(error) => return Err(error),
            };
            sys::wait_again(&pace, &seen)?;
        }
    }
}
