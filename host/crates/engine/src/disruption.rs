//! The environment's limit on how many nodes are disrupted at once.
//!
//! A disrupted node has a place, held by a task or by a rolling group's batch. Once a holder has
//! failed, no more places are given out in this run.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use garboard_effect::{CONTROL_PLANE, Code, Gate, Node, Result};
use garboard_environment::Disruption;
use tokio::sync::Notify;

pub(crate) struct Places {
    limits: Disruption,
    gate: Arc<dyn Gate>,
    next_holder: AtomicU64,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// The inventory that `control_planes` was read from.
    nodes: Arc<Vec<Node>>,
    control_planes: HashSet<String>,
    /// The holders of each disrupted node: the other nodes at 0, and the control planes at 1.
    taken: [HashMap<String, HashSet<u64>>; 2],
    /// How many places each holder is waiting for.
    waiting: HashMap<u64, usize>,
    closed: bool,
    /// Control planes that `--skip-unreachable` left out. Each is down already, and so uses up a place.
    down: Vec<String>,
}

impl State {
    fn is_holding(&self, holder: u64) -> bool {
        self.taken.iter().flat_map(HashMap::values).any(|holders| holders.contains(&holder))
    }
}

enum Answer {
    Taken,
    Wait,
    /// Every place is held by somebody who is waiting too. It has the `disruption` key to raise.
    Never(&'static str),
    Closed,
}

impl Places {
    pub fn new(limits: Disruption, gate: Arc<dyn Gate>) -> Self {
        Self { limits, gate, next_holder: AtomicU64::new(0), state: Mutex::default(), changed: Notify::new() }
    }

    pub fn holder(self: &Arc<Self>) -> Arc<Holder> {
        Arc::new(Holder { places: self.clone(), id: self.next_holder.fetch_add(1, Relaxed) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_unreachable(&self, unreachable: &HashSet<String>) {
        let nodes = self.gate.nodes();
        self.state().down =
            control_planes(&nodes).filter(|name| unreachable.contains(*name)).cloned().collect();
    }

    /// Refuses to disrupt a control plane when as many as may be are down already.
    pub fn check_quorum(&self, node: &str) -> Result<()> {
        let (nodes, state) = (self.gate.nodes(), self.state());
        if state.down.is_empty()
            || control_planes(&nodes).all(|name| name != node)
            || state.down.len() < self.limits.control_planes.of(control_planes(&nodes).count())
        {
            return Ok(());
        }
        Err(Code::Limit.with(format!(
            "{node} is not disrupted while {} can't be reached; bring that back, or raise `control_planes` under `disruption`",
            state.down.join(", ")
        )))
    }

    fn ask(&self, holder: u64, node: &str) -> Answer {
        let (nodes, mut state) = (self.gate.nodes(), self.state());
        if !Arc::ptr_eq(&state.nodes, &nodes) {
            state.control_planes = control_planes(&nodes).cloned().collect();
            state.nodes = nodes;
        }
        // Only somebody who holds a place can be part of a deadlock.
        let holds_some = state.is_holding(holder);
        let State { nodes, control_planes, taken: [others, planes], waiting, closed, down } = &mut *state;
        let (taken, limit, key) = if control_planes.contains(node) {
            // With no place left, `check_quorum` fails the task that gets this one.
            let left = self.limits.control_planes.of(control_planes.len()).saturating_sub(down.len());
            (planes, left.max(1), "control_planes")
        } else {
            (others, self.limits.workers.of(nodes.len() - control_planes.len()), "workers")
        };
        if *closed && !taken.get(node).is_some_and(|holders| holders.contains(&holder)) {
            Answer::Closed
        } else if taken.contains_key(node) || taken.len() < limit {
            taken.entry(node.to_owned()).or_default().insert(holder);
            Answer::Taken
        } else if holds_some
            && taken.values().all(|holders| holders.iter().any(|id| waiting.contains_key(id)))
        {
            Answer::Never(key)
        } else {
            Answer::Wait
        }
    }
}

pub fn is_control_plane(node: &Node) -> bool {
    node.groups.iter().any(|group| group == CONTROL_PLANE)
}

fn control_planes(nodes: &[Node]) -> impl Iterator<Item = &String> {
    nodes.iter().filter(|node| is_control_plane(node)).map(|node| &node.name)
}

/// Its places are given up when it is dropped.
pub(crate) struct Holder {
    places: Arc<Places>,
    id: u64,
}

impl Holder {
    pub fn try_take(&self, node: &str) -> bool {
        matches!(self.places.ask(self.id, node), Answer::Taken)
    }

    /// Waits for a place. A plan disrupts nothing, and so never waits.
    pub async fn take(&self, node: &str) -> Result<()> {
        if self.places.gate.is_plan() || self.try_take(node) {
            return Ok(());
        }
        let _waiting = Waiting::start(self);
        loop {
            let changed = self.places.changed.notified();
            match self.places.ask(self.id, node) {
                Answer::Taken => return Ok(()),
                Answer::Wait => {}
                Answer::Closed => {
                    return Err(
                        Code::Stopped.with(format!("{node} is left alone, as a disrupted node has failed"))
                    );
                }
                Answer::Never(key) => {
                    return Err(Code::Limit.with(format!(
                        "{node} can't be disrupted as well as the nodes that this stage or batch holds; \
                         raise `{key}` under `disruption`, or run with fewer --nodes"
                    )));
                }
            }
            tokio::select! {
                () = changed => {}
                () = self.places.gate.stopped() => return Err(Code::Stopped.with("the run was stopped")),
            }
        }
    }

    /// Stops the rollout, if this holder has disrupted a node.
    pub fn fail(&self) {
        let mut state = self.places.state();
        state.closed |= state.is_holding(self.id);
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        for taken in &mut self.places.state().taken {
            taken.retain(|_, holders| {
                holders.remove(&self.id);
                !holders.is_empty()
            });
        }
        self.places.changed.notify_waiters();
    }
}

/// Marks a holder as waiting until this is dropped, as it is when a guest times out.
struct Waiting<'a>(&'a Holder);

impl<'a> Waiting<'a> {
    fn start(holder: &'a Holder) -> Self {
        *holder.places.state().waiting.entry(holder.id).or_default() += 1;
        Self(holder)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut state = self.0.places.state();
        if let Some(count @ 2..) = state.waiting.remove(&self.0.id) {
            state.waiting.insert(self.0.id, count - 1);
        }
    }
}
