//! What a run ends with: a plan's changes, the failures, the counts, and the next command to type.

use garboard_effect::{Code, Error, Outcome, Summary, Task};
use indexmap::IndexMap;

use super::{
    changes::Changes,
    page::{Page, Tone},
    problems::Problems,
    text::{clean, count, duration, node_list, stage_on},
};

/// The most stages named in each list of the summary.
const LISTED: usize = 5;
/// A task that is quicker than this is not worth naming as slow.
const SLOW_MILLISECONDS: u64 = 1000;

/// What is needed to spell the next command.
#[derive(Debug, Clone, Default)]
pub struct Hints {
    /// ` -f FILE`, unless the environment is the default one.
    pub file: String,
    /// The arguments that repeat this run or, for a plan, carry it out. Without them nothing is suggested.
    pub again: Option<String>,
}

#[derive(Default)]
struct StageRecord {
    planned: Changes,
    changed: Vec<String>,
    slowest: (u64, Option<String>),
}

#[derive(Default)]
pub struct Ending {
    hints: Hints,
    /// In the order of the pipeline, with a rolling group's batches together.
    stages: IndexMap<String, StageRecord>,
    deferred: Problems,
    problems: Problems,
}

impl Ending {
    pub fn new(hints: Hints) -> Self {
        Self { hints, ..Self::default() }
    }

    pub fn planned(&mut self, stage: &str) -> &mut Changes {
        &mut self.record(stage).planned
    }

    pub fn task_ended(&mut self, task: Task, outcome: Outcome, milliseconds: u64, error: Option<Error>) {
        let record = self.record(&task.stage);
        if milliseconds > record.slowest.0 {
            record.slowest = (milliseconds, task.node.clone());
        }
        match outcome {
            Outcome::Unchanged | Outcome::Skipped => {}
            Outcome::Changed => record.changed.push(task.node.unwrap_or_default()),
            Outcome::AfterApply => self.deferred.add(task, outcome, error),
            Outcome::Waiting | Outcome::Failed | Outcome::Unknown => self.problems.add(task, outcome, error),
        }
    }

    fn record(&mut self, stage: &str) -> &mut StageRecord {
        self.stages.entry(stage.to_owned()).or_default()
    }

    pub fn write_problems(&self, page: &mut Page) {
        self.problems.write(page, true);
    }

    /// `output_shown` is for `exec`, whose success needs no words.
    pub fn write(&self, page: &mut Page, summary: &Summary, output_shown: bool) {
        for (name, stage) in self.stages.iter().filter(|(_, stage)| !stage.planned.is_empty()) {
            page.blank();
            page.led(0, (Tone::Notice, "Would change: "), Tone::Strong, &clean(name));
            stage.planned.write(page);
        }
        self.deferred.write(page, false);
        self.problems.write(page, !output_shown);
        let troubled = summary.failed + summary.waiting > 0 || summary.interrupted;
        let never_began = summary.error.is_some() && self.stages.is_empty();
        if never_began || (output_shown && !troubled) {
            return;
        }
        page.blank();
        write_counts(page, summary, output_shown);
        if !output_shown {
            self.write_lists(page, summary);
        }
        if let Some((reason, arguments)) = self.next(summary) {
            page.unwrapped((Tone::Strong, reason), &format!("garboard{} {arguments}", self.hints.file));
        }
    }

    fn write_lists(&self, page: &mut Page, summary: &Summary) {
        let changed = self.stages.iter().filter(|(_, stage)| !stage.changed.is_empty());
        let title = if summary.plan { "to change" } else { "changed" };
        write_list(page, title, changed.map(|(name, stage)| stage_on(name, &stage.changed, 4)).collect());
        for (title, outcome) in
            [("failed", Outcome::Failed), ("unknown", Outcome::Unknown), ("waiting", Outcome::Waiting)]
        {
            let mut stages: IndexMap<&str, Vec<&String>> = IndexMap::new();
            for problem in self.problems.iter().filter(|problem| problem.outcome == outcome) {
                stages.entry(problem.stage.as_str()).or_default().extend(&problem.nodes);
            }
            write_list(page, title, stages.iter().map(|(stage, nodes)| stage_on(stage, nodes, 4)).collect());
        }
        if !summary.unreachable.is_empty() {
            write_list(page, "left out", vec![node_list(&summary.unreachable, usize::MAX) + ": unreachable"]);
        }
        let mut slow: Vec<_> =
            self.stages.iter().filter(|(_, stage)| stage.slowest.0 >= SLOW_MILLISECONDS).collect();
        slow.sort_by_key(|(_, stage)| std::cmp::Reverse(stage.slowest.0));
        let describe = |(name, stage): (&String, &StageRecord)| {
            format!("{} ({})", stage_on(name, stage.slowest.1.as_slice(), 1), duration(stage.slowest.0))
        };
        write_list(page, "slowest", slow.into_iter().take(3).map(describe).collect());
    }

