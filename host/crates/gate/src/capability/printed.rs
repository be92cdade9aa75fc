//! What a command prints, shown as it comes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use garboard_effect::{Capture, Code, Command, Event, Intent, OUTPUT_GAP, Result};
use garboard_shell::{OnOutput, Stream};

use crate::instance::Guest;
use crate::lines::Lines;

/// A line is held until it ends, so that redaction sees it whole.
const LONGEST_WHOLE_LINE: usize = 128 << 20;

/// One command's output on its way to the operator.
#[derive(Default)]
pub struct Shown {
    streams: [Lines; 2],
    is_whole_wanted: bool,
    has_gap: bool,
    is_past_limit: bool,
}

impl Shown {
    pub fn of(command: &Command) -> Self {
        let lines = || if command.show_all { Lines::up_to(LONGEST_WHOLE_LINE) } else { Lines::default() };
        Self { streams: [lines(), lines()], is_whole_wanted: command.show_all, ..Self::default() }
    }

    pub fn push(&mut self, guest: &Guest, stream: Stream, bytes: &[u8]) {
        self.has_gap |= bytes == OUTPUT_GAP;
        self.is_past_limit |= !self.is_whole_wanted && guest.spend_output(bytes.len()).is_err();
        if !self.is_past_limit {
            self.streams[usize::from(stream == Stream::Stderr)].push(bytes, |line| guest.show_line(line));
        }
    }

    /// Fails only if all of it was wanted, and some is missing.
    pub fn finish(&mut self, guest: &Guest) -> Result<()> {
        self.streams.iter_mut().for_each(|lines| lines.finish(|line| guest.show_line(line)));
        if self.is_past_limit {
            let limit = guest.workflow.limits.output_bytes;
            guest.warn(format!(
                "output past {limit} bytes is not shown; raise `limits: {{ output }}` to see it"
            ));
        }
        if self.is_whole_wanted && (self.has_gap || self.streams.iter().any(Lines::has_cut_any)) {
            let advice = "have it write to a file on the node";
            return Err(
                Code::Limit.with(format!("the command ran, but some of its output is lost; {advice}"))
            );
        }
        Ok(())
    }
}

/// Makes a long change's latest line its task's step, where a person watches. Logs and JSON get none of it.
pub fn latest_line(guest: &Guest, command: &Command) -> Result<Option<OnOutput>> {
    let is_shown = command.intent == Intent::Change && command.capture != Capture::Secret;
    if !is_shown || !guest.run.context.is_watched.load(Relaxed) {
        return Ok(None);
    }
    let guest = guest.share()?;
    Ok(Some(Arc::new(move |_, whole_lines| {
        let mut last = None;
        // Every line is scanned, since an earlier one may begin a private key.
        Lines::default().push(whole_lines, |line| {
            if !line.text.trim_ascii().is_empty() {
                last = Some(line);
            }
        });
        if let Some(line) = last {
            // A progress bar overwrites itself.
            let text = guest.redacted_line(line).rsplit('\r').next().unwrap_or_default().to_owned();
            guest.run.emit(Event::Step { task: guest.task.clone(), text });
        }
    })))
}
