//! The disruption limit, across runs.
//!
//! A node's disruption is noted in the state before its first change, and cleared once its stage or
//! rolling group has ended well. A later run takes such nodes first, and counts them against the limit.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::{StreamExt, stream};
use garboard_effect::{Code, Disrupted, Error, Node, Reach, Result};
use tokio::sync::OnceCell;

use crate::{APPLY, disruption::Holder, run::Run, schedule::MAX_AT_ONCE, step::Step};

#[derive(Default)]
pub(crate) struct CarryOver {
    /// Earlier runs' disruptions that this run has not seen to be over.
    earlier: Mutex<BTreeMap<String, Disrupted>>,
    /// The nodes that gave no answer before the first disruption: of the others, and of the control planes.
    silent: [OnceCell<HashSet<String>>; 2],
}

impl Run {
    fn earlier(&self) -> MutexGuard<'_, BTreeMap<String, Disrupted>> {
        self.carry_over.earlier.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn disruption_by(&self, step: &Step) -> Disrupted {
        let stage = step.rolling.as_ref().map_or(&step.name, |group| &group.name).clone();
        Disrupted {
            action: self.script.action.clone(),
            stage,
            rolling: step.rolling.is_some(),
            failed: false,
        }
    }

    fn was_left_in(&self, step: &Step, node: &str) -> bool {
        let here = self.disruption_by(step);
        self.earlier().get(node).is_some_and(|left| left.action == here.action && left.stage == here.stage)
    }

    pub async fn recall_disruptions(&self) -> Result<()> {
        if self.gate.is_plan() {
            return Ok(());
        }
        let mut earlier = self.gate.disrupted().await?;
        // No run could finish a group that is gone.
        let is_there = |name: &str| self.script.steps.iter().any(|step| step.answers_to(name));
        for left in earlier.values_mut().filter(|left| left.action == self.script.action) {
            left.rolling &= !self.script.is_whole || is_there(&left.stage);
        }
        *self.earlier() = earlier;
        Ok(())
    }

    /// Puts the nodes that were left disrupted first. A module's own order gives way only to an
    /// interruption, since a failure may be what that order is meant to get past.
    pub fn resume_first(&self, step: &Step, nodes: &mut [Arc<Node>]) {
        let goes_first = |node: &str| {
            let Some(has_failed) = self.earlier().get(node).map(|left| left.failed) else { return false };
            match step.stage.nodes_from {
                Some(_) => self.was_left_in(step, node) && !has_failed,
                None => self.was_left_in(step, node) || step.stage.disruptive,
            }
        };
        nodes.sort_by_cached_key(|node| !goes_first(&node.name));
    }

    /// A node that was left in this stage has its place from the start, even if the stage asks only later.
    pub fn resume_place(&self, step: &Step, node: &str, holder: &Holder) {
        if self.was_left_in(step, node) {
            holder.try_take(node);
        }
    }

    /// A module that has looked at a node and not picked it has nothing left to do there.
    pub async fn pass_over_unpicked(&self, step: &Step, picked: &[Arc<Node>]) {
        if !self.script.is_whole || self.is_over() || self.earlier().is_empty() {
            return;
        }
        let is_unpicked = |node: &&Node| {
            self.was_left_in(step, &node.name)
                && self.script.chosen_set.as_ref().is_none_or(|chosen| chosen.contains(&node.name))
                && !self.progress().unreachable.contains(&node.name)
                && picked.iter().all(|picked| picked.name != node.name)
        };
        let nodes = self.script.nodes.iter().filter(is_unpicked).map(|node| node.name.clone());
        self.clear(nodes.collect()).await;
    }

