//! The gate, for one run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use garboard_effect::{
    Admission, Change, Code, Disrupted, Error, Event, Gate, Host, Instance, Limits, Node, Result, Scope,
    Summary, Task,
};
use garboard_environment::Environment;
use garboard_state::Run;
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::RunContext;
use crate::capability::{KubeSession, Stores};
use crate::grants::Grants;
use crate::instance::Guest;
use crate::plan::Plan;
use crate::recovery::Standing;
use crate::secrets::Vault;
use crate::world::{Recorder, Recording, Replay, World};

#[derive(Clone)]
pub enum Mode {
    Apply,
    Plan,
    /// A plan that saves what it observes in this folder.
    Record(std::path::PathBuf),
    /// A plan that observes nothing but this.
    Against(Arc<Recording>),
}

/// An admitted workflow.
pub(crate) struct Workflow {
    pub id: String,
    pub bundled: bool,
    pub grants: Grants,
    pub nodes: Vec<String>,
    pub limits: Limits,
    /// The text of the secrets that it has read.
    pub revealed: Mutex<Vec<Arc<[u8]>>>,
}

pub struct RunGate {
    this: Weak<Self>,
    command_line: Vec<String>,
    workflows: Mutex<HashMap<String, Arc<Workflow>>>,
    /// Set as the run begins.
    pub(crate) action: OnceLock<String>,
    /// Those that have started.
    pub(crate) tasks: Mutex<HashSet<Task>>,
    pub(crate) context: Arc<RunContext>,
    pub(crate) world: Arc<dyn World>,
    /// `None` in a run that makes its changes.
    pub(crate) plan: Option<Mutex<Plan>>,
    pub(crate) standings: Mutex<HashMap<String, Arc<Standing>>>,
    /// The ids in earlier runs' journals, by run.
    pub(crate) earlier_intents: tokio::sync::Mutex<HashMap<String, HashSet<String>>>,
    pub(crate) stores: Stores,
    pub(crate) kube: KubeSession,
    pub(crate) stop: CancellationToken,
    /// Why a node refused this run, which another has claimed it from.
    pub(crate) refusal: OnceLock<Error>,
    pub(crate) changes: TaskTracker,
    /// Changes under way, by their id in the journal.
    pub(crate) running: Mutex<BTreeMap<String, (Task, Change)>>,
}

