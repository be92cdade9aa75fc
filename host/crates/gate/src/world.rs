//! Where effects land. Everything above this is the same whether the world is real or not.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use garboard_effect::{Answer, Attributes, Change, Code, Exchange, Metadata, Place, Result, Route, Task};
use garboard_shell::{Cause, Edit, Exit, Invocation, Look, Note, Recovered, Seen};
use garboard_state::format::Document;
use garboard_state::{Storage, Values};
use serde::{Deserialize, Serialize};

/// Stands for the operator's machine where a node's name would. No node can be called this.
pub const OPERATOR: &str = "@operator";

/// How a joined secret is derived. Its input is its parts, each with a NUL after it.
pub const JOIN: &str = "join";

/// A path on the operator's machine that a workflow may use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalPath {
    /// An existing folder, which the path can't be made to leave.
    pub root: PathBuf,
    /// Absolute, and inside `root`.
    pub full: PathBuf,
    /// As the guest wrote it.
    pub written: String,
}

/// A path that has passed the permission check.
#[derive(Debug, Clone)]
pub enum GrantedPath {
    Node { node: String, path: String, sudo: bool },
    Local(LocalPath),
}

/// A command with its secrets filled in.
#[derive(Default)]
pub struct Execution {
    pub place: Place,
    pub label: Option<String>,
    pub invocation: Invocation,
    pub ends_connection: bool,
    pub with_kubeconfig: bool,
    pub ssh_options: Vec<(String, String)>,
    /// Nothing depends on its stdout, so a recording leaves that out.
    pub is_stdout_unread: bool,
    /// It prints manifests, and may quote their Secrets when it fails, so a recording has nothing of it.
    pub is_unrecorded: bool,
}

#[derive(Debug, Clone)]
pub struct KubeRequest {
    pub method: &'static str,
    /// With its query.
    pub path: String,
    pub content_type: &'static str,
    pub body: Vec<u8>,
    /// The request by which a recording keeps the answer, if a replay could not work this one out.
    pub recorded_as: Option<Box<Self>>,
}

impl KubeRequest {
    pub fn get(path: String) -> Self {
        Self { method: "GET", path, content_type: "application/json", body: Vec::new(), recorded_as: None }
    }
}

/// The way to a cluster, as a workflow published it. It is kept in the state, unless it holds the kubeconfig itself.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub kubeconfig: KubeconfigAt,
    pub via: Option<String>,
    pub server: Option<String>,
}

impl Document for Published {
    const FORMAT: u32 = 1;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KubeconfigAt {
    Node {
        node: String,
        path: String,
        sudo: bool,
    },
    /// Relative to the environment's folder where it lies inside, so that a colleague finds it too.
    Local(PathBuf),
    #[serde(skip)]
    Inline(Vec<u8>),
}

/// Something that may hold a secret which this run has never read, and so could not hide.
pub enum Sensitive<'a> {
    /// A file whose content is not to be shown.
    File(&'a GrantedPath),
    /// What such a file holds, and is about to get in its place.
    ReplacedContent { old: &'a [u8], new: &'a [u8] },
    /// An object that comes from a secret's text, by its URL path.
    Object(String),
    /// An object that holds secrets, and is about to change.
    ReplacedObject { old: &'a serde_json::Value, new: &'a serde_json::Value },
}

/// The content that a guest wants a file to have.
pub struct Wanted {
    pub sha256: String,
    /// Unless it is large.
    pub content: Option<Vec<u8>>,
    pub is_secret: bool,
}

pub type WriteContent<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// A node is named as in the inventory, or is [`OPERATOR`]. The calls that only change
/// things are refused unless a world says otherwise, and those for recordings do nothing.
#[async_trait]
pub trait World: Send + Sync {
    /// Connects, and finds what earlier runs left. With `claim` it fences them out and waits for them.
    async fn recover(&self, node: &str, claim: bool) -> Result<Recovered>;
    async fn forget(&self, _node: &str, _ids: &[String]) -> Result<()> {
        only_plans()
    }
    async fn owe(&self, _node: &str, _follow_up: &str, _cause: &Cause) -> Result<()> {
        only_plans()
    }
    async fn settle(&self, _node: &str, _follow_up: &str) -> Result<()> {
        only_plans()
    }
    async fn home(&self, node: &str) -> Result<String>;

    /// Comes just before the call that makes a change. Its summary is redacted.
    fn announce(&self, _task: &Task, _change: &Change) {}

