//! What a guest tells the operator, and the pacing of its waits.

use std::time::Duration;

use garboard_effect::{Code, Error, Event, Report, Result, Wait};
use tokio::time::Instant;

use crate::instance::{Guest, LastWait, REPORT_BYTES};

const REMINDER: Duration = Duration::from_secs(30);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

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
    guest.run.emit(match report {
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
    if guest.run.is_plan() {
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
        guest.run.emit(Event::Waiting { task, what, last_seen, seconds_left: left.as_secs() });
    }
    let pause = tokio::time::sleep(wait.interval.max(SHORTEST_INTERVAL).min(left));
    guest.run.context.stop.run_until_cancelled(pause).await.ok_or_else(Error::stopped)
}
