//! Where effects land. Everything above this is the same whether the world is real or not.

mod cluster;
mod filter;
mod live;
mod local_files;
mod pod;
mod recording;

use async_trait::async_trait;
use garboard_effect::{Attributes, Change, Code, Place, Result, Route};
use garboard_net::{Answer, Exchange};
use garboard_shell::{Cause, Edit, Exit, Invocation, Look, Note, Recovered, Seen};
use garboard_state::Values;

pub use cluster::{KubeconfigAt, Published};
pub use live::Live;
pub use recording::{Recorder, Recording, Replay, has_marker};

use crate::grants::LocalPath;

/// How a joined secret is derived. Its input is its parts, each with a NUL after it.
pub const JOIN: &str = "join";

/// A path that has passed the permission check.
#[derive(Debug, Clone)]
pub enum Spot {
    Node { node: String, path: String, sudo: bool },
    Local(LocalPath),
}

/// A command with its secrets filled in.
pub struct Job {
    pub place: Place,
    pub invocation: Invocation,
    pub ends_connection: bool,
    pub with_kubeconfig: bool,
    pub ssh_options: Vec<(String, String)>,
    /// Nothing depends on its stdout, so a recording leaves that out.
    pub is_stdout_unread: bool,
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

/// Something that may hold a secret which this run has never read, and so could not hide.
pub enum Sensitive<'a> {
    /// A file whose content is not to be shown.
    File(&'a Spot),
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

/// A node is named as in the inventory, or is [`crate::OPERATOR`]. The calls that only change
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
    fn announce(&self, _change: Change) {}

    /// A job with a note is a change.
    async fn run(&self, job: Job, note: Option<Note>) -> Result<Exit>;

    async fn look(&self, spot: &Spot, look: Look) -> Result<Option<Seen>>;
    async fn resolve(&self, node: &str, path: &str, sudo: bool) -> Result<String>;
    async fn entries(&self, spot: &Spot) -> Result<Option<Vec<String>>>;
    async fn edit(&self, _note: &Note, _spot: &Spot, _attributes: &Attributes, _edit: Edit) -> Result<()> {
        only_plans()
    }
    async fn download(&self, _from: &Spot, _to: &LocalPath, _filter: Option<Invocation>) -> Result<()> {
        only_plans()
    }
    /// What the program makes of a local file, in a file with no name.
    async fn filtered(&self, source: &LocalPath, _filter: Invocation) -> Result<(std::fs::File, Seen)> {
        Err(Code::Withheld.with(format!("what a program makes of {} is known after apply", source.written)))
    }
    /// The source of an upload.
    fn open_local(&self, path: &LocalPath) -> Result<std::fs::File> {
        local_files::open(path)
    }

    fn publish(&self, connection: Published);
    async fn kube(&self, request: &KubeRequest, body_limit: usize) -> Result<Answer>;
    /// The kubeconfig's context and the namespace that it names, if it names one. It sends no request.
    async fn context_namespace(&self) -> Result<Option<(String, String)>> {
        Ok(None)
    }

    async fn http(&self, exchange: Exchange, route: &Route) -> Result<Answer>;

    /// The stored values, for a run that holds no lock.
    async fn values(&self) -> Result<Values>;

    /// A replay has only stand-ins for secrets, so it recalls what was computed from the real ones.
    fn recall_derived(&self, _how: &str, _input: &[u8]) -> Option<Result<Vec<u8>>> {
        None
    }
    fn note_derived(&self, _how: &str, _input: &[u8], _output: &[u8]) {}
    /// A random secret, which another run would not make the same.
    fn note_generated(&self, _text: &[u8]) {}
    fn leave_out(&self, _sensitive: Sensitive<'_>) {}
    /// A file whose content may be recorded, whatever its mode, unless it is left out too.
    fn keep_in(&self, _spot: &Spot) {}
    /// Whether it makes or replays a recording.
    fn has_recording(&self) -> bool {
        self.is_recorder()
    }
    fn is_recorder(&self) -> bool {
        false
    }
    /// A recorder notes whether a file has the wanted content. A replay gives that answer, if it can.
    async fn compared(&self, _spot: &Spot, _wanted: Wanted, _is_same: bool) -> Option<bool> {
        None
    }

    /// Called at the end of a run that went well, while its connections are still open.
    async fn close(&self) -> Result<()> {
        Ok(())
    }
}

fn only_plans() -> Result<()> {
    Err(Code::Denied.with("this run only plans"))
}
