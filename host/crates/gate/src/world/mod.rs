//! Where effects land. Everything above this is the same whether the world is real or not.

mod cluster;
mod live;
mod local_files;
mod pod;

use async_trait::async_trait;
use garboard_effect::{Attributes, Place, Result, Route};
use garboard_net::{Answer, Exchange};
use garboard_shell::{Edit, Exit, Invocation, Look, Note, Recovered, Seen};
use garboard_state::Values;

pub use cluster::{KubeconfigAt, Published};
pub use live::Live;
pub use local_files::open as open_local;

use crate::grants::LocalPath;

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
}

#[derive(Debug, Clone)]
pub struct KubeRequest {
    pub method: &'static str,
    /// With its query.
    pub path: String,
    pub content_type: &'static str,
    pub body: Vec<u8>,
}

/// A node is named as in the inventory, or is [`crate::fleet::OPERATOR`].
#[async_trait]
pub trait World: Send + Sync {
    /// Connects, and finds what earlier runs left. With `claim` it fences them out and waits for them.
    async fn recover(&self, node: &str, claim: bool) -> Result<Recovered>;
    async fn forget(&self, node: &str, ids: &[String]) -> Result<()>;
    async fn settle(&self, node: &str, follow_up: &str) -> Result<()>;
    async fn home(&self, node: &str) -> Result<String>;

    /// A job with a note is a change.
    async fn run(&self, job: Job, note: Option<Note>) -> Result<Exit>;

    async fn look(&self, spot: &Spot, look: Look) -> Result<Option<Seen>>;
    async fn resolve(&self, node: &str, path: &str, sudo: bool) -> Result<String>;
    async fn entries(&self, spot: &Spot) -> Result<Option<Vec<String>>>;
    async fn edit(&self, note: &Note, spot: &Spot, attributes: &Attributes, edit: Edit) -> Result<()>;
    async fn download(&self, from: &Spot, to: &LocalPath) -> Result<()>;

    fn publish(&self, connection: Published);
    async fn kube(&self, request: &KubeRequest, body_limit: usize) -> Result<Answer>;

    async fn http(&self, exchange: Exchange, route: &Route) -> Result<Answer>;

    /// The stored values, for a run that holds no lock.
    async fn values(&self) -> Result<Values>;
}
