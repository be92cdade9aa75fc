//! The disruption limit, across runs.
//!
//! A node's disruption is noted in the state before its first change, and cleared once its stage or
//! rolling group has ended well. A later run takes such nodes first, and counts them against the limit.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use futures::{StreamExt, future::join_all, stream};
use garboard_effect::{APPLY, Code, Disrupted, Error, Node, Reach, Result};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::OnceCell;

use crate::{
    disruption::{Holder, out_of_reach},
    run::Run,
    schedule::MAX_AT_ONCE,
    step::Step,
};

#[derive(Default)]
pub(crate) struct CarryOver {
    /// Earlier runs' disruptions that this run has not seen to be over.
    earlier: Mutex<BTreeMap<String, Disrupted>>,
    /// The nodes that gave no answer before the first disruption: of the others, and of the control planes.
    silent: [OnceCell<Vec<String>>; 2],
    /// The machines with unfinished changes that have been waited for, or found to be away.
    awaited: tokio::sync::Mutex<HashSet<String>>,
}

fn unit_of(step: &Step) -> &String {
    step.rolling.as_ref().map_or(&step.name, |group| &group.name)
}

impl Run {
    fn earlier(&self) -> MutexGuard<'_, BTreeMap<String, Disrupted>> {
        self.carry_over.earlier.lock()
    }

    fn node(&self, name: &str) -> Option<&Node> {
        self.script.nodes.named(name)
    }

    fn disruption_by(&self, step: &Step, node: &str) -> Disrupted {
        Disrupted {
            action: self.script.action.clone(),
            stage: unit_of(step).clone(),
            address: self.node(node).map(|node| node.address.clone()).unwrap_or_default(),
            must_finish: step.rolling.is_some(),
            failed: false,
        }
    }

    fn is_in(&self, left: &Disrupted, step: &Step) -> bool {
        left.action == self.script.action && left.stage == *unit_of(step)
    }

    fn was_left_in(&self, step: &Step, node: &str) -> bool {
        self.earlier().get(node).is_some_and(|left| self.is_in(left, step))
    }

    /// No run could finish a stage that is gone.
    fn must_finish(&self, left: &Disrupted) -> bool {
        let is_there = self.script.steps.iter().any(|step| self.is_in(left, step));
        left.must_finish && (is_there || !self.script.has_every_stage || left.action != self.script.action)
    }

    /// A failure was reported, so it holds up only a run that will come to that stage on that node.
    fn counts(&self, name: &str, left: &Disrupted) -> bool {
        let Some(node) = self.node(name) else { return false };
        let comes_to_it = |step: &Arc<Step>| self.is_in(left, step) && self.script.covers(step, node);
        !left.failed
            || self.script.steps.iter().any(comes_to_it) && !self.progress().unreachable.contains(name)
    }

    pub async fn recall_disruptions(&self) -> Result<()> {
        if self.gate.is_plan() {
            return Ok(());
        }
        for (name, left) in self.gate.disrupted().await? {
            if self.node(&name).is_some() {
                continue;
            }
            let at_address: Vec<_> =
                self.script.nodes.iter().filter(|node| node.address == left.address).collect();
            if let [renamed] = at_address[..] {
                self.gate.note_disrupted(vec![(name, None), (renamed.name.clone(), Some(left))]).await?;
            }
        }
        let earlier = self.gate.disrupted().await?;
        *self.earlier() = earlier;
        Ok(())
    }

    /// Puts the nodes that were left disrupted first.
    pub fn resume_first(&self, step: &Step, nodes: &mut [Arc<Node>]) {
        let takes_any = step.stage.disruptive && step.stage.nodes_from.is_none();
        let earlier = self.earlier();
        nodes.sort_by_key(|node| {
            !earlier.get(&node.name).is_some_and(|left| takes_any || self.is_in(left, step))
        });
    }

    /// A node that was left in this stage has its slot from the start, even if the stage asks only later.
    pub fn resume_slot(&self, step: &Step, node: &str, holder: &Holder) {
        if self.was_left_in(step, node) {
            holder.try_take(node);
        }
    }

    /// For a stage that takes its nodes a few at a time: waits for what earlier runs left running on any
    /// of them, and in programs on this machine.
    pub async fn await_unfinished(&self, step: &Step) {
        let mut awaited = self.carry_over.awaited.lock().await;
        let mut machines = self.gate.unfinished_nodes();
        machines.retain(|name| {
            self.node(name).is_none_or(|node| step.selects(node)) && awaited.insert(name.clone())
        });
        // One that can't be reached fails its own task.
        join_all(machines.iter().map(|name| self.gate.reach(name))).await;
    }

    /// A module that has looked at a node and not picked it has nothing left to do there.
    pub async fn pass_over_unpicked(&self, step: &Step, picked: &[Arc<Node>]) {
        if !self.script.has_every_stage || self.is_over() || self.earlier().is_empty() {
            return;
        }
        let picked: HashSet<_> = picked.iter().map(|node| &node.name).collect();
        let is_unpicked = |node: &&Node| {
            self.was_left_in(step, &node.name)
                && self.script.chosen_set.as_ref().is_none_or(|chosen| chosen.contains(&node.name))
                && !self.progress().unreachable.contains(&node.name)
                && !picked.contains(&node.name)
        };
        let nodes = self.script.nodes.iter().filter(is_unpicked).map(|node| node.name.clone());
        self.clear(nodes.collect()).await;
    }

    /// Before a change by a holder of slots: holds it to the limit, with all that earlier runs left.
    pub async fn begin_disruption(&self, step: &Step, holder: &Holder) -> Result<()> {
        let mut noted = holder.noted.lock().await;
        let new: Vec<_> = holder.nodes().into_iter().filter(|node| !noted.contains(node)).collect();
        for nodes in new.chunk_by(|a, b| self.slots.kind(a) == self.slots.kind(b)) {
            let kind = self.slots.kind(&nodes[0]);
            let silent = self.carry_over.silent[kind].get_or_init(|| self.survey(step, kind)).await;
            let out = || -> BTreeSet<String> {
                let earlier = self.earlier();
                let left =
                    earlier.iter().filter(|(node, left)| self.counts(node, left)).map(|(node, _)| node);
                left.chain(silent).filter(|node| self.slots.kind(node) == kind).cloned().collect()
            };
            holder.begin(nodes, out).await?.map_err(|other| self.refusal(&nodes[0], &other))?;
        }
        // The note of another stage that is still to be finished stays.
        let is_kept = |node: &String| {
            let is_open =
                |left: &Disrupted| self.counts(node, left) && (left.failed || self.must_finish(left));
            self.earlier().get(node).is_some_and(|left| !self.is_in(left, step) && is_open(left))
        };
        let entries = new.iter().filter(|node| !is_kept(node));
        let entries: Vec<_> =
            entries.map(|node| (node.clone(), Some(self.disruption_by(step, node)))).collect();
        if !entries.is_empty() {
            self.gate.note_disrupted(entries.clone()).await?;
            let mut earlier = self.earlier();
            for (node, entry) in entries {
                earlier.get_mut(&node).into_iter().zip(entry).for_each(|(left, entry)| *left = entry);
            }
        }
        noted.extend(new);
        Ok(())
    }

    /// Connects to each node that an earlier run may still be disrupting, which waits for its changes.
    /// Gives the control planes that don't answer.
    async fn survey(&self, step: &Step, kind: usize) -> Vec<String> {
        self.await_unfinished(step).await;
        let unfinished: HashSet<_> = self.gate.unfinished_nodes().into_iter().collect();
        let is_suspect = |node: &&Node| {
            node.is_control_plane()
                || self.script.covers(step, node)
                || unfinished.contains(&node.name)
                || self.earlier().contains_key(&node.name)
        };
        let nodes = self.script.nodes.iter().filter(|node| self.slots.kind(&node.name) == kind);
        let asked: Vec<_> = nodes.filter(is_suspect).map(|node| self.answers(node)).collect();
        let answers: Vec<_> = stream::iter(asked).buffer_unordered(MAX_AT_ONCE).collect().await;

        // Collecting a change that failed has changed its node's note.
        let stored = self.gate.disrupted().await.unwrap_or_default();
        let is_over = |node: &Node| {
            let is_resumed = self.was_left_in(step, &node.name) && self.slots.is_taken(&node.name);
            let mut earlier = self.earlier();
            let Some((left, stored)) = earlier.get_mut(&node.name).zip(stored.get(&node.name)) else {
                return false;
            };
            left.must_finish = stored.must_finish;
            !is_resumed && !left.failed && !self.must_finish(left)
        };
        let over = answers.iter().filter(|(node, has_answered)| *has_answered && is_over(node));
        self.clear(over.map(|(node, _)| node.name.clone()).collect()).await;
        let silent = answers.iter().filter(|(node, has_answered)| !has_answered && node.is_control_plane());
        silent.map(|(node, _)| node.name.clone()).collect()
    }

    async fn answers<'a>(&self, node: &'a Node) -> (&'a Node, bool) {
        let is_left_out = self.progress().unreachable.contains(&node.name);
        if is_left_out || node.reach == Reach::None {
            return (node, !is_left_out);
        }
        let answer = self.gate.reach(&node.name).await;
        if let Err(error) = &answer
            && node.is_control_plane()
            && error.code != Code::Stopped
        {
            self.warn(format!("{} counts as down: {error}", node.name));
        }
        (node, answer.is_ok())
    }

    fn refusal(&self, node: &str, other: &str) -> Error {
        let earlier = self.earlier();
        let Some(Disrupted { action, stage, .. }) =
            earlier.get(other).filter(|left| self.counts(other, left))
        else {
            return out_of_reach(node, other);
        };
        let again = if action == APPLY { action.clone() } else { format!("run {action}") };
        Code::Waiting.with(format!(
            "{node} is not disrupted while {other} may still be down, since a run did not finish {stage} there. \
             Finish it with `garboard {again} --nodes {other}`; or, if {other} is in service, \
             run `garboard drop --disruption {stage} --nodes {other}`"
        ))
    }

    /// Called as a holder's stage or group ends. After an interruption it is not, and the notes stay.
    pub async fn end_disruption(&self, step: &Step, holder: &Holder, has_failed: bool) {
        let noted = holder.noted.lock().await.clone();
        // Running a part of a group does not finish what an earlier run began.
        let has_last = |last: &Step| self.script.steps.iter().any(|step| step.answers_to(&last.name));
        let last = step.rolling.as_ref().and_then(|group| group.own_steps.last());
        let finishes = has_failed || self.script.has_every_stage || last.is_none_or(has_last);
        let is_ours = |node: &String| match self.earlier().get(node) {
            Some(left) => finishes && self.is_in(left, step),
            None => noted.contains(node),
        };
        let nodes = holder.nodes().into_iter().filter(is_ours);
        if !has_failed {
            return self.clear(nodes.collect()).await;
        }
        // One that failed before it changed anything is as the interruption left it.
        let failed = |node: String| {
            let entry = Disrupted { failed: true, ..self.disruption_by(step, &node) };
            (node, Some(entry))
        };
        self.note(nodes.filter(|node| noted.contains(node)).map(failed).collect()).await;
    }

    /// What another action has wiped or removed is no longer part-way through anything.
    pub async fn forget_disruption(&self, node: &str) {
        if self.earlier().get(node).is_some_and(|left| left.action != self.script.action) {
            self.clear(vec![node.to_owned()]).await;
        }
    }

    async fn clear(&self, nodes: Vec<String>) {
        nodes.iter().for_each(|node| drop(self.earlier().remove(node)));
        self.note(nodes.into_iter().map(|node| (node, None)).collect()).await;
    }

    /// A note that stays only makes the next run more careful.
    async fn note(&self, entries: Vec<(String, Option<Disrupted>)>) {
        if !entries.is_empty()
            && let Err(error) = self.gate.note_disrupted(entries).await
            && error.code != Code::Stopped
        {
            self.warn(format!("noting the end of a disruption: {error}"));
        }
    }
}
