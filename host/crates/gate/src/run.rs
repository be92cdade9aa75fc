//! The gate, for one run.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use garboard_effect::{
    Admission, Change, Code, Disrupted, Error, Event, Gate, Host, Instance, Result, Roster, Scope, Summary,
    Task, Value,
};
use garboard_environment::Environment;
use garboard_state::Run;
use parking_lot::Mutex;
use serde_json::Value as Json;

use crate::context::RunContext;
use crate::grants::Grants;
use crate::instance::Guest;
use crate::recording::{Recorder, Recording, Replay};
use crate::run_state::{RunState, Workflow};
use crate::world::World;

#[derive(Clone)]
pub enum Mode {
    Apply,
    Plan,
    /// A plan that saves what it observes in this folder.
    Record(std::path::PathBuf),
    /// A plan that observes nothing but this.
    Against(Arc<Recording>),
}

pub struct RunGate {
    pub(crate) run: Arc<RunState>,
    command_line: Vec<String>,
    /// Those that have started.
    pub(crate) tasks: Mutex<HashSet<Task>>,
}

impl RunGate {
    /// `command_line` is kept in the journal, so that `status` can say how to finish the run.
    pub fn new(
        context: Arc<RunContext>,
        world: Arc<dyn World>,
        mode: Mode,
        command_line: Vec<String>,
    ) -> Arc<Self> {
        let is_plan = !matches!(mode, Mode::Apply);
        let world: Arc<dyn World> = match mode {
            Mode::Apply | Mode::Plan => world,
            Mode::Record(folder) => Arc::new(Recorder::new(context.clone(), world, folder)),
            Mode::Against(recording) => {
                context.vault.use_stand_ins(recording.stand_ins());
                Arc::new(Replay { recording, checkout: world })
            }
        };
        Arc::new(Self {
            run: Arc::new(RunState::new(context, world, is_plan)),
            command_line,
            tasks: Mutex::default(),
        })
    }

    /// Shows what is private, but for secrets. It does nothing in a run that stores what it shows.
    pub fn show_private(&self) {
        self.run.vault().redactor().shows_private = self.is_plan();
    }

