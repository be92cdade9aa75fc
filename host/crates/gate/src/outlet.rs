//! The only way out for text: everything is redacted here before it is shown or stored.
//!
//! Nothing is redacted on its way *to* a guest, which could otherwise test guesses against it.

use std::sync::{Arc, OnceLock};

use garboard_effect::{Change, Error, Event, Outcome, Task};
use garboard_state::{Record, Run};

use crate::privacy::Redactor;
use crate::vault::Vault;

/// Shows an event. It must not block for long.
pub type Sink = Arc<dyn Fn(Event) + Send + Sync>;

pub struct Outlet {
    sink: Sink,
    vault: Arc<Vault>,
    /// Set once a run that may change things has the lock.
    pub(crate) journal: OnceLock<Run>,
}

impl Outlet {
    pub(crate) fn new(sink: Sink, vault: Arc<Vault>) -> Self {
        Self { sink, vault, journal: OnceLock::new() }
    }

    pub fn emit(&self, mut event: Event) {
        redact_event(&self.vault.redactor(), &mut event);
        match &event {
            Event::Change { task, change } => {
                tracing::debug!(stage = ?task.stage, on = ?change.on, summary = ?change.summary, "a change");
            }
            other => tracing::trace!(event = ?other),
        }
        if let Some(journal) = self.journal.get().filter(|_| is_history(&event)) {
            journal.record(Record::Event(event.clone()));
        }
        (self.sink)(event);
    }

    /// About the run as a whole, or one node of it.
    pub fn note(&self, node: Option<&str>, text: String) {
        self.emit(Event::Note { task: outside_stages(node), text });
    }

    pub fn warn(&self, node: Option<&str>, text: String) {
        self.emit(Event::Warning { task: outside_stages(node), text });
    }

    pub fn redacted(&self, mut text: String) -> String {
        self.vault.redactor().redact(&mut text);
        text
    }

    pub fn redacted_words(&self, words: &[String]) -> Vec<String> {
        let mut words = serde_json::json!(words);
        self.vault.redactor().redact_values(&mut words);
        serde_json::from_value(words).unwrap_or_default()
    }
}

fn outside_stages(node: Option<&str>) -> Task {
    Task { stage: String::new(), node: node.map(str::to_owned) }
}

/// Changes and the summary have records of their own, and progress is of no use later.
fn is_history(event: &Event) -> bool {
    match event {
        Event::TaskEnded { outcome, .. } => *outcome != Outcome::Skipped,
        Event::RunStarted { .. } | Event::StageStarted { .. } | Event::TaskStarted { .. } => true,
        Event::Cluster { .. } => true,
        Event::Note { .. } | Event::Warning { .. } | Event::Table { .. } | Event::Retry { .. } => true,
        Event::Step { .. } | Event::Progress { .. } | Event::Waiting { .. } | Event::Output { .. } => false,
        Event::Change { .. } | Event::Summary(_) => false,
    }
}

pub fn redact_error(redactor: &Redactor, error: &mut Error) {
    redactor.redact_sentence(&mut error.message);
    error.details.iter_mut().for_each(|details| redactor.redact_json(details));
    error.details.iter_mut().for_each(crate::evidence::drop_lost_starts);
}

pub fn redact_event(redactor: &Redactor, event: &mut Event) {
    let redact = |text: &mut String| redactor.redact(text);
    match event {
        Event::RunStarted { .. }
        | Event::StageStarted { .. }
        | Event::TaskStarted { .. }
        | Event::Progress { .. } => {}
        Event::Step { text, .. } | Event::Note { text, .. } | Event::Warning { text, .. } => {
            redact(text);
        }
        Event::Cluster { server, context, .. } => context.iter_mut().chain([server]).for_each(redact),
        // Lines and diffs are redacted as they are made, where their context is known.
        Event::Output { text, .. } => redactor.redact_secrets(text),
        Event::Waiting { what, last_seen, .. } => [what, last_seen].into_iter().for_each(redact),
        Event::Table { title, header, rows, .. } => {
            header.iter_mut().chain(rows.iter_mut().flatten()).chain([title]).for_each(redact);
        }
        Event::Change { change: Change { summary, diff, .. }, .. } => {
            redact(summary);
            diff.iter_mut().for_each(|diff| redactor.redact_secrets(diff));
        }
        Event::Retry { error, .. } => redact_error(redactor, error),
        Event::TaskEnded { error, .. } => error.iter_mut().for_each(|error| redact_error(redactor, error)),
        Event::Summary(summary) => summary.error.iter_mut().for_each(|error| redact_error(redactor, error)),
    }
}
