//! The world below the gate, in memory. It makes no connection, runs no program, and writes no file.

mod answers;
mod cluster;
mod disk;
mod local;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
pub use disk::File;
use garboard_effect::{
    Answer, Attributes, Change, ChangeKind, Code, Exchange, Metadata, Node, Place, Result, Route,
};
use garboard_environment::SecretSource;
use garboard_gate::{Execution, GrantedPath, KubeRequest, LocalPath, OperatorMachine, Published, World};
use garboard_shell::{Cause, Edit, Exit, Invocation, Look, Note, OnOutput, Recovered, Seen, Stream};
use garboard_state::Storage;
pub use state::{State, comparable};
use tokio::sync::Notify;

use crate::format::{CLUSTER, HTTP, OPERATOR};
use crate::site::secrets;
use crate::{Scenario, Site};

/// Waits take no time, so this is what ends a module that looks for ever.
pub const MOST_CALLS: usize = 200_000;

/// A change, told apart from all others of its run in a way that doesn't depend on their order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Made {
    pub place: String,
    pub summary: String,
    /// How often the run had made it before.
    pub repeat: usize,
}

/// Where a run is killed.
#[derive(Debug, Clone)]
pub struct Cut {
    pub change: Made,
    /// The change is made, but its result is never heard.
    pub is_after: bool,
}

/// What happened in one run.
#[derive(Clone, Default)]
pub struct Record {
    pub changes: Vec<Made>,
    /// Lines for the scenario, by those that they go under.
    pub unanswered: BTreeMap<&'static str, Vec<String>>,
    /// Observations whose answers have effects.
    pub mislabelled: BTreeSet<String>,
    pub calls: usize,
    pub is_killed: bool,
}

struct Inner {
    state: State,
    record: Record,
    /// The change that the next call makes.
    announced: Option<Made>,
    /// Shown once the lock is free, since showing leads back here.
    to_show: Vec<(OnOutput, Exit)>,
}

pub struct Simulation {
    scenario: Arc<Scenario>,
    nodes: Vec<Node>,
    cut: Option<Cut>,
    inner: Mutex<Inner>,
    pub storage: Storage,
    pub killed: Notify,
}

impl Simulation {
    pub fn new(site: &Site, state: State, cut: Option<Cut>) -> Result<Self> {
        let storage = Storage::in_memory(state.values.clone())?;
        let inner =
            Mutex::new(Inner { state, record: Record::default(), announced: None, to_show: Vec::new() });
        Ok(Self {
            storage,
            scenario: site.scenario.clone(),
            nodes: site.environment.nodes.clone(),
            cut,
            inner,
            killed: Notify::new(),
        })
    }

    pub fn outcome(&self) -> (State, Record) {
        let inner = self.inner();
        (inner.state.clone(), inner.record.clone())
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Every call comes through here; `work` is told whether it is a change. Once the run is killed, none returns.
    async fn call<T>(&self, work: impl FnOnce(&mut Inner, bool) -> Result<T>) -> Result<T> {
        if let Some(result) = self.unless_killed(work) {
            return result;
        }
        self.killed.notify_one();
        std::future::pending().await
    }

    fn unless_killed<T>(&self, work: impl FnOnce(&mut Inner, bool) -> Result<T>) -> Option<Result<T>> {
        let mut inner = self.inner();
        let change = inner.announced.take();
        let cut = self.cut.as_ref().filter(|cut| Some(&cut.change) == change.as_ref());
        inner.record.calls += 1;
        inner.record.is_killed |= cut.is_some_and(|cut| !cut.is_after) || inner.record.calls > MOST_CALLS;
        if inner.record.is_killed {
            return None;
        }
        let result = work(&mut inner, change.is_some());
        inner.record.changes.extend(change);
        inner.record.is_killed = cut.is_some();
        let to_show = std::mem::take(&mut inner.to_show);
        drop(inner);
        for (show, exit) in to_show {
            show(Stream::Stdout, &exit.stdout);
            show(Stream::Stderr, &exit.stderr);
        }
        cut.is_none().then_some(result)
    }

    fn reach<'a>(&self, node: &'a str) -> Result<&'a str> {
        match self.scenario.machines.get(machine(node)) {
            Some(found) if !found.is_unreachable => Ok(machine(node)),
            _ => Err(Code::Unreachable.with(format!("{node} is unreachable in this scenario"))),
        }
    }

    fn reach_cluster(&self, inner: &Inner) -> Result<()> {
        if inner.state.holds(&self.scenario.kubernetes.condition, OPERATOR) {
            return Ok(());
        }
        Err(Code::Unreachable.with("the API server is not up yet in this scenario"))
    }

    fn edit_locally(
        &self,
        state: &mut State,
        path: &LocalPath,
        attributes: &Attributes,
        edit: Edit,
    ) -> Result<()> {
        let (full, is_removal) = (path.full.to_string_lossy(), matches!(edit, Edit::Remove { .. }));
        let (old, resolved) =
            (state.local(&self.scenario)?.get(&full, false)?, state.disk(OPERATOR)?.resolve(&full, false));
        let disk = state.disk_mut(OPERATOR)?;
        old.into_iter().for_each(|old| disk.put(&resolved, old, disk::ROOT));
        disk.edit(&full, false, attributes, edit)?;
        state.removed_locally.extend(is_removal.then_some(resolved));
        Ok(())
    }
}

