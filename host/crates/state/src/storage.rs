//! One environment's state.

use std::{path::PathBuf, sync::Arc, time::Duration};

use garboard_effect::{Code, Result};
use garboard_shell::NodeShell;

use crate::{
    Holder, Journal, Timing, Values,
    backend::{Backend, Disk, Local, Memory, OnNode, VALUES, journal_file},
    format::encode,
    lease,
    ledger::Listing,
    reconcile::Carried,
    run_id,
    values::ValuesFile,
};

/// Cheap to clone. Making one touches nothing, and reading takes no lock and creates nothing.
#[derive(Clone)]
pub struct Storage {
    /// Where this machine's runs write their journals: the state itself, or copies of a node's.
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) node: Option<Arc<OnNode>>,
    /// With state on a node: where local state would be.
    unused: Option<Local>,
    pub(crate) timing: Timing,
}

impl Storage {
    /// `folder` is `.garboard/NAME`, beside the environment file.
    pub fn local(folder: impl Into<PathBuf>) -> Self {
        Self {
            disk: Arc::new(Local::new(folder.into())),
            node: None,
            unused: None,
            timing: Timing::default(),
        }
    }

    /// State in the notes folder of `shell`'s node, under its environment's name. `local_folder`, the
    /// same as for [`Storage::local`], keeps copies of this machine's runs.
    pub fn on_node(shell: Arc<NodeShell>, sudo: bool, local_folder: impl Into<PathBuf>) -> Self {
        let (node, folder) = (Some(Arc::new(OnNode::new(shell, sudo))), local_folder.into());
        let copies = Self::local(folder.join("on-node"));
        Self { node, unused: Some(Local::new(folder)), ..copies }
    }

    /// State that begins with `values`, and touches no file. Its clones share it, and it outlasts the
    /// runtime that used it. Reading it never waits, so `now_or_never` serves outside a runtime.
    pub fn in_memory(values: Values) -> Result<Self> {
        let file = encode(&ValuesFile { values, ..ValuesFile::default() })?;
        let disk = Arc::new(Memory(parking_lot::Mutex::new([(VALUES.to_owned(), file)].into())));
        // A simulated wait of hours then costs no heartbeats.
        let timing = Timing { lease: Duration::from_secs(30 * 24 * 3600), ..Timing::default() };
        Ok(Self { disk, node: None, unused: None, timing })
    }

    pub fn with_timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    /// Where the lock is, and what colleagues see.
    pub(crate) fn home(&self) -> &dyn Backend {
        match &self.node {
            Some(node) => node.as_ref(),
            None => &*self.disk,
        }
    }

    pub(crate) fn copies(&self) -> Option<&dyn Disk> {
        self.node.as_ref().map(|_| &*self.disk)
    }

    /// A warning, if the state was local before it was put on a node, and its files are still here.
    pub(crate) async fn left_behind(&self) -> Result<Option<String>> {
        let (Some(local), Some(node)) = (&self.unused, &self.node) else { return Ok(None) };
        let is_left = local.read(VALUES).await?.is_some() || !Listing::read(local).await?.runs.is_empty();
        Ok(is_left.then(|| {
            format!(
                "the state is on {}, so what earlier runs left in {} is not used; move {VALUES} and journal/ \
                 from there to {}, or delete them",
                node.name(),
                local.location(""),
                node.location("")
            )
        }))
    }

    /// What the next run from this machine will begin with.
    pub async fn values(&self) -> Result<Values> {
        let stored = ValuesFile::read(self.home()).await?;
        Ok(match Carried::read(self).await? {
            Some(carried) => carried.merge(stored).0.values,
            None => stored.unwrap_or_default().values,
        })
    }

    pub async fn holder(&self) -> Result<Option<Holder>> {
        match self.home().lock(false).await? {
            Some(lock) => lease::holder(self.home(), &lock),
            None => Ok(None),
        }
    }

    /// Ids, oldest first. While a node that keeps the state is unreachable, those of this machine's runs.
    pub async fn runs(&self) -> Result<Vec<String>> {
        let mut runs = match self.copies() {
            Some(copies) => Listing::read(copies).await?.runs,
            None => Default::default(),
        };
        match Listing::read(self.home()).await {
            Ok(listing) => runs.extend(listing.runs),
            Err(error) if error.code == Code::Unreachable && !runs.is_empty() => {
                tracing::warn!("{error}; listing only this machine's runs");
            }
            Err(error) => return Err(error),
        }
        Ok(runs.into_iter().collect())
    }

    /// `not-found` if there is no such run. This machine's copy serves where a node has less of it.
    pub async fn journal(&self, run: &str) -> Result<Journal> {
        run_id::check(run)?;
        let name = journal_file(run);
        let copy = match self.copies() {
            Some(copies) => copies.read(&name).await?,
            None => None,
        };
        let stored = match self.home().read(&name).await {
            Err(error) if error.code == Code::Unreachable && copy.is_some() => None,
            other => other?,
        };
        match (stored, copy) {
            (Some(stored), Some(copy)) if copy.len() > stored.len() && copy.starts_with(&stored) => {
                Journal::parse(&copy, &self.disk.location(&name))
            }
            (Some(stored), _) => Journal::parse(&stored, &self.home().location(&name)),
            (None, Some(copy)) => Journal::parse(&copy, &self.disk.location(&name)),
            (None, None) => Err(Code::NotFound.with(format!(
                "there is no run {run} in {}; `garboard status` lists the recent ones",
                self.home().location("journal")
            ))),
        }
    }

    /// Takes the lock from `run`, whose later intents and saves fail with `stopped`.
    /// `not-found` if nobody holds it, and `conflict` if another run does.
    pub async fn unlock(&self, run: &str) -> Result<()> {
        run_id::check(run)?;
        match self.home().lock(false).await? {
            Some(lock) if lock.run == run => self.home().evict(run).await,
            Some(lock) => Err(Code::Conflict.with(format!(
                "the lock is held by run {}, not {run}, and is left as it is; see `garboard status`",
                lock.run
            ))),
            None => Err(Code::NotFound.with(format!("run {run} does not hold the lock: it is free"))),
        }
    }
}
