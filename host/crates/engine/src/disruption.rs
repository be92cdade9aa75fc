//! The environment's limit on how many nodes are disrupted at once.
//!
//! Each disrupted node takes one of a limited number of slots, which a task or a rolling group's batch
//! holds. After a holder fails, no more nodes are disrupted in that run.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use garboard_effect::{Code, Error, Gate, Node, Result};
use garboard_environment::Disruption;
use parking_lot::Mutex;
use tokio::sync::{Notify, futures::Notified};

pub(crate) struct Slots {
    control_planes: BTreeSet<String>,
    most_control_planes: usize,
    most_workers: usize,
    gate: Arc<dyn Gate>,
    next_holder: AtomicU64,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// The holders of each disrupted node: the other nodes at 0, and the control planes at 1.
    taken: [HashMap<String, HashSet<u64>>; 2],
    /// How many slots each holder is waiting for.
    waiting: HashMap<u64, usize>,
    /// Those of `taken` on which a change has begun.
    begun: HashSet<String>,
    closed: bool,
    /// Control planes that `--skip-unreachable` left out. Each is down already, and so uses up a slot.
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
    /// Every slot is held by somebody who is waiting too. It has the `disruption` key to raise.
    Never(&'static str),
    Closed,
}

impl Slots {
    pub fn new(limits: Disruption, nodes: &[Node], gate: Arc<dyn Gate>) -> Self {
        let control_planes: BTreeSet<_> =
            nodes.iter().filter(|node| node.is_control_plane()).map(|node| node.name.clone()).collect();
        Self {
            most_control_planes: limits.control_planes.of(control_planes.len()),
            most_workers: limits.workers.of(nodes.len() - control_planes.len()),
            control_planes,
            gate,
            next_holder: AtomicU64::new(0),
            state: Mutex::default(),
            changed: Notify::new(),
        }
    }

    pub fn holder(self: &Arc<Self>) -> Arc<Holder> {
        let id = self.next_holder.fetch_add(1, Relaxed);
        Arc::new(Holder { slots: self.clone(), id, noted: Default::default() })
    }

    /// 1 for a control plane, and 0 for any other node.
    pub fn kind(&self, node: &str) -> usize {
        usize::from(self.control_planes.contains(node))
    }

    pub fn is_taken(&self, node: &str) -> bool {
        self.state.lock().taken[self.kind(node)].contains_key(node)
    }

    /// A rollout that a failure has stopped stays stopped once the inventory has grown.
    pub fn follow(&self, earlier: &Self) {
        self.state.lock().closed = earlier.state.lock().closed;
    }

    pub fn note_unreachable(&self, unreachable: &HashSet<String>) {
        self.state.lock().down =
            self.control_planes.iter().filter(|name| unreachable.contains(*name)).cloned().collect();
    }

    /// Refuses to disrupt a control plane when as many as may be are down already.
    pub fn check_quorum(&self, node: &str) -> Result<()> {
        let down = &self.state.lock().down;
        if !self.control_planes.contains(node) || down.len() < self.most_control_planes {
            return Ok(());
        }
        Err(out_of_reach(node, &down.join(", ")))
    }

