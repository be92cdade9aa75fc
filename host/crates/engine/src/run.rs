//! One run of a pipeline: consent, the lock, then the stages, and the count of how they went.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{StreamExt, stream};
use garboard_effect::{Code, Error, Event, Gate, Node, Outcome, Reach, Result, Summary, Task};
use tokio::time::Instant;

use crate::{Consent, care::Asker, disruption::Places, pipeline::Script, schedule::MAX_AT_ONCE, step::Step};

pub(crate) struct Run {
    pub script: Arc<Script>,
    pub gate: Arc<dyn Gate>,
    pub asker: Asker,
    pub places: Arc<Places>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
pub(crate) struct Progress {
    pub summary: Summary,
    /// No further stage starts.
    pub halted: bool,
    /// Left out by `--skip-unreachable`.
    pub unreachable: HashSet<String>,
    /// They failed a `keep_going` stage.
    pub dropped: HashSet<String>,
    /// The workflows of which a plan could not finish a stage.
    pub uncertain: HashSet<String>,
}

impl Run {
    pub fn new(script: Arc<Script>, gate: Arc<dyn Gate>, consent: Arc<dyn Consent>) -> Self {
        let places = Arc::new(Places::new(script.disruption, gate.clone()));
        Self { script, gate, asker: Asker::new(consent), places, progress: Mutex::default() }
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_over(&self) -> bool {
        self.gate.is_stopped() || self.progress().halted
    }

    pub async fn perform(self: Arc<Self>, run_id: &str) -> Summary {
        let (started, script, plan) = (Instant::now(), &self.script, self.gate.is_plan());
        let error = self.begin().await.err();
        if error.is_none() {
            self.gate.emit(Event::RunStarted {
                run: run_id.to_owned(),
                environment: script.environment.clone(),
                action: script.action.clone(),
                plan,
                stages: script.steps.iter().map(|step| step.name.clone()).collect(),
            });
            script.warnings.iter().for_each(|warning| self.warn(warning.clone()));
            if script.skip_unreachable {
                self.leave_out_unreachable().await;
            }
            self.all_stages().await;
        }
        Summary {
            run: run_id.to_owned(),
            action: script.action.clone(),
            plan,
            interrupted: self.gate.is_stopped(),
            milliseconds: milliseconds(started.elapsed()),
            error,
            ..self.progress().summary.clone()
        }
    }

    async fn begin(&self) -> Result<()> {
        let nodes = self.gate.nodes();
        let destructive =
            self.script.steps.iter().filter(|step| step.stage.destructive && !self.gate.is_plan());
        let (mut tasks, mut phrases) = (0, Vec::new());
        for step in destructive {
            let on = nodes.iter().filter(|node| self.script.covers(step, node));
            let on: Vec<&str> = on.map(|node| node.name.as_str()).collect();
            tasks += on.len() + usize::from(step.runs_once());
            if step.runs_once() {
                phrases.push(step.name.clone());
            } else if !on.is_empty() {
                phrases.push(format!("{} on {}", step.name, on.join(", ")));
            }
        }
        if !phrases.is_empty() {
            let plural = if phrases.len() == 1 { "" } else { "s" };
            let what = format!("run the destructive stage{plural} {}", phrases.join("; "));
            let answer = self.asker.ask(&what, &*self.gate).await;
            answer.inspect_err(|_| self.progress().summary.waiting = tasks)?;
        }
        self.gate.begin(&self.script.action).await
    }

    /// Any other failure to connect, such as a refused host key, is left to fail the node's task.
    async fn leave_out_unreachable(&self) {
        let nodes = self.gate.nodes();
        let is_needed = |node: &&Node| self.script.steps.iter().any(|step| self.script.covers(step, node));
        let needed = nodes.iter().filter(|node| node.reach == Reach::Ssh).filter(is_needed);
        let attempts: Vec<_> = needed.map(|node| self.try_node(&node.name)).collect();
        tokio::select! {
            () = stream::iter(attempts).buffer_unordered(MAX_AT_ONCE).collect() => {}
            () = self.gate.stopped() => {}
        }
        let Progress { summary, unreachable, .. } = &mut *self.progress();
        self.places.note_unreachable(unreachable);
        summary.unreachable = nodes.iter().filter_map(|node| unreachable.get(&node.name)).cloned().collect();
    }

    async fn try_node(&self, node: &str) {
        if let Err(error @ Error { code: Code::Unreachable, .. }) = self.gate.reach(node).await {
            self.warn(format!("leaving out {node}: {error}"));
            self.progress().unreachable.insert(node.to_owned());
        }
    }

    fn warn(&self, text: String) {
        self.gate.emit(Event::Warning { task: Task::default(), text });
    }

    /// Counts and announces a task's end, and decides whether the run goes on.
    pub fn ended(
        &self,
        step: &Step,
        node: Option<&str>,
        outcome: Outcome,
        took: Duration,
        error: Option<Error>,
    ) {
        let mut progress = self.progress();
        progress.summary.count(outcome, 1);
        match outcome {
            Outcome::Unchanged | Outcome::Changed => {}
            Outcome::AfterApply => _ = progress.uncertain.insert(step.member.id.clone()),
            Outcome::Failed | Outcome::Unknown if step.stage.keep_going && step.rolling.is_none() => {
                progress.dropped.extend(node.map(str::to_owned));
            }
            Outcome::Waiting | Outcome::Skipped | Outcome::Failed | Outcome::Unknown => {
                progress.halted = true
            }
        }
        drop(progress);
        let task = Task { stage: step.name.clone(), node: node.map(str::to_owned) };
        self.gate.emit(Event::TaskEnded { task, outcome, milliseconds: milliseconds(took), error });
    }
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}
