//! Which task starts when: barriers between stages, concurrency, and the batches of rolling groups.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use garboard_effect::{Code, Error, Event, Node, OrCode, Outcome, Result};
use tokio::task::JoinSet;

use crate::{
    disruption::Holder,
    run::Run,
    step::{Rolling, Step},
};

/// Unless a stage sets its own `concurrency`.
pub(crate) const MAX_AT_ONCE: usize = 256;

impl Run {
    pub async fn all_stages(self: &Arc<Self>) {
        let nodes: Vec<_> = self.script.nodes.iter().cloned().map(Arc::new).collect();
        let runs: Vec<_> = self.script.steps.chunk_by(|one, next| one.rolls_with(next)).collect();
        for steps in runs {
            let Some(first) = steps.first() else { continue };
            match &first.rolling {
                Some(rolling) => self.roll(rolling, steps, &nodes).await,
                None => self.stage(first, &nodes, None).await,
            }
        }
    }

    async fn roll(self: &Arc<Self>, group: &Rolling, steps: &[Arc<Step>], nodes: &[Arc<Node>]) {
        let (mut queue, mut seen) = (Vec::new(), HashSet::new());
        let mut unlisted = None;
        for own in &group.own_steps {
            match self.pick(own, nodes) {
                Ok(picked) => queue.extend(picked.into_iter().filter(|node| seen.insert(node.name.clone()))),
                Err(error) => unlisted = Some(error),
            }
        }
        if let Some(error) = unlisted.filter(|error| queue.is_empty() || error.code != Code::Withheld) {
            return steps
                .iter()
                .take_while(|_| !self.is_over())
                .for_each(|step| self.not_listed(step, &error));
        }
        let Some(first) = steps.first() else { return };
        let leading =
            group.own_steps.iter().find(|own| own.stage.nodes_from.is_some() || own.stage.disruptive);
        self.resume_first(
            &Step { rolling: first.rolling.clone(), ..leading.unwrap_or(first).clone() },
            &mut queue,
        );
        self.pass_over_unpicked(first, &queue).await;
        let disrupts = group.disrupts(steps);
        let mut rest = &queue[..];
        while !rest.is_empty() {
            let holder = self.slots.holder();
            let kind = rest.first().map(|first| first.is_control_plane());
            let fits = |node: &&Arc<Node>| {
                !disrupts || Some(node.is_control_plane()) == kind && holder.try_take(&node.name)
            };
            let size = rest.iter().take(group.batch).take_while(fits).count();
            // Only a failure keeps slots from a new batch, and then no stage starts.
            self.progress().halted |= size == 0;
            let (batch, later) = rest.split_at(if self.is_over() { rest.len() } else { size });
            batch.iter().for_each(|node| self.resume_slot(first, &node.name, &holder));
            let unknown = self.progress().summary.unknown;
            for step in steps {
                self.stage(step, batch, Some(&holder)).await;
            }
            if !self.gate.is_stopped() && self.progress().summary.unknown == unknown {
                self.end_disruption(first, &holder, self.is_over()).await;
            }
            rest = later;
        }
    }

    /// Runs a stage for those of `nodes` that it selects, and returns when all have ended.
    async fn stage(self: &Arc<Self>, step: &Arc<Step>, nodes: &[Arc<Node>], batch: Option<&Arc<Holder>>) {
        let mut picked = match self.pick(step, nodes) {
            Ok(picked) => picked,
            Err(_) if self.is_over() => return,
            Err(error) => return self.not_listed(step, &error),
        };
        if batch.is_none() {
            self.resume_first(step, &mut picked);
            // The slots of a stage that runs once are for nodes that it never picks.
            if !step.runs_once() {
                self.pass_over_unpicked(step, &picked).await;
            }
        }
        let is_over = self.is_over();
        {
            let (mut progress, wanted) = (self.progress(), picked.len());
            picked.retain(|node| !is_over && !progress.dropped.contains(&node.name));
            progress.summary.skipped += wanted - picked.len() + usize::from(is_over && step.runs_once());
        }
        if is_over || (picked.is_empty() && !step.runs_once()) {
            return;
        }
        if batch.is_some() || step.stage.concurrency.is_some() {
            self.await_unfinished(step).await;
        }
        let names = picked.iter().map(|node| node.name.clone()).collect();
        self.gate.emit(Event::StageStarted { stage: step.name.clone(), nodes: names });

        let mut running = JoinSet::new();
        for node in picked.into_iter().map(Some).chain(step.runs_once().then_some(None)) {
            if running.len() >= step.stage.concurrency.unwrap_or(MAX_AT_ONCE) {
                running.join_next().await;
            }
            let holder = batch.cloned().unwrap_or_else(|| self.slots.holder());
            node.iter().for_each(|node| self.resume_slot(step, &node.name, &holder));
            let has_slot = match &node {
                Some(node) if step.stage.disruptive => holder.take(&node.name).await.is_ok(),
                _ => true,
            };
            if has_slot && !self.gate.is_stopped() && !(batch.is_some() && self.is_over()) {
                running.spawn(self.clone().task(step.clone(), node, holder));
            } else {
                self.ended(
                    step,
                    node.as_ref().map(|node| node.name.as_str()),
                    Outcome::Skipped,
                    Duration::ZERO,
                    None,
                );
            }
        }
        while running.join_next().await.is_some() {}
    }

    /// The nodes that a stage is for, in order. `Withheld` if a plan can't know them.
    fn pick(&self, step: &Step, nodes: &[Arc<Node>]) -> Result<Vec<Arc<Node>>> {
        let mut picked: Vec<_> =
            nodes.iter().filter(|node| self.script.covers(step, node)).cloned().collect();
        let listed =
            step.stage.nodes_from.as_ref().map(|key| (key, self.gate.run_value(&step.member.id, key)));
        let progress = self.progress();
        picked.retain(|node| !progress.unreachable.contains(&node.name));
        match listed {
            None => Ok(picked),
            Some((_, None)) if !picked.is_empty() && progress.uncertain.contains(&step.member.id) => {
                Err(Code::Withheld.with("an earlier stage picks its nodes"))
            }
            Some((_, None)) => Ok(Vec::new()),
            Some((key, Some(json))) => {
                let names: Vec<String> = serde_json::from_slice(&json).or_code(
                    Code::Invalid,
                    format_args!("the module's list of nodes in `{key}` is not valid"),
                )?;
                let mut by_name: HashMap<_, _> = picked.iter().map(|node| (&node.name, node)).collect();
                Ok(names.iter().filter_map(|name| by_name.remove(name)).cloned().collect())
            }
        }
    }

    /// A stage whose nodes can't be told counts as one task.
    pub fn not_listed(&self, step: &Step, error: &Error) {
        let outcome = if error.code == Code::Withheld { Outcome::AfterApply } else { Outcome::Failed };
        self.gate.emit(Event::StageStarted { stage: step.name.clone(), nodes: Vec::new() });
        self.ended(step, None, outcome, Duration::ZERO, Some(error.clone()));
    }
}
