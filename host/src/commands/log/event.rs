//! What `log --json` prints.

use garboard_effect::Event;
use garboard_state::{ChangeOutcome, Entry, Record};
use serde_json::{Value as Json, json};

/// In the form of a run's own events, so that no reader depends on how journals are stored.
pub fn of(Entry { at, record }: Entry) -> Json {
    let mut event = match record {
        Record::Began { run, user, machine, action, command_line } => json!({
            "event": "began", "run": run, "user": user, "machine": machine, "action": action,
            "command_line": command_line,
        }),
        Record::Intent { id, task, change } => {
            let mut event = json!(Event::Change { task, change });
            event["id"] = id.into();
            event
        }
        Record::Result { id, outcome, message } => {
            let (outcome, status) = match outcome {
                ChangeOutcome::Done => ("done", None),
                ChangeOutcome::Exited(status) => ("exited", Some(status)),
                ChangeOutcome::NotStarted => ("not-started", None),
                ChangeOutcome::Failed => ("failed", None),
                ChangeOutcome::TimedOut => ("timed-out", None),
                ChangeOutcome::Unknown => ("unknown", None),
            };
            json!({ "event": "change-ended", "id": id, "outcome": outcome, "status": status, "message": message })
        }
        Record::Event(event) => json!(event),
        Record::Ended(summary) => json!(Event::Summary(summary)),
    };
    event["at"] = json!(at);
    event
}
