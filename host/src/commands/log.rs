use std::{collections::BTreeMap, sync::Arc};

use console::Term;
use garboard_effect::{Code, Error, Event, Result, Task};
use garboard_state::{ChangeOutcome, Journal, Record, Storage};
use serde_json::json;

use crate::{
    arguments::{Global, typed},
    exit::Exit,
    session::quiet_fleet,
    view::{self, Hints, Manner, Page, Story, Tone, text::clean},
};

/// Show a past run's journal
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard log
  garboard log 261225-112606-7kq2m")]
pub struct Log {
    /// A run that `garboard status` lists [default: the latest]
    run: Option<String>,
}

impl Log {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let fleet = quiet_fleet(Arc::new(global.environment()?));
        let journal = self.read(&fleet.storage()?).await;
        fleet.close().await;
        let Some(journal) = journal? else {
            view::print_note("this environment has had no run yet");
            return Ok(Exit::Done);
        };
        if journal.truncated {
            view::print_note("the journal's last line was cut short, and is left out");
        }
        if global.json {
            view::print(
                &journal.entries.iter().map(|entry| view::json::line(&json!(entry))).collect::<String>(),
            );
        } else {
            view::print(&retell(journal, Page::on(&Term::stdout())));
        }
        Ok(Exit::Done)
    }

    async fn read(&self, storage: &Storage) -> Result<Option<Journal>> {
        let run = match &self.run {
            Some(run) => Some(run.clone()),
            None => storage.runs().await?.pop(),
        };
        let Some(run) = run else { return Ok(None) };
        storage.journal(&run).await.map(Some).map_err(|error| match error.code {
            Code::NotFound => Error { code: Code::Invalid, ..error },
            _ => error,
        })
    }
}

/// The run as a pipe saw it, with how each change ended if that was not well.
fn retell(journal: Journal, page: Page) -> String {
    let mut story = Story::new(page, Manner::Plain, Hints::default());
    // The changes with no result yet, and each task's latest, whose result needs no introduction.
    let (mut open, mut latest) = (BTreeMap::new(), BTreeMap::new());
    let mut has_ended = false;
    for entry in journal.entries {
        match entry.record {
            Record::Began { run, user, machine, command_line, .. } => {
                let text = format!("{run}, by {user}@{machine} at {}", entry.at.strftime("%F %T UTC"));
                story.page.led(0, (Tone::Strong, "Run "), Tone::Strong, &clean(&text));
                story.page.led(2, (Tone::Faint, "$ "), Tone::Plain, &typed(&command_line));
            }
            Record::Intent { id, task, change } => {
                latest.insert(task.clone(), id.clone());
                open.insert(id, (task.clone(), change.summary.clone()));
                story.tell(Event::Change { task, change });
            }
            Record::Result { id, outcome, message } => {
                let (task, subject) = match open.remove(&id) {
                    Some(_) if matches!(outcome, ChangeOutcome::Done | ChangeOutcome::Exited(0)) => continue,
                    Some((task, _)) if latest.get(&task) == Some(&id) => (task, String::new()),
                    Some((task, summary)) => (task, summary + ": "),
                    None => (Task::default(), format!("an earlier run's change {id}: ")),
                };
                let message = message.map(|message| format!(": {message}")).unwrap_or_default();
                story.tell(Event::Note { task, text: format!("{subject}{}{message}", describe(outcome)) });
            }
            Record::Event(Event::RunStarted { .. } | Event::Change { .. } | Event::Summary(_)) => {}
            Record::Event(event) => story.tell(event),
            Record::Ended(summary) => {
                has_ended = true;
                let error = summary.error.clone();
                story.tell(Event::Summary(summary));
                if let Some(error) = error {
                    story.page.led(0, (Tone::Bad, "error: "), Tone::Plain, &error.message);
                }
            }
        }
    }
    if !has_ended {
        story.break_off();
        story.page.line(0, Tone::Notice, "This run has not ended: it is still running, or it was killed.");
    }
    for (task, summary) in open.into_values() {
        let task = view::text::stage_on(&task.stage, task.node.as_slice(), 1);
        story.page.led(0, (Tone::Notice, "no result: "), Tone::Plain, &format!("{task}: {summary}"));
    }
    story.page.take()
}

fn describe(outcome: ChangeOutcome) -> String {
    match outcome {
        ChangeOutcome::Done => "done".into(),
        ChangeOutcome::Exited(status) => format!("exited with status {status}"),
        ChangeOutcome::NotStarted => "did not start".into(),
        ChangeOutcome::Failed => "failed".into(),
        ChangeOutcome::TimedOut => "timed out".into(),
        ChangeOutcome::Unknown => "outcome unknown".into(),
    }
}
