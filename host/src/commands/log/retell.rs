//! A journal, for people: the run as a pipe saw it, with the time, and how each change ended if not well.

use std::collections::{BTreeMap, HashMap};

use garboard_effect::{Event, Task};
use garboard_state::{ChangeOutcome, Journal, Record};

use crate::view::{
    Hints, Manner, Page, Story, Tone,
    text::{clean, stage_on, typed},
};

/// As wide as a time of day and its gap.
const MARGIN: &str = "         ";

/// What the lock and later runs know of a run.
#[derive(Default)]
pub struct Afterwards {
    /// It has no end in its journal, and will write no more.
    pub is_dead: bool,
    /// By a change's id: how it ended, and the run that found that out.
    pub results: HashMap<String, (ChangeOutcome, String)>,
}

pub fn retell(journal: Journal, afterwards: &Afterwards, mut page: Page) -> String {
    let width = page.width;
    page.width = width.map(|width| width.saturating_sub(MARGIN.len()));
    let mut teller = Teller {
        story: Story::new(page, Manner::Plain, Hints::default()),
        open: BTreeMap::new(),
        latest: HashMap::new(),
    };
    let (mut text, mut ended) = (String::new(), None);
    for entry in journal.entries {
        match entry.record {
            Record::Began { run, user, machine, command_line, .. } => {
                let (page, at) = (&mut teller.story.page, entry.at.strftime("%F %T UTC"));
                page.led(
                    0,
                    (Tone::Strong, "Run "),
                    Tone::Strong,
                    &clean(&format!("{run}, by {user}@{machine} at {at}")),
                );
                page.led(2, (Tone::Faint, "$ "), Tone::Plain, &typed(&command_line));
                text += &page.take();
            }
            Record::Ended(summary) => ended = Some(summary),
            record => teller.take(record),
        }
        let mut margin = entry.at.strftime("%T ").to_string();
        for line in teller.story.page.take().split_inclusive('\n') {
            text.extend([&std::mem::replace(&mut margin, MARGIN.into()), line]);
        }
    }

    let Teller { mut story, open, .. } = teller;
    story.page.width = width;
    if let Some(summary) = ended {
        let error = summary.error.clone();
        story.tell(Event::Summary(summary));
        if let Some(error) = error {
            story.page.led(0, (Tone::Bad, "error: "), Tone::Plain, &error.message);
        }
    } else {
        story.break_off();
        let state = match afterwards.is_dead {
            true => "This run never ended: it was killed, or lost its lock.",
            false => "This run has not ended: it may still be running.",
        };
        story.page.line(0, Tone::Notice, state);
    }
    for (id, (task, summary)) in open {
        let lead = match afterwards.results.get(&id) {
            Some((outcome, run)) => format!("{}, as run {run} found: ", describe(*outcome)),
            None => "no result: ".into(),
        };
        let task = stage_on(&task.stage, task.node.as_slice(), 1);
        story.page.led(0, (Tone::Notice, &lead), Tone::Plain, &format!("{task}: {summary}"));
    }
    text + &story.page.take()
}

struct Teller {
    story: Story,
    /// The task and summary of each change with no result yet, by its id.
    open: BTreeMap<String, (Task, String)>,
    /// Each task's latest change, whose result needs no introduction.
    latest: HashMap<Task, String>,
}

impl Teller {
    fn take(&mut self, record: Record) {
        match record {
            Record::Intent { id, task, change } => {
                self.latest.insert(task.clone(), id.clone());
                self.open.insert(id, (task.clone(), change.summary.clone()));
                self.story.tell(Event::Change { task, change });
            }
            Record::Result { id, outcome, message } => {
                // An earlier run's change has a note or a warning of its own.
                let Some((task, summary)) = self.open.remove(&id) else { return };
                if matches!(outcome, ChangeOutcome::Done | ChangeOutcome::Exited(0)) {
                    return;
                }
                let subject =
                    if self.latest.get(&task) == Some(&id) { String::new() } else { summary + ": " };
                let message = message.map(|message| format!(": {message}")).unwrap_or_default();
                self.story
                    .tell(Event::Note { task, text: format!("{subject}{}{message}", describe(outcome)) });
            }
            Record::Event(Event::RunStarted { .. } | Event::Change { .. } | Event::Summary(_)) => {}
            Record::Event(event) => self.story.tell(event),
            Record::Began { .. } | Record::Ended(_) => {}
        }
    }
}

fn describe(outcome: ChangeOutcome) -> String {
    match outcome {
        ChangeOutcome::Done | ChangeOutcome::Exited(0) => "succeeded".into(),
        ChangeOutcome::Exited(status) => format!("exited with status {status}"),
        ChangeOutcome::NotStarted => "did not start".into(),
        ChangeOutcome::Failed => "failed".into(),
        ChangeOutcome::TimedOut => "timed out".into(),
        ChangeOutcome::Unknown => "outcome unknown".into(),
    }
}
