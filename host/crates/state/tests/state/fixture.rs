//! State in a temporary folder, and the operators who use it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use garboard_effect::{ByteStream, Change, ChangeKind, Channel, Code, Dialer, Link, Result, Summary, Task};
use garboard_shell::{Config, LocalLink, NodeShell};
use garboard_state::{ChangeOutcome, Record, Run, Storage, Stored, Values, new_run_id};
use tempfile::TempDir;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Local,
    Node,
}

pub struct Fixture {
    pub kind: Kind,
    pub root: PathBuf,
    /// The first operator's.
    pub storage: Storage,
    shell: Arc<NodeShell>,
    down: Arc<AtomicBool>,
    _folder: Option<TempDir>,
}

impl Fixture {
    pub fn new(kind: Kind) -> Self {
        let folder = tempfile::Builder::new().prefix("state it's $x ").tempdir().unwrap();
        let fixture = Self::at(kind, folder.path(), "first");
        Self { _folder: Some(folder), ..fixture }
    }

    pub fn at(kind: Kind, root: &Path, operator: &str) -> Self {
        let home = root.join("node");
        fs::create_dir_all(&home).unwrap();
        let down = Arc::new(AtomicBool::new(false));
        // A root login keeps its notes in the second, and any other in the first.
        let link = LocalLink::new(&home)
            .env("HOME", home.to_str().unwrap())
            .env("GARBOARD_NOTES", home.join(".garboard").to_str().unwrap());
        let link = Breakable { link, down: down.clone() };
        let config = Config { environment: "prod".into(), node: "cp-1".into(), ..Config::default() };
        let shell = Arc::new(NodeShell::new(Arc::new(link), config));
        let storage = match kind {
            Kind::Local => Storage::local(root.join("first/.garboard/prod")),
            Kind::Node => Storage::on_node(shell.clone(), false, root.join(operator).join(".garboard/prod")),
        };
        Self { kind, root: root.into(), storage, shell, down, _folder: None }
    }

    /// Has a connection of their own and, for state on a node, none of the first operator's files.
    pub fn colleague(&self) -> Storage {
        Self::at(self.kind, &self.root, &new_run_id()).storage
    }

    /// A path in the state's folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        let folder = match self.kind {
            Kind::Local => "first/.garboard/prod",
            Kind::Node => "node/.garboard/_state/prod",
        };
        self.root.join(folder).join(name)
    }

    pub fn journal_path(&self, run: &str) -> PathBuf {
        self.path(format!("journal/{run}.jsonl"))
    }

    /// Cuts the first operator off from the node.
    pub async fn go_down(&self) {
        self.down.store(true, Ordering::SeqCst);
        self.shell.close().await;
    }

    pub fn come_up(&self) {
        self.down.store(false, Ordering::SeqCst);
    }

    pub fn edit_lease(&self, run: &str, edit: impl FnOnce(&mut serde_json::Value)) {
        let path = self.path(format!("lock/{run}/lease.json"));
        let mut lease = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        edit(&mut lease);
        fs::write(path, lease.to_string()).unwrap();
    }
}

struct Breakable {
    link: LocalLink,
    down: Arc<AtomicBool>,
}

#[async_trait]
impl Dialer for Breakable {
    async fn dial(&self, _: &str, _: u16) -> Result<Box<dyn ByteStream>> {
        Err(Code::Unreachable.with("state dials nothing"))
    }
}

#[async_trait]
impl Link for Breakable {
    async fn open(&self, command: &str, pty: bool) -> Result<Channel> {
        if self.down.load(Ordering::SeqCst) {
            return Err(Code::Unreachable.with("cp-1 is down"));
        }
        self.link.open(command, pty).await
    }

    async fn close(&self) {}
}

pub async fn try_begin(storage: &Storage) -> Result<Run> {
    storage.begin(&new_run_id(), "apply", vec!["garboard".into(), "apply".into()]).await
}

pub async fn begin(storage: &Storage) -> Run {
    try_begin(storage).await.unwrap()
}

pub async fn refusal(storage: &Storage) -> garboard_effect::Error {
    try_begin(storage).await.err().expect("the run began")
}

pub async fn end(run: &Run) {
    run.end(&Summary::default()).await.unwrap();
}

pub fn task(stage: &str, node: &str) -> Task {
    Task { stage: stage.into(), node: Some(node.into()) }
}

pub fn change(summary: &str) -> Change {
    Change { kind: ChangeKind::Command, on: Some("wk-1".into()), summary: summary.into(), diff: None }
}

pub async fn intend(run: &Run, summary: &str) -> Result<String> {
    run.intend(&task("steps/one", "wk-1"), &change(summary)).await
}

pub fn resolve(run: &Run, id: &str) {
    run.record(Record::Result { id: id.into(), outcome: ChangeOutcome::Exited(0), message: None });
}

pub fn unfinished(run: &Run) -> Vec<&str> {
    run.unfinished().iter().map(|intent| intent.change.summary.as_str()).collect()
}

pub fn values(pairs: &[(&str, &str)]) -> Values {
    let mut values = Values::default();
    for (key, text) in pairs {
        values.set("steps", key, Some(Stored::Plain(text.as_bytes().into())));
    }
    values
}

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), future).await.expect("it did not happen")
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

/// Every file and folder below `folder`.
pub fn walk(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| [walk(&path), vec![path]].concat()).collect()
}
