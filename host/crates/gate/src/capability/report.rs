//! What a guest tells the operator, and the pacing of its waits.

use std::time::Duration;

use garboard_effect::{Code, Error, Event, Gate, Report, Result, Wait};
use tokio::time::Instant;

use crate::instance::Guest;
use crate::privacy::Scanner;

/// The rest of a longer line is dropped. Splitting it instead could split a secret.
const LONGEST_LINE: usize = 64 * 1024;

/// What each report costs on top of its text, so that empty ones are bounded too.
const REPORT_BYTES: usize = 64;

const REMINDER: Duration = Duration::from_secs(30);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

/// Gathers output into lines, so that redaction sees a secret whole however it arrived.
pub struct Lines {
    longest: usize,
    partial: Vec<u8>,
    is_cut: bool,
    has_cut_any: bool,
    scanner: Scanner,
}

impl Default for Lines {
    fn default() -> Self {
        Self::up_to(LONGEST_LINE)
    }
}

impl Lines {
    pub fn up_to(longest: usize) -> Self {
        Self { longest, partial: Vec::new(), is_cut: false, has_cut_any: false, scanner: Scanner::default() }
    }

    pub fn has_cut_any(&self) -> bool {
        self.has_cut_any
    }

    pub fn push(&mut self, bytes: &[u8], mut show: impl FnMut(Line)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = self.longest - self.partial.len();
            self.is_cut |= piece.len() > room;
            self.partial.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.finish(&mut show);
            }
        }
    }

    pub fn finish(&mut self, mut show: impl FnMut(Line)) {
        let (partial, is_cut) = (std::mem::take(&mut self.partial), std::mem::take(&mut self.is_cut));
        self.has_cut_any |= is_cut;
        if !partial.is_empty() {
            show(Line { private: self.scanner.line(&partial), text: partial, is_cut });
        }
    }
}

pub struct Line {
    text: Vec<u8>,
    private: Vec<std::ops::Range<usize>>,
    is_cut: bool,
}

pub struct LastWait {
    what: String,
    seen: String,
    shown: Instant,
}

impl Guest {
    pub(crate) fn warn(&self, text: String) {
        self.gate.emit(Event::Warning { task: self.task.clone(), text });
    }

    pub(crate) fn spend_output(&self, bytes: usize) -> Result<()> {
        let (mut tally, limit) = (self.tally.lock(), self.workflow.limits.output_bytes);
        tally.output_bytes = tally.output_bytes.saturating_add(bytes + REPORT_BYTES);
        if tally.output_bytes > limit {
            return Err(Code::Limit.with(format!(
                "the stage reported more than {limit} bytes; raise `limits: {{ output }}` if that is meant"
            )));
        }
        Ok(())
    }

    pub(crate) fn show_line(&self, line: Line) {
        // Redacted as bytes first, since decoding would change a secret that isn't UTF-8.
        let mut bytes = self.gate.vault().redactor().redact_line(&line.text, line.private).into_owned();
        if line.is_cut {
            bytes.truncate(bytes.len().saturating_sub(crate::secrets::FRAGMENT));
            bytes.extend_from_slice(b" [cut]");
        }
        let text = String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned();
        self.gate.emit(Event::Output { task: self.task.clone(), text });
    }
}

pub fn report(guest: &Guest, report: Report) -> Result<()> {
    guest.spend_output(match &report {
        Report::Step(text) | Report::Note(text) | Report::Warn(text) => text.len(),
        Report::Progress { .. } => 0,
        Report::Table { title, header, rows } => {
            header
                .iter()
                .chain(rows.iter().flatten())
                .chain([title])
                .map(|cell| cell.len() + 8)
                .sum::<usize>()
                + rows.len() * 8
        }
        Report::Printed(bytes) => {
            bytes.len() + REPORT_BYTES * bytes.iter().filter(|&&byte| byte == b'\n').count()
        }
    })?;
    let task = guest.task.clone();
    guest.gate.emit(match report {
        Report::Step(text) => Event::Step { task, text },
        Report::Progress { done, total } => Event::Progress { task, done, total },
        Report::Note(text) => Event::Note { task, text },
        Report::Warn(text) => Event::Warning { task, text },
        Report::Table { title, header, rows } => Event::Table { task, title, header, rows },
        Report::Printed(bytes) => {
            guest.tally.lock().printed.push(&bytes, |line| guest.show_line(line));
            return Ok(());
        }
    });
    Ok(())
}

pub async fn wait_again(guest: &Guest, wait: &Wait, last_seen: &str) -> Result<()> {
    let Wait { what, timeout, .. } = wait;
    let seen = if last_seen.is_empty() { String::new() } else { format!("; last seen: {last_seen}") };
    if guest.gate.is_plan() {
        return Err(Code::Withheld.with(format!("would wait for {what}{seen}")));
    }
    let spent = guest.time_spent_since(wait.started);
    let left = guest.time_left(Some(timeout.saturating_sub(spent))).unwrap_or_default();
    if left.is_zero() {
        let waited = humantime::format_duration(
            Duration::from_secs(spent.as_secs()).max((*timeout).min(Duration::from_secs(1))),
        );
        return Err(Code::Timeout.with(format!("gave up waiting for {what} after {waited}{seen}")));
    }
    let is_old_news =
        |last: &LastWait| last.what == *what && last.seen == last_seen && last.shown.elapsed() < REMINDER;
    if !guest.tally.lock().last_wait.as_ref().is_some_and(is_old_news) {
        guest.spend_output(what.len() + last_seen.len())?;
        guest.tally.lock().last_wait =
            Some(LastWait { what: what.clone(), seen: last_seen.into(), shown: Instant::now() });
        let (task, what, last_seen) = (guest.task.clone(), what.clone(), last_seen.to_owned());
        guest.gate.emit(Event::Waiting { task, what, last_seen, seconds_left: left.as_secs() });
    }
    let pause = tokio::time::sleep(wait.interval.max(SHORTEST_INTERVAL).min(left));
    guest.gate.stop.run_until_cancelled(pause).await.ok_or_else(Error::stopped)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn lines_are_the_same_however_output_is_chunked(text in "[ab\n]{0,60}", size in 1..20usize) {
            let (mut lines, mut shown) = (Lines::default(), Vec::new());
            text.as_bytes().chunks(size).for_each(|chunk| lines.push(chunk, |line| shown.push(line.text)));
            lines.finish(|line| shown.push(line.text));
            prop_assert_eq!(shown, text.split_inclusive('\n').map(Vec::from).collect::<Vec<_>>());
        }
    }
}