fn machine(node: &str) -> &str {
    if node == garboard_gate::OPERATOR { OPERATOR } else { node }
}

/// Follow-ups are noted before a change, and cleared as it succeeds.
fn noting<T>(
    inner: &mut Inner,
    node: &str,
    note: &Note,
    work: impl FnOnce(&mut Inner) -> Result<T>,
    is_success: impl Fn(&T) -> bool,
) -> Result<T> {
    inner.state.owed.entry(node.into()).or_default().extend(note.owes.iter().cloned());
    let result = work(inner);
    if result.as_ref().is_ok_and(is_success) {
        inner.state.owed.entry(node.into()).or_default().retain(|name| !note.settles.contains(name));
    }
    result
}

#[async_trait]
impl OperatorMachine for Simulation {
    async fn read_secret(&self, name: &str, source: &SecretSource, _folder: &Path) -> Result<Vec<u8>> {
        let text = self.peek_secret(name, source).filter(|text| !text.is_empty());
        text.ok_or_else(|| Code::Invalid.with("it is empty; check it in the scenario"))
    }

    fn peek_secret(&self, name: &str, _source: &SecretSource) -> Option<Vec<u8>> {
        secrets(&self.scenario).find(|(its, _)| *its == name).map(|(_, text)| text.into())
    }
}

#[async_trait]
impl World for Simulation {
    /// A run has one thread, so the next call is the one that makes it.
    fn announce(&self, change: Change) {
        let place = match (change.on, change.kind) {
            (Some(node), _) => machine(&node).to_owned(),
            (None, ChangeKind::File) => OPERATOR.into(),
            (None, ChangeKind::Http) => HTTP.into(),
            (None, ChangeKind::Kubernetes | ChangeKind::Command) => CLUSTER.into(),
        };
        let (mut inner, summary) = (self.inner(), change.summary);
        let repeat =
            inner.record.changes.iter().filter(|made| made.summary == summary && made.place == place).count();
        inner.announced = Some(Made { place, summary, repeat });
    }

    async fn recover(&self, node: &str, _claim: bool) -> Result<Recovered> {
        self.call(|inner, _| {
            let owed = inner.state.owed.get(self.reach(node)?).cloned().unwrap_or_default();
            Ok(Recovered { owed, ..Recovered::default() })
        })
        .await
    }

    async fn owe(&self, node: &str, follow_up: &str, _: &Cause) -> Result<()> {
        let note = Note { owes: vec![follow_up.into()], ..Note::default() };
        self.call(|inner, _| noting(inner, node, &note, |_| Ok(()), |()| true)).await
    }

    async fn settle(&self, node: &str, follow_up: &str) -> Result<()> {
        let note = Note { settles: vec![follow_up.into()], ..Note::default() };
        self.call(|inner, _| noting(inner, node, &note, |_| Ok(()), |()| true)).await
    }

    async fn home(&self, node: &str) -> Result<String> {
        self.call(|inner, _| Ok(inner.state.disk(machine(node))?.home.clone())).await
    }

    async fn run(&self, execution: Execution, note: Option<Note>) -> Result<Exit> {
        self.call(|inner, is_change| match (&execution.place, &note) {
            (Place::Node(node), Some(note)) => noting(
                inner,
                node,
                note,
                |inner| self.command(inner, &execution, is_change),
                |exit| exit.status == 0,
            ),
            _ => self.command(inner, &execution, is_change),
        })
        .await
    }