    /// An execution with a note is a change.
    async fn run(&self, execution: Execution, note: Option<Note>) -> Result<Exit>;

    async fn look(&self, granted: &GrantedPath, look: Look) -> Result<Option<Seen>>;
    async fn resolve(&self, node: &str, path: &str, sudo: bool) -> Result<String>;
    async fn entries(&self, granted: &GrantedPath) -> Result<Option<Vec<String>>>;
    async fn edit(
        &self,
        _note: &Note,
        _granted: &GrantedPath,
        _attributes: &Attributes,
        _edit: Edit,
    ) -> Result<()> {
        only_plans()
    }
    async fn download(
        &self,
        _from: &GrantedPath,
        _to: &LocalPath,
        _filter: Option<Invocation>,
    ) -> Result<()> {
        only_plans()
    }
    /// What the program makes of a local file, in a file with no name.
    async fn filtered(&self, source: &LocalPath, _filter: Invocation) -> Result<(std::fs::File, Seen)> {
        Err(Code::Withheld.with(format!("what a program makes of {} is known after apply", source.written)))
    }
    /// The edit that gives a path the content of this local file.
    fn upload_of(&self, _source: &LocalPath, _existing: Option<Metadata>) -> Result<Edit> {
        only_plans()
    }

    fn publish(&self, connection: Published);
    async fn kube(&self, request: &KubeRequest, body_limit: usize) -> Result<Answer>;
    /// The kubeconfig's context and the namespace that it names, if it names one. It sends no request.
    async fn context_namespace(&self) -> Result<Option<(String, String)>> {
        Ok(None)
    }

    async fn http(&self, exchange: Exchange, route: &Route) -> Result<Answer>;

    /// The lock, the journals and the stored values.
    fn storage(&self) -> Result<Storage> {
        only_plans()
    }
    /// The stored values, for a run that holds no lock.
    async fn values(&self) -> Result<Values> {
        self.storage()?.values().await
    }

    /// A replay has only stand-ins for secrets, so it recalls what was computed from the real ones.
    fn recall_derived(&self, _how: &str, _input: &[u8]) -> Option<Result<Vec<u8>>> {
        None
    }
    fn note_derived(&self, _how: &str, _input: &[u8], _output: &[u8]) {}
    /// Comes once this key's new value is durable.
    fn note_stored(&self, _values: &Values, _key: &str) {}
    /// Comes before the server is asked whether it has this kind.
    fn note_kind(&self, _api_version: &str, _kind: &str) {}
    /// A secret that the run has made or captured.
    fn note_secret(&self, _text: &[u8]) {}
    /// In place of random ones. Only a simulation has any, so that a test goes the same way each time.
    fn made_up_bytes(&self, _count: usize) -> Option<Vec<u8>> {
        None
    }
    /// A random secret, which another run would not make the same.
    fn note_generated(&self, _text: &[u8]) {}
    fn leave_out(&self, _sensitive: Sensitive<'_>) {}
    /// A file whose content may be recorded, whatever its mode, unless it is left out too.
    fn keep_in(&self, _granted: &GrantedPath) {}
    /// Whether it makes or replays a recording.
    fn has_recording(&self) -> bool {
        self.is_recorder()
    }
    fn is_simulated(&self) -> bool {
        false
    }
    fn is_recorder(&self) -> bool {
        false
    }
    /// A recorder notes whether a file has the wanted content. A replay gives that answer, if it can.
    async fn compared(&self, _granted: &GrantedPath, _wanted: Wanted, _is_same: bool) -> Option<bool> {
        None
    }
    /// Keeps what `write` writes as the folder's recording, all of it or none.
    fn save_recording(&self, _folder: &Path, _write: WriteContent<'_>) -> Result<()> {
        Err(Code::Invalid.with("this run can save no recording"))
    }

    /// Called at the end of a run that went well, while its connections are still open.
    async fn finish(&self) -> Result<()> {
        Ok(())
    }
    /// Ends this run's commands that are running on the node.
    async fn cancel(&self, _node: &str) -> Result<()> {
        Ok(())
    }
    /// The name leads to another machine now, so its connection must not be used again.
    fn disconnect(&self, _node: &str) {}
    /// Closes every connection. It is a run's last call.
    async fn close(&self) {}
}

fn only_plans<T>() -> Result<T> {
    Err(Code::Denied.with("this run only plans"))
}
