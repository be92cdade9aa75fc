//! What all the guests of one run share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use garboard_effect::{Change, Error, Event, Limits, Result, Task, Value};
use garboard_state::{HOST, Pending, Run, Stored, Values};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use crate::cluster_cache::ClusterCache;
use crate::context::RunContext;
use crate::grants::Grants;
use crate::plan::Plan;
use crate::standing::Standing;
use crate::vault::Vault;
use crate::world::World;

/// An admitted workflow.
pub struct Workflow {
    pub id: String,
    pub bundled: bool,
    pub grants: Grants,
    pub nodes: Vec<String>,
    pub limits: Limits,
    /// The text of the secrets that it has read.
    pub revealed: Mutex<Vec<Arc<[u8]>>>,
}

/// What workflows remember.
#[derive(Default)]
pub struct Stores {
    /// Read on first use, and locked through each save so that saves stay in order.
    durable: OnceCell<tokio::sync::Mutex<Values>>,
    /// By workflow.
    pub this_run: Mutex<HashMap<String, BTreeMap<String, Value>>>,
    /// The workflows of which a plan could not finish a stage, which might have set more keys.
    pub unfinished: Mutex<HashSet<String>>,
    /// Secrets that a plan would have stored, by namespace and key. A plan needs no `state_key` for them.
    pub planned_secrets: Mutex<HashMap<(String, String), Value>>,
}

pub struct RunState {
    pub context: Arc<RunContext>,
    pub world: Arc<dyn World>,
    /// `None` in a run that makes its changes.
    pub plan: Option<Mutex<Plan>>,
    pub workflows: Mutex<HashMap<String, Arc<Workflow>>>,
    /// Set as the run begins.
    pub action: OnceLock<String>,
    pub standings: Mutex<HashMap<String, Arc<Standing>>>,
    /// The ids in earlier runs' journals, by run.
    pub earlier_intents: tokio::sync::Mutex<HashMap<String, HashSet<String>>>,
    pub stores: Stores,
    pub kube: ClusterCache,
    /// Why a node refused this run, which another has claimed it from.
    pub refusal: OnceLock<Error>,
    pub changes: TaskTracker,
    /// Changes under way, by their id in the journal.
    pub running: Mutex<BTreeMap<String, (Task, Change)>>,
}

impl RunState {
    pub fn new(context: Arc<RunContext>, world: Arc<dyn World>, is_plan: bool) -> Self {
        Self {
            context,
            world,
            plan: is_plan.then(Mutex::default),
            workflows: Mutex::default(),
            action: OnceLock::new(),
            standings: Mutex::default(),
            earlier_intents: Default::default(),
            stores: Stores::default(),
            kube: ClusterCache::default(),
            refusal: OnceLock::new(),
            changes: TaskTracker::new(),
            running: Mutex::default(),
        }
    }

    pub fn is_plan(&self) -> bool {
        self.plan.is_some()
    }

    pub fn is_stopped(&self) -> bool {
        self.context.stop.is_cancelled()
    }

    pub fn emit(&self, event: Event) {
        self.context.outlet.emit(event);
    }

    pub fn vault(&self) -> &Vault {
        &self.context.vault
    }

    pub fn journal(&self) -> Option<&Run> {
        self.context.outlet.journal.get()
    }

    /// Every workflow of the environment is admitted, whichever stages the run has.
    pub fn has_workflow(&self, id: &str) -> bool {
        self.workflows.lock().contains_key(id)
    }

    pub async fn values(&self) -> Result<tokio::sync::MutexGuard<'_, Values>> {
        let load = || async {
            let values = match self.journal() {
                Some(journal) => journal.values().clone(),
                None => self.world.values().await?,
            };
            Ok::<_, garboard_effect::Error>(values.into())
        };
        Ok(self.stores.durable.get_or_try_init(load).await?.lock().await)
    }

    pub async fn pending(&self) -> Result<Pending> {
        Pending::read(&*self.values().await?)
    }

    pub async fn amend_pending(&self, amend: impl FnOnce(&mut Pending)) -> Result<()> {
        let mut values = self.values().await?;
        let mut pending = Pending::read(&values)?;
        amend(&mut pending);
        self.store(&mut values, HOST, Pending::KEY, pending.stored()?).await
    }

    /// Durable on return, unless this is a plan. A failure leaves the old value in place.
    pub async fn store(
        &self,
        values: &mut Values,
        namespace: &str,
        key: &str,
        new: Option<Stored>,
    ) -> Result<()> {
        if values.get(namespace, key) == new.as_ref() {
            return Ok(());
        }
        let old = values.set(namespace, key, new);
        let Some(journal) = self.journal() else { return Ok(()) };
        journal.save(values).await.inspect_err(|_| drop(values.set(namespace, key, old)))?;
        self.world.note_stored(values, key);
        Ok(())
    }
}