    async fn look(&self, granted: &GrantedPath, look: Look) -> Result<Option<Seen>> {
        self.call(|Inner { state, .. }, _| match granted {
            GrantedPath::Node { node, path, sudo } => state.disk(node)?.look(path, *sudo, look),
            GrantedPath::Local(path) => {
                let file = state.local(&self.scenario)?.get(&path.full.to_string_lossy(), look.follow)?;
                Ok(file.map(|file| file.seen(look)))
            }
        })
        .await
    }

    async fn resolve(&self, node: &str, path: &str, _sudo: bool) -> Result<String> {
        self.call(|inner, _| Ok(inner.state.disk(node)?.resolve(path, true))).await
    }

    async fn entries(&self, granted: &GrantedPath) -> Result<Option<Vec<String>>> {
        self.call(|Inner { state, .. }, _| match granted {
            GrantedPath::Node { node, path, .. } => state.disk(node)?.entries(path),
            GrantedPath::Local(path) => state.local(&self.scenario)?.entries(&path.full.to_string_lossy()),
        })
        .await
    }

    async fn edit(
        &self,
        note: &Note,
        granted: &GrantedPath,
        attributes: &Attributes,
        edit: Edit,
    ) -> Result<()> {
        self.call(|inner, _| match granted {
            GrantedPath::Node { node, path, sudo } => noting(
                inner,
                node,
                note,
                |inner| inner.state.disk_mut(node)?.edit(path, *sudo, attributes, edit),
                |()| true,
            ),
            GrantedPath::Local(path) => self.edit_locally(&mut inner.state, path, attributes, edit),
        })
        .await
    }

    async fn download(&self, from: &GrantedPath, to: &LocalPath, _filter: Option<Invocation>) -> Result<()> {
        self.call(|Inner { state, .. }, _| {
            let GrantedPath::Node { node, path, .. } = from else {
                return Err(Code::Invalid.with("only a file on a node can be downloaded"));
            };
            let file = state
                .disk(node)?
                .get(path, true)
                .ok_or_else(|| Code::NotFound.with(format!("{node} has no file {path}")))?;
            let edit = Edit::Write { content: file.content.to_vec(), existing: None };
            self.edit_locally(state, to, &Attributes { mode: Some(0o600), ..Attributes::default() }, edit)
        })
        .await
    }

    fn upload_of(&self, path: &LocalPath, existing: Option<Metadata>) -> Result<Edit> {
        let file = self.inner().state.local(&self.scenario)?.get(&path.full.to_string_lossy(), true)?;
        let file =
            file.ok_or_else(|| Code::NotFound.with(format!("this machine has no file {}", path.written)))?;
        Ok(Edit::Write { content: file.content.to_vec(), existing })
    }

    /// There is one cluster, wherever a module says that it is.
    fn publish(&self, _connection: Published) {}

    async fn kube(&self, request: &KubeRequest, _body_limit: usize) -> Result<Answer> {
        self.call(|inner, _| {
            self.reach_cluster(inner)?;
            let (given, state) = (&self.scenario.kubernetes, &mut inner.state);
            let statuses = given.statuses.iter().filter(|(_, condition, _)| state.holds(condition, OPERATOR));
            let statuses = statuses.map(|(which, _, status)| (which, status)).collect();
            Ok(cluster::Server { cluster: &mut state.cluster, given, statuses }.serve(request))
        })
        .await
    }

    async fn http(&self, exchange: Exchange, route: &Route) -> Result<Answer> {
        self.call(|inner, is_change| self.request(inner, &exchange, route, is_change)).await
    }

    fn storage(&self) -> Result<Storage> {
        Ok(self.storage.clone())
    }

    fn note_generated(&self, text: &[u8]) {
        self.inner().state.random.push(state::readable(text));
    }

    fn note_derived(&self, _how: &str, input: &[u8], output: &[u8]) {
        let (random, input, output) =
            (&mut self.inner().state.random, state::readable(input), state::readable(output));
        let is_in = |text: &str| random.iter().any(|random| text.contains(random));
        if is_in(&input) && !is_in(&output) {
            random.push(output);
        }
    }
}