    /// Before a change by a holder of places: holds it to the limit, with all that earlier runs left.
    pub async fn begin_disruption(&self, step: &Step, holder: &Holder) -> Result<()> {
        let mut noted = holder.noted.lock().await;
        let new: Vec<_> = holder.nodes().into_iter().filter(|node| !noted.contains(node)).collect();
        for nodes in new.chunk_by(|a, b| self.places.kind(a) == self.places.kind(b)) {
            let kind = self.places.kind(&nodes[0]);
            let silent = self.carry_over.silent[kind].get_or_init(|| self.survey(step, kind)).await;
            let out = || {
                let earlier = self.earlier();
                let left = earlier.iter().filter(|(_, left)| !left.failed).map(|(node, _)| node);
                let is_known = |name: &&String| self.script.nodes.iter().any(|node| node.name == **name);
                left.chain(silent)
                    .filter(is_known)
                    .filter(|node| self.places.kind(node) == kind)
                    .cloned()
                    .collect()
            };
            holder.begin(nodes, out).await?.map_err(|other| self.refusal(&nodes[0], &other))?;
        }
        // The note of a group that is still to be finished stays.
        let is_kept = |node: &String| {
            !self.was_left_in(step, node)
                && self.earlier().get(node).is_some_and(|left| left.rolling && !left.failed)
        };
        let entries = new.iter().filter(|node| !is_kept(node));
        let entries: Vec<_> = entries.map(|node| (node.clone(), Some(self.disruption_by(step)))).collect();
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
    async fn survey(&self, step: &Step, kind: usize) -> HashSet<String> {
        let unfinished = self.gate.unfinished_nodes();
        let is_suspect = |node: &&Node| {
            node.is_control_plane()
                || self.script.covers(step, node)
                || unfinished.contains(&node.name)
                || self.earlier().contains_key(&node.name)
        };
        let nodes = self.script.nodes.iter().filter(|node| self.places.kind(&node.name) == kind);
        let asked: Vec<_> = nodes.filter(is_suspect).map(|node| self.is_silent(step, node)).collect();
        let silent: Vec<_> = stream::iter(asked).buffer_unordered(MAX_AT_ONCE).collect().await;
        silent.into_iter().flatten().collect()
    }

    async fn is_silent(&self, step: &Step, node: &Node) -> Option<String> {
        let is_left_out = self.progress().unreachable.contains(&node.name);
        let answer = match node.reach {
            Reach::None => Ok(()),
            _ if is_left_out => Err(Code::Unreachable),
            _ => self.gate.reach(&node.name).await.map_err(|error| error.code),
        };
        // A lone stage's disruption is over once its changes are. A group's lasts until its last stage.
        let is_over = self.earlier().get(&node.name).is_some_and(|left| !left.rolling && !left.failed);
        let is_resumed = self.was_left_in(step, &node.name) && self.places.is_taken(&node.name);
        if answer.is_ok() && is_over && !is_resumed {
            self.clear(vec![node.name.clone()]).await;
        }
        (answer == Err(Code::Unreachable) && node.is_control_plane()).then(|| node.name.clone())
    }

    fn refusal(&self, node: &str, other: &str) -> Error {
        let earlier = self.earlier();
        let Some(Disrupted { action, stage, .. }) = earlier.get(other).filter(|left| !left.failed) else {
            return crate::disruption::out_of_reach(node, other);
        };
        let again = if action == APPLY { action.clone() } else { format!("run {action}") };
        Code::Waiting.with(format!(
            "{node} is not disrupted while {other} may still be down, since a run was interrupted in {stage} there. \
             Finish that with `garboard {again} --nodes {other}`; or, if {other} is in service, \
             run `garboard drop {stage} --nodes {other}`"
        ))
    }

    /// Called as a holder's stage or group ends. After an interruption it is not, and the notes stay.
    pub async fn end_disruption(&self, step: &Step, holder: &Holder, has_failed: bool) {
        let noted = holder.noted.lock().await.clone();
        let is_ours = |node: &String| {
            self.was_left_in(step, node) || noted.contains(node) && !self.earlier().contains_key(node)
        };
        let nodes = holder.nodes().into_iter().filter(is_ours);
        if !has_failed {
            return self.clear(nodes.collect()).await;
        }
        // One that failed before it changed anything is as the interruption left it.
        let failed = Disrupted { failed: true, ..self.disruption_by(step) };
        self.note(
            nodes.filter(|node| noted.contains(node)).map(|node| (node, Some(failed.clone()))).collect(),
        )
        .await;
    }

    /// What has been wiped or removed is no longer part-way through anything.
    pub async fn forget_disruption(&self, node: &str) {
        if self.earlier().contains_key(node) {
            self.clear(vec![node.to_owned()]).await;
        }
    }

    async fn clear(&self, nodes: Vec<String>) {
        self.earlier().retain(|node, _| !nodes.contains(node));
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
