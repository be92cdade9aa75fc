//! How far a simulated run has come: its world, its clock, its changes, and where it could be cut off.

use std::collections::BTreeSet;

use garboard_effect::{Code, Error, Event, Outcome, Result, Task};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use crate::{Answers, MOST_CALLS, Machine, Made, OPERATOR, Purpose, World};

/// What a kill at one moment would leave.
pub struct Checkpoint<Info> {
    pub world: World<Info>,
    pub changes: Vec<Made>,
    /// Such as "after `create motd` on wk-1".
    pub moment: String,
}

pub struct Progress<A: Answers> {
    pub world: World<A::Info>,
    pub answers: A,
    pub own_workflow: String,
    pub is_plan: bool,
    pub checkpoints: Option<UnboundedSender<Checkpoint<A::Info>>>,
    pub changes: Vec<Made>,
    pub failures: Vec<(Task, Error)>,
    pub calls: usize,
    /// The change that the next call makes. A run has one thread, so no other call comes between.
    pub announced: Option<Made>,
    /// When the world's clock was last set.
    pub clock: Instant,
    /// Time has passed since the last checkpoint, so controllers may have changed the world.
    pub has_waited: bool,
}

impl<A: Answers> Progress<A> {
    /// Every call of the gate's comes through here. Past the limit, none is made.
    pub fn call<T>(&mut self, work: impl FnOnce(&mut Self, Purpose) -> T) -> Option<T> {
        self.calls += 1;
        if self.calls > MOST_CALLS {
            return None;
        }
        self.catch_up();
        let result =
            work(self, if self.announced.is_some() { Purpose::Change } else { Purpose::Observation });
        if let Some(made) = self.announced.take() {
            self.changes.push(made.clone());
            self.answers.let_controllers_act(&mut self.world);
            self.checkpoint(|| format!("after {made}"));
        }
        Some(result)
    }

    /// Sets the world's clock by the runtime's.
    pub fn catch_up(&mut self) {
        let passed = std::mem::replace(&mut self.clock, Instant::now()).elapsed();
        self.world.now += passed;
        if !passed.is_zero() && !self.is_plan {
            self.answers.let_controllers_act(&mut self.world);
            self.has_waited = true;
        }
    }

    pub fn announce(&mut self, mut made: Made) {
        self.answers.describe(&mut made);
        self.catch_up();
        if self.has_waited {
            self.checkpoint(|| format!("before {made}"));
        }
        self.announced = Some(made);
    }

    pub fn checkpoint(&mut self, moment: impl FnOnce() -> String) {
        self.has_waited = false;
        if let Some(checkpoints) = &self.checkpoints {
            let (world, changes) = (self.world.clone(), self.changes.clone());
            _ = checkpoints.send(Checkpoint { world, changes, moment: moment() });
        }
    }

    pub fn note(&mut self, event: Event) {
        self.answers.note_event(&event);
        match event {
            Event::Change { task, change } if self.is_plan => {
                let mut made = Made::new(&task, &change);
                self.answers.describe(&mut made);
                self.changes.push(made);
            }
            Event::TaskEnded {
                task,
                outcome: Outcome::Failed | Outcome::Unknown | Outcome::Waiting,
                error,
                ..
            } => {
                self.failures.push((task, error.unwrap_or_else(|| Code::Failed.with("it failed"))));
            }
            _ => {}
        }
    }

    pub fn reach(&mut self, node: &str) -> Result<&mut Machine<A::Info>> {
        let machine =
            self.world.machine_mut(if node == garboard_gate::OPERATOR { OPERATOR } else { node })?;
        if machine.unreachable {
            return Err(Code::Unreachable.with(format!("{node} is unreachable")));
        }
        Ok(machine)
    }

    /// The gate puts the workflow's id before a follow-up's name. A world leaves out that of its own workflow.
    fn bare(&self, follow_ups: &[String]) -> Vec<String> {
        let bare =
            |name: &'_ String| Some(name.strip_prefix(&self.own_workflow)?.strip_prefix('/')?.to_owned());
        follow_ups.iter().map(|name| bare(name).unwrap_or_else(|| name.clone())).collect()
    }

    pub fn owed(&mut self, node: &str) -> Result<BTreeSet<String>> {
        let id = if self.own_workflow.is_empty() { String::new() } else { format!("{}/", self.own_workflow) };
        Ok(self.reach(node)?.owed.iter().map(|name| format!("{id}{name}")).collect())
    }

    pub fn owe(&mut self, node: &str, follow_ups: &[String]) -> Result<()> {
        for name in self.bare(follow_ups) {
            if self.reach(node)?.owed.insert(name.clone()) {
                self.checkpoint(|| format!("after noting the follow-up {name} on {node}"));
            }
        }
        self.reach(node).map(drop)
    }

    /// The change that settles them may have taken the node away.
    pub fn settle(&mut self, node: &str, follow_ups: &[String]) -> Result<()> {
        let settled = self.bare(follow_ups);
        self.world.machine_mut(node).map(|machine| machine.owed.retain(|name| !settled.contains(name)))
    }
}
