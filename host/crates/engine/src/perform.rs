//! A run from start to end: consent, the lock, the stages, and then those that waited for the inventory.

use std::{collections::HashSet, sync::Arc};

use futures::{StreamExt, stream};
use garboard_effect::{Code, Error, Event, Gate, Node, Reach, Result, Summary};
use tokio::time::Instant;

use crate::{
    consent::{Asker, Consent},
    run::{Progress, Run, milliseconds},
    schedule::MAX_AT_ONCE,
    script::Script,
    step::Step,
};

/// Emits every event but the summary.
pub(crate) async fn perform(
    script: &Script,
    gate: Arc<dyn Gate>,
    consent: Arc<dyn Consent>,
    run_id: &str,
    whole: impl Future<Output = Result<Script>>,
) -> Summary {
    let (started, plan) = (Instant::now(), gate.is_plan());
    let (first, waiting) = script.steps.split_at(script.before_inventory.unwrap_or(script.steps.len()));
    let mut run = Run::new(script.with_steps(first.to_vec()), gate.clone(), Arc::new(Asker::new(consent)));
    let ended = async {
        crate::inputs::check(script, &*gate).await?;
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
            && let Some(next) = run.after_inventory(waiting, whole).await?
        {
            run = next;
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
    async fn stages(self: &Arc<Self>) {
        if self.script.skip_unreachable {
            self.leave_out_unreachable().await;
        }
        self.all_stages().await;
    }

    /// The run of the stages that waited for the inventory.
    async fn after_inventory(
        &self,
        waiting: &[Arc<Step>],
        whole: impl Future<Output = Result<Script>>,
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
            Ok(script) => script,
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
        let left = script.steps.iter().filter(|step| !done.contains(&step.name)).cloned();
        Ok(Some(self.followed_by(script.with_steps(left))))
    }

    /// Asks for consent to its destructive stages, and takes the lock unless the run has it.
    async fn begin(&self) -> Result<()> {
        let nodes = &self.script.nodes;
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
        self.gate.begin(&self.script.action).await?;
        self.recall_disruptions().await
    }

    /// Any other failure to connect, such as a refused host key, is left to fail the node's task.
    async fn leave_out_unreachable(&self) {
        let nodes = &self.script.nodes;
        let is_needed = |node: &&Node| self.script.steps.iter().any(|step| self.script.covers(step, node));
        let needed = nodes.iter().filter(|node| node.reach == Reach::Ssh).filter(is_needed);
        let attempts: Vec<_> = needed.map(|node| self.try_node(&node.name)).collect();
        tokio::select! {
            () = stream::iter(attempts).buffer_unordered(MAX_AT_ONCE).collect() => {}
            () = self.gate.stopped() => {}
        }
        let Progress { summary, unreachable, .. } = &mut *self.progress();
        self.slots.note_unreachable(unreachable);
        summary.unreachable = nodes.iter().filter_map(|node| unreachable.get(&node.name)).cloned().collect();
    }

    async fn try_node(&self, node: &str) {
        if let Err(error @ Error { code: Code::Unreachable, .. }) = self.gate.reach(node).await {
            self.warn(format!("leaving out {node}: {error}"));
            self.progress().unreachable.insert(node.to_owned());
        }
    }
}