impl RunGate {
    /// `command_line` is kept in the journal, so that `status` can say how to finish the run.
    pub fn new(
        context: Arc<RunContext>,
        world: Arc<dyn World>,
        mode: Mode,
        command_line: Vec<String>,
    ) -> Arc<Self> {
        let plan = (!matches!(mode, Mode::Apply)).then(Mutex::default);
        let world: Arc<dyn World> = match mode {
            Mode::Apply | Mode::Plan => world,
            Mode::Record(folder) => Arc::new(Recorder::new(context.clone(), world, folder)),
            Mode::Against(recording) => {
                context.vault.use_stand_ins(recording.stand_ins());
                Arc::new(Replay { recording, checkout: world })
            }
        };
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            command_line,
            workflows: Mutex::default(),
            action: OnceLock::new(),
            tasks: Mutex::default(),
            stop: context.stop.clone(),
            world,
            context,
            plan,
            standings: Mutex::default(),
            earlier_intents: Default::default(),
            stores: Stores::default(),
            kube: KubeSession::default(),
            refusal: Default::default(),
            changes: TaskTracker::new(),
            running: Mutex::default(),
        })
    }

    /// Shows what is private, but for secrets. It does nothing in a run that stores what it shows.
    pub fn show_private(&self) {
        self.vault().redactor().shows_private = self.is_plan();
    }

    /// Every workflow of the environment is admitted, whichever stages the run has.
    pub(crate) fn has_workflow(&self, id: &str) -> bool {
        self.workflows.lock().contains_key(id)
    }

    /// Asks for the secrets that programs give, so that they are hidden from here on.
    pub async fn learn_secrets(&self) {
        let unread = self.stop.run_until_cancelled(self.vault().ask_programs()).await;
        for Error { message, .. } in unread.unwrap_or_default() {
            let text = format!("{message}; so it can't be hidden, if a file or a command shows it");
            self.context.outlet.warn(None, text);
        }
    }

    /// Takes the lock, and starts the journal with the redacted command line.
    pub async fn open_journal(&self, action: &str) -> Result<Run> {
        let outlet = &self.context.outlet;
        let command_line = outlet.redacted_words(&self.command_line);
        let journal = self.world.storage()?.begin(&self.context.run_id, action, command_line).await?;
        let journal = outlet.journal.get_or_init(|| journal).clone();
        journal.warnings().iter().for_each(|warning| outlet.warn(None, warning.clone()));
        Ok(journal)
    }

    /// Lets running changes end, and starts no more.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Ends this run's commands that are running on nodes, until none is left. Call [`Self::stop`] first.
    pub async fn cancel_running(&self) {
        loop {
            let nodes: HashSet<_> = self.running().into_iter().filter_map(|(_, change)| change.on).collect();
            if nodes.is_empty() {
                return;
            }
            futures::future::join_all(nodes.iter().map(|node| self.world.cancel(node))).await;
            // A change that was on its way to its node is found the next time.
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    }

    /// Goes on with the same environment, now that its late inventory has been read.
    pub fn grow(&self, environment: Arc<Environment>) {
        self.vault().redactor().learn_environment(&environment);
        for name in self.context.grow(environment) {
            self.world.disconnect(&name);
            self.standings.lock().remove(&name);
        }
        self.journal().into_iter().for_each(|journal| self.give_up_on_lost_nodes(journal));
    }

    pub fn running(&self) -> Vec<(Task, Change)> {
        self.running.lock().values().cloned().collect()
    }

    /// Journals the summary, releases the lock, closes every connection and shows the summary.
    pub async fn end(&self, mut summary: Summary) -> Summary {
        self.changes.close();
        self.changes.wait().await;
        if summary.failed == 0 && summary.error.is_none() && !summary.interrupted {
            summary.error = self.world.finish().await.err();
        }
        if self.journal().is_some()
            && let Err(error) = self.note_owing_nodes().await
        {
            tracing::debug!("noting which nodes are owed follow-ups: {error}");
        }
        // A write finds a lost lock that the heartbeat has yet to notice.
        let unlocked = match self.journal() {
            Some(journal) if journal.is_lost() => Some(journal.lost().await),
            Some(journal) => journal.flush().await.err().filter(|error| error.code == Code::Stopped),
            None => None,
        };
        let fenced = unlocked.or_else(|| self.refusal.get().cloned());
        // It was another run that stopped this one, and running it again would fight that one.
        if let Some(error) = fenced {
            summary.error.get_or_insert(error);
            summary.interrupted = false;
        }
        summary
            .error
            .iter_mut()
            .for_each(|error| crate::outlet::redact_error(&self.vault().redactor(), error));
        if let Some(journal) = self.journal()
            && let Err(error) = journal.end(&summary).await
        {
            summary.error.get_or_insert(error);
        }
        self.world.close().await;
        self.emit(Event::Summary(summary.clone()));
        summary
    }

    pub(crate) fn vault(&self) -> &Vault {
        &self.context.vault
    }

    pub(crate) fn journal(&self) -> Option<&Run> {
        self.context.outlet.journal.get()
    }

    fn guest(&self, workflow: &str, scope: Option<Scope>) -> Result<Arc<Guest>> {
        let (gate, admitted) = (self.this.upgrade(), self.workflows.lock().get(workflow).cloned());
        let (gate, admitted) = gate
            .zip(admitted)
            .ok_or_else(|| Code::Invalid.with(format!("there is no workflow {workflow}")))?;
        Ok(Guest::new(gate, admitted, scope))
    }

    fn grant_secrets(&self, settings: &mut Json) -> Result<()> {
        let name = settings
            .as_object()
            .filter(|fields| fields.len() == 1)
            .and_then(|fields| fields.get("secret")?.as_str());
        if let Some(name) = name {
            *settings = self.vault().grant(name)?.to_json();
            return Ok(());
        }
        match settings {
            Json::Array(items) => items.iter_mut().try_for_each(|item| self.grant_secrets(item)),
            Json::Object(fields) => fields.values_mut().try_for_each(|field| self.grant_secrets(field)),
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Gate for RunGate {
    fn is_plan(&self) -> bool {
        self.plan.is_some()
    }

    fn admit(&self, admission: Admission) -> Result<Vec<Json>> {
        let grants = Grants::new(&admission, self.context.environment().file.display().to_string());
        let Admission { id, bundled, nodes, limits, mut settings, .. } = admission;
        settings.iter_mut().try_for_each(|settings| self.grant_secrets(settings))?;
        let mut workflows = self.workflows.lock();
        // It is admitted again after a late inventory.
        let revealed =
            Mutex::new(workflows.get(&id).map(|old| old.revealed.lock().clone()).unwrap_or_default());
        workflows.insert(id.clone(), Arc::new(Workflow { id, bundled, grants, nodes, limits, revealed }));
        Ok(settings)
    }

    fn listing_host(&self, workflow: &str) -> Result<Arc<dyn Host>> {
        Ok(self.guest(workflow, None)?)
    }

    async fn lacks_local(&self, workflow: &str, path: &str) -> bool {
        let Ok(guest) = self.guest(workflow, None) else { return false };
        guest.lacks_local(path).await
    }

    fn may_make_local(&self, workflow: &str, path: &str) -> bool {
        self.guest(workflow, None).is_ok_and(|guest| guest.may_make_local(path))
    }

    async fn begin(&self, action: &str) -> Result<()> {
        if self.action.set(action.to_owned()).is_ok() {
            self.learn_secrets().await;
        }
        if self.is_plan() || self.journal().is_some() {
            return Ok(());
        }
        let journal = self.open_journal(action).await?;
        self.give_up_on_untraceable_changes(&journal);
        let stop = self.stop.clone();
        tokio::spawn(async move {
            if stop.run_until_cancelled(journal.lost()).await.is_some() {
                stop.cancel();
            }
        });
        Ok(())
    }

    fn instance(&self, scope: Scope) -> Result<Arc<dyn Instance>> {
        self.tasks.lock().insert(scope.task.clone());
        Ok(self.guest(&scope.workflow.clone(), Some(scope))?)
    }

    fn nodes(&self) -> Arc<Vec<Node>> {
        self.context.nodes().clone()
    }

    async fn reach(&self, node: &str) -> Result<()> {
        self.standing(node).await.map(drop)
    }

    fn unfinished_nodes(&self) -> Vec<String> {
        let unfinished = self.journal().map(Run::unfinished).unwrap_or_default();
        unfinished.iter().filter_map(|unfinished| unfinished.change.on.clone()).collect()
    }

    async fn disrupted(&self) -> Result<BTreeMap<String, Disrupted>> {
        Ok(self.pending().await?.disrupted)
    }

    async fn note_disrupted(&self, entries: Vec<(String, Option<Disrupted>)>) -> Result<()> {
        self.amend_pending(|pending| {
            for (node, entry) in entries {
                pending.disrupted.remove(&node);
                pending.disrupted.extend(entry.map(|entry| (node, entry)));
            }
        })
        .await
    }

    fn run_value(&self, workflow: &str, key: &str) -> Option<Vec<u8>> {
        self.stores.plain_run_value(workflow, key)
    }

    fn emit(&self, event: Event) {
        self.context.outlet.emit(event);
    }

    fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    async fn stopped(&self) {
        self.stop.cancelled().await;
    }
}
