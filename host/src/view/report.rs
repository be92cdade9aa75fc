//! A whole run, gathered for the reports that are written at its end.

use std::collections::{BTreeMap, HashMap};

use garboard_effect::{Event, Outcome, Summary, Task};
use indexmap::IndexMap;

use super::{
    changes::Changes,
    junit::{Case, Suite, Verdict},
    page::Page,
    problems::{Problems, write_details},
    stage::label,
    text::{cluster, numbered},
};

/// What a case keeps of its changes, warnings and output.
const OUTPUT_BYTES: usize = 64 << 10;
const MOST_WARNINGS: usize = 200;
const MOST_CLUSTERS: usize = 10;

#[derive(Default)]
pub struct Report {
    pub environment: String,
    /// Whether drift is a failure.
    pub check: bool,
    /// Whether it is a plan against a recording.
    pub recorded: bool,
    /// The first few, since a workflow can publish any number.
    pub(super) clusters: Vec<String>,
    pub(super) stages: IndexMap<String, Stage>,
    pub(super) problems: Problems,
    pub(super) deferred: Problems,
    /// The nodes of each stage and text.
    pub(super) warnings: BTreeMap<(String, String), Vec<String>>,
    plan: bool,
}

#[derive(Default)]
pub(super) struct Stage {
    pub changes: Changes,
    /// By node. A stage that runs once has the empty name.
    cases: HashMap<String, Case>,
}

impl Report {
    pub fn new(check: bool, recorded: bool) -> Self {
        Self { check, recorded, ..Self::default() }
    }

    pub fn take(&mut self, event: &Event) {
        match event {
            Event::RunStarted { environment, plan, stages, .. } => {
                (self.environment, self.plan) = (environment.clone(), *plan);
                stages.iter().for_each(|stage| _ = self.stage(stage));
            }
            Event::Cluster { server, context, via } if self.clusters.len() < MOST_CLUSTERS => {
                self.clusters.push(cluster(server, context.as_deref(), via.as_deref()));
            }
            Event::TaskStarted { task } => self.case(task).verdict = Verdict::Failed("it did not end".into()),
            Event::Change { task, change } => {
                self.add_output(
                    task,
                    &format!("~ {}\n{}", change.summary, change.diff.as_deref().unwrap_or_default()),
                );
                self.stage(&task.stage).changes.add(task.node.as_deref(), change.clone());
            }
            Event::Output { task, text } => self.add_output(task, &format!("| {text}\n")),
            Event::Warning { task, text } => {
                self.add_output(task, &format!("warning: {text}\n"));
                let key = (task.stage.clone(), text.clone());
                if self.warnings.len() < MOST_WARNINGS || self.warnings.contains_key(&key) {
                    self.warnings.entry(key).or_default().extend(task.node.clone());
                }
            }
            Event::TaskEnded { task, outcome, milliseconds, error } => {
                let mut reason = label(*outcome, self.plan).1.to_owned();
                if let Some(error) = error {
                    let mut details = Page::default();
                    write_details(&mut details, error, true);
                    reason = format!("{reason}: {}\n{}", error.message, details.take());
                }
                let verdict = match outcome {
                    Outcome::Changed | Outcome::AfterApply if self.check => Verdict::Failed(reason),
                    Outcome::Unchanged | Outcome::Changed => Verdict::Passed,
                    Outcome::AfterApply | Outcome::Waiting | Outcome::Skipped => Verdict::Skipped(reason),
                    Outcome::Failed | Outcome::Unknown => Verdict::Failed(reason),
                };
                let case = self.case(task);
                (case.verdict, case.milliseconds) = (verdict, *milliseconds);
                match outcome {
                    Outcome::Unchanged | Outcome::Changed | Outcome::Skipped => {}
                    Outcome::AfterApply => self.deferred.add(task.clone(), *outcome, error.clone()),
                    _ => self.problems.add(task.clone(), *outcome, error.clone()),
                }
            }
            _ => {}
        }
    }

    fn stage(&mut self, name: &str) -> &mut Stage {
        self.stages.entry(name.to_owned()).or_default()
    }

    fn case(&mut self, task: &Task) -> &mut Case {
        let name =
            task.node.as_ref().map_or_else(|| task.stage.clone(), |node| format!("{} on {node}", task.stage));
        let cases = &mut self.stage(&task.stage).cases;
        cases.entry(task.node.clone().unwrap_or_default()).or_insert_with(|| Case { name, ..Case::default() })
    }

    fn add_output(&mut self, task: &Task, text: &str) {
        if task.stage.is_empty() {
            return;
        }
        let output = &mut self.case(task).output;
        let Some(room) = OUTPUT_BYTES.checked_sub(output.len()) else { return };
        *output += &text[..text.floor_char_boundary(room)];
        if text.len() > room {
            *output += "\n(the rest is left out)\n";
        }
    }

    /// One for each stage, and one more if the run as a whole failed.
    pub fn suites(&self, summary: &Summary) -> Vec<Suite> {
        let suite = |(name, stage): (&String, &Stage)| {
            let mut cases: Vec<_> = stage.cases.iter().collect();
            cases.sort_unstable_by_key(|(node, _)| (numbered(node), *node));
            Suite { name: name.clone(), cases: cases.into_iter().map(|(_, case)| case.clone()).collect() }
        };
        let mut suites: Vec<_> =
            self.stages.iter().filter(|(_, stage)| !stage.cases.is_empty()).map(suite).collect();
        let interruption = summary.interrupted.then(|| "it was interrupted".to_owned());
        if let Some(reason) = summary.error.as_ref().map(|error| error.message.clone()).or(interruption) {
            let case = Case { name: "the run".into(), verdict: Verdict::Failed(reason), ..Case::default() };
            suites.push(Suite { name: "garboard".into(), cases: vec![case] });
        }
        suites
    }
}