    /// Reports the latest line of each long command as its task's step.
    pub fn show_latest_lines(&self) {
        self.run.context.is_watched.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// Asks for the secrets that programs give, so that they are hidden from here on.
    pub async fn learn_secrets(&self) {
        let unread = self.run.context.stop.run_until_cancelled(self.run.vault().ask_programs()).await;
        for Error { message, .. } in unread.unwrap_or_default() {
            let text = format!("{message}; so it can't be hidden, if a file or a command shows it");
            self.run.context.outlet.warn(None, text);
        }
    }

    /// Takes the lock, and starts the journal with the redacted command line.
    pub async fn open_journal(&self, action: &str) -> Result<Run> {
        let outlet = &self.run.context.outlet;
        let command_line = outlet.redacted_words(&self.command_line);
        let journal = self.run.world.storage()?.begin(&self.run.context.run_id, action, command_line).await?;
        let journal = outlet.journal.get_or_init(|| journal).clone();
        journal.warnings().iter().for_each(|warning| outlet.warn(None, warning.clone()));
        Ok(journal)
    }

    /// Lets running changes end, and starts no more.
    pub fn stop(&self) {
        self.run.context.stop.cancel();
    }

    /// Ends this run's commands that are running on nodes, until none is left. Call [`Self::stop`] first.
    pub async fn cancel_running(&self) {
        loop {
            let nodes: HashSet<_> = self.running().into_iter().filter_map(|(_, change)| change.on).collect();
            if nodes.is_empty() {
                return;
            }
            futures::future::join_all(nodes.iter().map(|node| self.run.world.cancel(node))).await;
            // A change that was on its way to its node is found the next time.
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    }

    /// Goes on with the same environment, now that its late inventory has been read.
    pub fn grow(&self, environment: Arc<Environment>) {
        self.run.vault().redactor().learn_environment(&environment);
        for name in self.run.context.grow(environment) {
            self.run.world.disconnect(&name);
            self.run.standings.lock().remove(&name);
        }
        self.run.journal().into_iter().for_each(|journal| self.run.give_up_on_lost_nodes(journal));
    }

    pub fn running(&self) -> Vec<(Task, Change)> {
        self.run.running.lock().values().cloned().collect()
    }

    /// Journals the summary, releases the lock, closes every connection and shows the summary.
    pub async fn end(&self, mut summary: Summary) -> Summary {
        self.run.changes.close();
        self.run.changes.wait().await;
        if summary.failed == 0 && summary.error.is_none() && !summary.interrupted {
            summary.error = self.run.world.finish().await.err();
        }
        if self.run.journal().is_some()
            && let Err(error) = self.run.note_owing_nodes().await
        {
            tracing::debug!("noting which nodes are owed follow-ups: {error}");
        }
        // A write finds a lost lock that the heartbeat has yet to notice.
        let unlocked = match self.run.journal() {
            Some(journal) if journal.is_lost() => Some(journal.lost().await),
            Some(journal) => journal.flush().await.err().filter(|error| error.code == Code::Stopped),
            None => None,
        };
        let fenced = unlocked.or_else(|| self.run.refusal.get().cloned());
        // It was another run that stopped this one, and running it again would fight that one.
        if let Some(error) = fenced {
            summary.error.get_or_insert(error);
            summary.interrupted = false;
        }
        summary
            .error
            .iter_mut()
            .for_each(|error| crate::outlet::redact_error(&self.run.vault().redactor(), error));
        if let Some(journal) = self.run.journal()
            && let Err(error) = journal.end(&summary).await
        {
            summary.error.get_or_insert(error);
        }
        self.run.world.close().await;
        self.emit(Event::Summary(summary.clone()));
        summary
    }

    fn guest(&self, workflow: &str, scope: Option<Scope>) -> Result<Arc<Guest>> {
        let admitted = self.run.workflows.lock().get(workflow).cloned();
        let admitted =
            admitted.ok_or_else(|| Code::Invalid.with(format!("there is no workflow {workflow}")))?;
        Ok(Guest::new(self.run.clone(), admitted, scope))
    }

    fn grant_secrets(&self, settings: &mut Json) -> Result<()> {
        let name = settings
            .as_object()
            .filter(|fields| fields.len() == 1)
            .and_then(|fields| fields.get("secret")?.as_str());
        if let Some(name) = name {
            *settings = self.run.vault().grant(name)?.to_json();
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
        self.run.is_plan()
    }

    fn admit(&self, admission: Admission) -> Result<Vec<Json>> {
        let grants = Grants::new(&admission, self.run.context.environment().file.display().to_string());
        let Admission { id, bundled, nodes, limits, mut settings, .. } = admission;
        settings.iter_mut().try_for_each(|settings| self.grant_secrets(settings))?;
        let mut workflows = self.run.workflows.lock();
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
        if self.run.action.set(action.to_owned()).is_ok() {
            self.learn_secrets().await;
        }
        if self.is_plan() || self.run.journal().is_some() {
            return Ok(());
        }
        let journal = self.open_journal(action).await?;
        self.run.give_up_on_untraceable_changes(&journal);
        let stop = self.run.context.stop.clone();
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

    fn nodes(&self) -> Arc<Roster> {
        self.run.context.nodes().clone()
    }

    async fn reach(&self, node: &str) -> Result<()> {
        self.run.standing(node).await.map(drop)
    }

    fn unfinished_nodes(&self) -> Vec<String> {
        let unfinished = self.run.journal().map(Run::unfinished).unwrap_or_default();
        unfinished.iter().filter_map(|unfinished| unfinished.change.on.clone()).collect()
    }

    async fn disrupted(&self) -> Result<BTreeMap<String, Disrupted>> {
        Ok(self.run.pending().await?.disrupted)
    }

    async fn note_disrupted(&self, entries: Vec<(String, Option<Disrupted>)>) -> Result<()> {
        self.run
            .amend_pending(|pending| {
                for (node, entry) in entries {
                    pending.disrupted.remove(&node);
                    pending.disrupted.extend(entry.map(|entry| (node, entry)));
                }
            })
            .await
    }

    fn run_value(&self, workflow: &str, key: &str) -> Option<Vec<u8>> {
        match self.run.stores.this_run.lock().get(workflow)?.get(key)? {
            Value::Plain(bytes) => Some(bytes.clone()),
            Value::Secret(_) => None,
        }
    }

    fn emit(&self, event: Event) {
        self.run.emit(event);
    }

    fn is_stopped(&self) -> bool {
        self.run.is_stopped()
    }

    async fn stopped(&self) {
        self.run.context.stop.cancelled().await;
    }
}