    fn next(&self, summary: &Summary) -> Option<(&'static str, String)> {
        let again = self.hints.again.clone()?;
        let lost_lock = summary.error.as_ref().is_some_and(|error| error.code == Code::Stopped);
        Some(match summary {
            Summary { unknown: 1.., .. } => ("Next, see what is still running: ", "status".into()),
            _ if lost_lock && !summary.interrupted => ("Next: ", "status".into()),
            Summary { plan: true, failed: 0, error: None, interrupted: false, .. }
                if summary.changed + summary.after_apply > 0 =>
            {
                ("Next, to make these changes: ", again)
            }
            Summary { plan: true, .. } => return None,
            Summary { interrupted: true, .. } => ("Next, to carry on: ", again),
            Summary { failed: 1.., .. } | Summary { error: Some(_), .. } => {
                ("Next, once the cause is fixed: ", again)
            }
            Summary { waiting: 1.., .. } => ("Next, once that is settled: ", again),
            _ if !summary.unreachable.is_empty() => ("Next, once those nodes answer: ", again),
            Summary { changed: 1.., .. } => ("Next, to review this run: ", format!("log {}", summary.run)),
            _ => return None,
        })
    }
}

/// How a run went, in a word.
pub fn verdict(summary: &Summary) -> (Tone, &'static str) {
    match summary {
        Summary { interrupted: true, .. } => (Tone::Notice, "Interrupted"),
        Summary { failed: 1.., .. } => (Tone::Bad, "Failed"),
        Summary { waiting: 1.., .. } => (Tone::Notice, "Waiting"),
        Summary { error: Some(_), .. } => (Tone::Bad, "Stopped"),
        Summary { plan: true, .. } => (Tone::Good, "Planned"),
        _ => (Tone::Good, "Done"),
    }
}

fn write_counts(page: &mut Page, summary: &Summary, is_exec: bool) {
    let (tone, word) = verdict(summary);
    let counts = if is_exec {
        let succeeded = summary.changed + summary.unchanged;
        format!("{succeeded} succeeded, {} failed{}", summary.failed, rarer_counts(summary))
    } else {
        counts(summary)
    };
    page.led(0, (tone, &format!("{word} in {}: ", duration(summary.milliseconds))), Tone::Strong, &counts);
}

pub fn counts(summary: &Summary) -> String {
    let Summary { changed, unchanged, failed, .. } = summary;
    let word = if summary.plan { "to change" } else { "changed" };
    format!("{changed} {word}, {unchanged} unchanged, {failed} failed{}", rarer_counts(summary))
}

fn rarer_counts(summary: &Summary) -> String {
    let mut counts = String::new();
    if summary.unknown > 0 {
        counts += &format!(" ({} unknown)", summary.unknown);
    }
    for (tasks, what) in [
        (summary.after_apply, "known after apply"),
        (summary.waiting, "waiting"),
        (summary.skipped, "skipped"),
    ] {
        if tasks > 0 {
            counts += &format!(", {tasks} {what}");
        }
    }
    counts
}

fn write_list(page: &mut Page, title: &str, mut items: Vec<String>) {
    if items.len() > LISTED + 1 {
        let rest = items.split_off(LISTED).len();
        items.push(format!("and {}", count(rest, "more stage")));
    }
    if !items.is_empty() {
        page.led(2, (Tone::Faint, &format!("{title:10}")), Tone::Plain, &items.join("\n"));
    }
}
