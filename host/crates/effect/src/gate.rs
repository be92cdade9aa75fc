//! What the engine needs of the gate.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{Allow, Deadline, Event, Host, Limits, Outcome, Result, Roster, Task, Wanted};

/// One of the environment's workflows, as the gate must know it.
#[derive(Debug, Clone, Default)]
pub struct Admission {
    pub id: String,
    pub bundled: bool,
    pub wanted: Wanted,
    pub allow: Allow,
    /// Selectors for the nodes that it sees.
    pub nodes: Vec<String>,
    /// Its settings, and each variant that `overrides` makes of them, as the operator wrote them.
    pub settings: Vec<Json>,
    pub limits: Limits,
}

/// The engine's side of wit's `care`.
#[async_trait]
pub trait Care: Send + Sync {
    async fn destroy(&self, what: &str) -> Result<()>;
    async fn disrupt(&self, node: &str) -> Result<()>;
    /// Comes before each change that is really made, which an error keeps from starting.
    async fn before_change(&self) -> Result<()>;
}

/// A disruption of a node that has begun, and has not been seen to end well.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disrupted {
    pub action: String,
    /// The full name of the stage, or of its rolling group.
    pub stage: String,
    /// The node's, by which it is known after a rename.
    pub address: String,
    /// The end of its changes is not enough: it is in a rolling group, or one of them failed unseen.
    pub must_finish: bool,
    /// Its run reported a failure, and so somebody knows. Otherwise it was interrupted.
    pub failed: bool,
}

pub struct Scope {
    /// The id of an admitted workflow.
    pub workflow: String,
    pub task: Task,
    /// Commands are ended at this time, so that none outlives its stage.
    pub deadline: Arc<Deadline>,
    pub care: Arc<dyn Care>,
    /// False if the operator left some of the action's stages out.
    pub has_every_stage: bool,
}

/// How one attempt at a task went.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    /// Whether it made or planned a change, even if it then failed.
    pub changed: bool,
    pub error: Option<crate::Error>,
}

/// The gate, for one guest instance.
#[async_trait]
pub trait Instance: Host {
    /// Waits for the changes that the guest left running, and judges its result. After a change
    /// with an unknown outcome, a failure is [`Outcome::Unknown`] whatever its code.
    async fn finish(&self, result: Result<()>) -> Verdict;
}

/// The gate, for one run.
#[async_trait]
pub trait Gate: Send + Sync {
    fn is_plan(&self) -> bool;

    /// Registers a workflow, and returns its `settings` with each `{secret: NAME}` made a handle.
    /// Touches nothing.
    fn admit(&self, admission: Admission) -> Result<Vec<Json>>;

    /// A host for a workflow's `stages` call, which may use only the inventory, reports and reads of local files.
    fn listing_host(&self, workflow: &str) -> Result<Arc<dyn Host>>;

    /// Whether a path on the operator's machine, which the workflow may read, is known not to exist.
    async fn lacks_local(&self, workflow: &str, path: &str) -> bool;

    /// Whether the workflow's grants on the operator's machine would let it make this path.
    fn may_make_local(&self, workflow: &str, path: &str) -> bool;

    /// Takes the lock, unless this is a plan, and opens the state. Nothing connects before this.
    async fn begin(&self, action: &str) -> Result<()>;

    fn instance(&self, scope: Scope) -> Result<Arc<dyn Instance>>;

    fn nodes(&self) -> Arc<Roster>;

    /// Connects to a node now. Instances do this themselves on first use.
    async fn reach(&self, node: &str) -> Result<()>;

    /// The nodes on which earlier runs began changes that have no result in the journal.
    fn unfinished_nodes(&self) -> Vec<String>;

    /// What the state holds, by node.
    async fn disrupted(&self) -> Result<BTreeMap<String, Disrupted>>;

    /// Durably sets or clears these nodes' entries.
    async fn note_disrupted(&self, entries: Vec<(String, Option<Disrupted>)>) -> Result<()>;

    /// A plain value of a workflow's `this-run` store.
    fn run_value(&self, workflow: &str, key: &str) -> Option<Vec<u8>>;

    /// Redacts an event, journals it if it belongs in the journal, and shows it.
    fn emit(&self, event: Event);

    /// Whether the run was interrupted or lost its lock. No change starts after that.
    fn is_stopped(&self) -> bool;

    async fn stopped(&self);
}