    fn ask(&self, holder: u64, node: &str) -> Answer {
        let mut state = self.state.lock();
        // Only somebody who holds a slot can be part of a deadlock.
        let holds_some = state.is_holding(holder);
        let State { taken: [others, planes], waiting, closed, down, .. } = &mut *state;
        let (taken, limit, key) = if self.control_planes.contains(node) {
            // With no slot left, `check_quorum` fails the task that gets this one.
            let left = self.most_control_planes.saturating_sub(down.len());
            (planes, left.max(1), "control_planes")
        } else {
            (others, self.most_workers, "workers")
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

pub(crate) fn out_of_reach(node: &str, down: &str) -> Error {
    Code::Limit.with(format!(
        "{node} is not disrupted while {down} can't be reached; bring that back, or raise `control_planes` under `disruption`"
    ))
}

/// Its slots are given up when it is dropped.
pub(crate) struct Holder {
    slots: Arc<Slots>,
    id: u64,
    /// The nodes whose disruption it has begun, and noted in the state.
    pub noted: tokio::sync::Mutex<HashSet<String>>,
}

impl Holder {
    pub fn try_take(&self, node: &str) -> bool {
        matches!(self.slots.ask(self.id, node), Answer::Taken)
    }

    /// Waits for a slot. A plan disrupts nothing, and so never waits.
    pub async fn take(&self, node: &str) -> Result<()> {
        if self.slots.gate.is_plan() || self.try_take(node) {
            return Ok(());
        }
        *self.slots.state.lock().waiting.entry(self.id).or_default() += 1;
        // The wait also ends if this future is dropped, as it is when a guest times out.
        scopeguard::defer! {
            let mut state = self.slots.state.lock();
            if let Some(count @ 2..) = state.waiting.remove(&self.id) {
                state.waiting.insert(self.id, count - 1);
            }
        }
        loop {
            let changed = self.slots.changed.notified();
            match self.slots.ask(self.id, node) {
                Answer::Taken => return Ok(()),
                Answer::Wait => {}
                Answer::Closed => return Err(left_alone(node)),
                Answer::Never(key) => {
                    return Err(Code::Limit.with(format!(
                        "{node} can't be disrupted as well as the nodes that this stage or batch holds; \
                         raise `{key}` under `disruption`, or run with fewer --nodes"
                    )));
                }
            }
            self.unless_stopped(changed).await?;
        }
    }

    async fn unless_stopped(&self, changed: Notified<'_>) -> Result<()> {
        tokio::select! {
            () = changed => Ok(()),
            () = self.slots.gate.stopped() => Err(Error::stopped()),
        }
    }

    /// The nodes whose slots it has, each kind together.
    pub fn nodes(&self) -> Vec<String> {
        let state = self.slots.state.lock();
        let held = state.taken.iter().flatten().filter(|(_, holders)| holders.contains(&self.id));
        held.map(|(node, _)| node.clone()).collect()
    }

    /// Waits until changes may begin on these nodes of one kind, beside those that are `out` of service
    /// for reasons older than this run. If no wait could help, the inner error names one of those.
    pub async fn begin(
        &self,
        nodes: &[String],
        out: impl Fn() -> BTreeSet<String>,
    ) -> Result<Result<(), String>> {
        let (slots, mut has_waited) = (&self.slots, false);
        let kind = nodes.first().map_or(0, |node| slots.kind(node));
        let limit = [slots.most_workers, slots.most_control_planes][kind];
        loop {
            let (changed, out) = (slots.changed.notified(), out());
            {
                let State { taken, begun, closed, .. } = &mut *slots.state.lock();
                let begun_here = begun.iter().filter(|node| taken[kind].contains_key(*node));
                let down: HashSet<_> = begun_here.chain(&out).chain(nodes).collect();
                let staying: Vec<_> = out.iter().filter(|node| !taken[kind].contains_key(*node)).collect();
                let own = taken[kind].values().filter(|holders| holders.contains(&self.id)).count();
                if *closed && has_waited {
                    return Err(left_alone(&nodes.join(", ")));
                } else if down.len() <= limit || nodes.iter().all(|node| out.contains(node)) {
                    begun.extend(nodes.iter().cloned());
                    return Ok(Ok(()));
                } else if let Some(other) = staying.first().filter(|_| staying.len() + own > limit) {
                    return Ok(Err((*other).clone()));
                }
            }
            self.unless_stopped(changed).await?;
            has_waited = true;
        }
    }

    /// Stops the rollout, if this holder has disrupted a node.
    pub fn fail(&self) {
        let mut state = self.slots.state.lock();
        state.closed |= state.is_holding(self.id);
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        let State { taken, begun, .. } = &mut *self.slots.state.lock();
        for taken in taken {
            let given_up = taken.extract_if(|_, holders| holders.remove(&self.id) && holders.is_empty());
            given_up.for_each(|(node, _)| _ = begun.remove(&node));
        }
        self.slots.changed.notify_waiters();
    }
}

fn left_alone(node: &str) -> Error {
    Code::Stopped.with(format!("{node} is left alone, as a disrupted node has failed"))
}
