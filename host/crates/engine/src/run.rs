//! One run of a pipeline: consent, the lock, then the stages, and the count of how they went.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{StreamExt, stream};
use garboard_effect::{Code, Error, Event, Gate, Node, Outcome, Reach, Result, Summary, Task};
use tokio::time::Instant;

use crate::{
    Consent, Pipeline, care::Asker, disruption::Places, pipeline::Script, schedule::MAX_AT_ONCE, step::Step,
};

pub(crate) struct Run {
    pub script: Arc<Script>,
    pub gate: Arc<dyn Gate>,
    pub asker: Arc<Asker>,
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

/// Emits every event but the summary.
pub(crate) async fn perform(
    script: &Script,
    gate: Arc<dyn Gate>,
    consent: Arc<dyn Consent>,
    run_id: &str,
    whole: impl Future<Output = Result<Pipeline>>,
) -> Summary {
    let (started, plan) = (Instant::now(), gate.is_plan());
    let (first, waiting) = script.steps.split_at(script.before_inventory.unwrap_or(script.steps.len()));
    let mut run = Run::new(script.with_steps(first.to_vec()), gate.clone(), Arc::new(Asker::new(consent)));
    let ended = async {
        run.begin().await?;
        gate.emit(Event::RunStarted {
            run: run_id.to_owned(),
            environment: script.environment.clone(),
            action: script.action.clone(),
            plan,
            stages: script.steps.iter().map(|step| step.name.clone()).collect(),
        });
        script.warnings.iter().for_each(|warning| run.warn(warning.clone()));
        run.stages().await;
        let is_done = waiting.is_empty() && script.is_narrowed;
        if script.before_inventory.is_some()
            && !is_done
            && let Some(sequel) = run.sequel(waiting, whole).await?
        {
            run = sequel;
            run.begin().await?;
            run.stages().await;
        }
        Ok(())
    };
    let error = ended.await.err();
    Summary {
        run: run_id.to_owned(),
        action: script.action.clone(),
        plan,
        interrupted: gate.is_stopped(),
        milliseconds: milliseconds(started.elapsed()),
        error,
        ..run.progress().summary.clone()
    }
}

impl Run {
    fn new(script: Arc<Script>, gate: Arc<dyn Gate>, asker: Arc<Asker>) -> Arc<Self> {
        let places = Arc::new(Places::new(script.disruption, gate.clone()));
        Arc::new(Self { script, gate, asker, places, progress: Mutex::default() })
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_over(&self) -> bool {
        self.gate.is_stopped() || self.progress().halted
    }

    async fn stages(self: &Arc<Self>) {
        if self.script.skip_unreachable {
            self.leave_out_unreachable().await;
        }
        self.all_stages().await;
    }

    /// The run of the stages that waited for the inventory. It goes on with this one's counts.
    async fn sequel(
        &self,
        waiting: &[Arc<Step>],
        whole: impl Future<Output = Result<Pipeline>>,
    ) -> Result<Option<Arc<Self>>> {
        if self.is_over() {
            self.progress().summary.skipped += waiting.len();
            return Ok(None);
        }
        let whole = tokio::select! {
            whole = whole => whole,
            () = self.gate.stopped() => return Ok(None),
        };
        let Summary { changed, after_apply, .. } = self.progress().summary;
        let is_withheld = self.gate.is_plan() && changed + after_apply > 0;
        let script = match whole {
            Ok(Pipeline(script)) => script,
            Err(error) if is_withheld => {
                self.warn(format!("until the machines are made: {error}"));
                let error = Code::Withheld.with("the inventory is read once the machines are made");
                waiting.iter().for_each(|step| self.not_listed(step, &error));
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        if is_withheld {
            self.warn("the rest is planned for today's machines; the apply may find others".into());
        }
        for step in &self.script.steps {
            let is_for_any = |nodes: &[Node]| nodes.iter().any(|node| step.selects(node));
            if !is_for_any(&self.script.nodes) && is_for_any(&script.nodes) {
                self.warn(format!(
                    "{} ran on no node, as it stands before the stage that makes its nodes",
                    step.name
                ));
            }
        }
        let done: HashSet<_> = self.script.steps.iter().map(|step| &step.name).collect();
        let script =
            script.with_steps(script.steps.iter().filter(|step| !done.contains(&step.name)).cloned());
        let sequel = Self::new(script, self.gate.clone(), self.asker.clone());
        *sequel.progress() = std::mem::take(&mut self.progress());
        Ok(Some(sequel))
    }

    /// Asks for consent to its destructive stages, and takes the lock unless the run has it.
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
