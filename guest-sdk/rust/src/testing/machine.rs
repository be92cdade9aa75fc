//! The fake host of the run that is going on in this thread.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{Change, Cluster, Outcome, Stored, World, handlers::Handlers, permissions::Wanted, vault::Vault};
use crate::{Code, Permission, Result, bail, ensure};

thread_local! {
    pub static MACHINE: RefCell<Option<Machine>> = const { RefCell::new(None) };
}

/// Unwinds a run that a sweep cuts off, so that, as when the host is killed, no more guest code runs.
pub struct Interrupted;

#[derive(Default)]
pub struct Machine {
    pub world: World,
    /// In a plan, the files, objects, follow-ups and state that later reads see.
    pub planned: Option<World>,
    pub this_run: BTreeMap<String, Stored>,
    pub handlers: Handlers,
    pub wanted: Wanted,
    pub vault: Vault,
    pub outcome: Outcome,
    pub refuses_consent: bool,
    /// How many more checkpoints pass before the interruption.
    pub interrupt_after: Option<usize>,
    /// The running stage; none while stages are listed.
    pub stage: Option<String>,
    pub deadline: Option<Duration>,
    /// Those that this instance has found owed and not yet settled, with their nodes.
    pub open_follow_ups: BTreeSet<(String, String)>,
    /// The nodes that have a request on its way, which others can share a round trip with.
    pub in_flight: BTreeSet<String>,
    /// Where this instance has asked: nodes, and `None` for the cluster, programs and URLs.
    pub looked_at: BTreeSet<Option<String>>,
    /// The nodes whose files this instance has used.
    pub files_seen: BTreeSet<String>,
    /// The nodes that were given a changing command, whose effect on files a plan can't show.
    pub commanded: BTreeSet<String>,
}

pub fn with<T>(work: impl FnOnce(&mut Machine) -> T) -> T {
    MACHINE.with_borrow_mut(|machine| {
        work(machine.as_mut().expect("outside wasm, host calls work only inside a run of `testing::Bed`"))
    })
}

/// A host call that doesn't wait for its answer.
pub fn begin<T>(work: impl FnOnce(&mut Machine) -> T) -> T {
    with(|machine| {
        assert!(
            machine.stage.is_some(),
            "only the inventory and reports may be used while stages are listed"
        );
        work(machine)
    })
}

/// A host call that waits for its answer.
pub fn call<T>(work: impl FnOnce(&mut Machine) -> T) -> T {
    begin(|machine| {
        let result = work(machine);
        machine.in_flight.clear();
        result
    })
}

impl Machine {
    pub fn is_plan(&self) -> bool {
        self.planned.is_some()
    }

    pub fn view(&mut self) -> &mut World {
        self.planned.as_mut().unwrap_or(&mut self.world)
    }

    pub fn cluster(&self) -> &Cluster {
        &self.planned.as_ref().unwrap_or(&self.world).cluster
    }

    /// Whether a plan's failure may be only because the stage looked where a change was withheld.
    pub fn excuses(&self, code: Code) -> bool {
        let is_about_the_world =
            matches!(code, Code::Failed | Code::Exited | Code::NotFound | Code::Timeout | Code::Busy);
        let was_seen =
            |change: &Change| self.looked_at.contains(&None) || self.looked_at.contains(&change.node);
        let is_behind =
            self.outcome.changes.iter().any(was_seen) || !self.files_seen.is_disjoint(&self.commanded);
        self.is_plan() && is_about_the_world && is_behind
    }

    /// Checks the permission for a node, and counts the round trip.
    pub fn reach(&mut self, name: &str, sudo: bool) -> Result<()> {
        let Some(node) = self.world.nodes.get(name) else {
            bail!(Code::Invalid, "there is no node `{name}`")
        };
        let covers = |selector: &str| node.info.matches(selector);
        if !self.wanted.has(Permission::Sudo, covers) {
            self.wanted.require(if sudo { Permission::Sudo } else { Permission::Exec }, name, covers);
        }
        self.dial(name)
    }

    pub fn dial(&mut self, name: &str) -> Result<()> {
        let node = self.world.node(name);
        ensure!(node.info.reach != crate::Reach::None, Code::Invalid, "{name} has no SSH");
        ensure!(!node.unreachable, Code::Unreachable, "{name} is unreachable");
        if self.in_flight.insert(name.into()) {
            *self.outcome.round_trips.entry(name.into()).or_default() += 1;
        }
        Ok(())
    }

    /// A place where a sweep may cut the run off.
    pub fn checkpoint(&mut self) {
        match &mut self.interrupt_after {
            Some(0) => std::panic::resume_unwind(Box::new(Interrupted)),
            Some(left) => *left -= 1,
            None => {}
        }
    }

    pub fn owe(&mut self, node: &str, follow_ups: &[String]) {
        if !follow_ups.is_empty() {
            self.checkpoint();
            self.view().node(node).owed.extend(follow_ups.iter().cloned());
        }
    }

    /// Logs a change and does `work`, which must itself hold back what a plan may not do.
    pub fn change<T>(&mut self, node: Option<&str>, what: String, work: impl FnOnce(&mut Self) -> T) -> T {
        self.checkpoint();
        let stage = self.stage.clone().unwrap_or_default();
        let is_follow_up = !self.open_follow_ups.is_empty();
        self.outcome.changes.push(Change { stage, node: node.map(String::from), what, is_follow_up });
        let result = work(self);
        self.let_controllers_act();
        self.checkpoint();
        result
    }

    /// Runs an observation's handler, which must leave the world as it was.
    pub fn observe<T>(&mut self, what: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.world.clone();
        let result = work(self);
        assert!(
            before.is_same_as(&self.world),
            "`{what}` is declared as an observation, but it changed {:#?}",
            before.differences(&self.world)
        );
        result
    }

    pub fn let_controllers_act(&mut self) {
        if !self.is_plan() {
            self.handlers.controllers.iter().for_each(|controller| controller(&mut self.world));
        }
    }

    /// Advances the clock, but not past the stage's timeout.
    pub fn sleep(&mut self, time: Duration) -> Result<()> {
        self.world.now += time;
        self.let_controllers_act();
        let is_in_time = self.deadline.is_none_or(|deadline| self.world.now <= deadline);
        ensure!(is_in_time, Code::Timeout, "the stage's time ran out");
        Ok(())
    }

    /// One pause of a wait that ends at `end`.
    pub fn pause(&mut self, what: &str, seen: &str, end: Duration, interval: Duration) -> Result<()> {
        ensure!(!self.is_plan(), Code::Withheld, "{what}: known after apply");
        ensure!(self.world.now < end, Code::Timeout, "timed out waiting for {what}; last seen: {seen}");
        self.sleep(interval.max(Duration::from_millis(10)))
    }

    pub fn report(&mut self, kind: &str, text: &str) {
        self.vault.assert_no_leak("a report", text);
        self.outcome.reports.push(format!("{kind}: {text}"));
    }
}
