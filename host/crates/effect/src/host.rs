//! All that one guest instance can ask for. The WIT documents each call.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value as Json;

use crate::{
    Command, Connection, File, FileChange, Intent, KubeChange, Manifests, ManifestsOp, Metadata, Node,
    Objects, Output, Pod, Request, Response, Result, Secret, SecretOp, Store, Value,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Step(String),
    Progress {
        done: u64,
        total: u64,
    },
    Note(String),
    Warn(String),
    Table {
        title: String,
        header: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// What the guest wrote to its own stdout or stderr, in any pieces.
    Printed(Vec<u8>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Wait {
    pub what: String,
    pub started: tokio::time::Instant,
    pub timeout: Duration,
    pub interval: Duration,
}

/// Calls may overlap. A change that has started goes on, and is journalled, if its future is dropped.
#[async_trait]
pub trait Host: Send + Sync {
    async fn run(&self, command: Command) -> Result<Output>;
    async fn is_owed(&self, node: &str, follow_up: &str) -> Result<bool>;
    async fn owe(&self, node: &str, follow_up: &str) -> Result<()>;
    async fn settle(&self, node: &str, follow_up: &str) -> Result<()>;

    async fn stat(&self, file: &File) -> Result<Option<Metadata>>;
    async fn read(&self, file: &File) -> Result<Option<Vec<u8>>>;
    async fn read_secret(&self, file: &File) -> Result<Option<Secret>>;
    async fn sha256(&self, file: &File) -> Result<Option<String>>;
    async fn entries(&self, file: &File) -> Result<Option<Vec<String>>>;
    async fn change_file(&self, file: &File, change: FileChange) -> Result<bool>;

    async fn kube_get(&self, objects: &Objects) -> Result<Option<Json>>;
    async fn kube_list(&self, objects: &Objects) -> Result<Vec<Json>>;
    async fn kube_wait(&self, objects: &Objects, until: &str, timeout: Duration) -> Result<()>;
    async fn kube_change(&self, change: KubeChange) -> Result<bool>;
    async fn kube_manifests(&self, manifests: Manifests, op: ManifestsOp) -> Result<Json>;
    async fn kube_create(&self, object: Json, intent: Intent) -> Result<Json>;
    async fn kube_logs(&self, pod: &Pod, last_lines: u32) -> Result<String>;
    async fn kube_server_info(&self, path: &str) -> Result<String>;
    async fn kube_publish(&self, connection: Connection) -> Result<()>;

    async fn send(&self, request: Request) -> Result<Response>;

    async fn state_get(&self, store: &Store, key: &str) -> Result<Option<Value>>;
    async fn state_set(&self, store: &Store, key: &str, value: Option<Value>) -> Result<()>;
    async fn state_swap(
        &self,
        store: &Store,
        key: &str,
        old: Option<Vec<u8>>,
        new: Option<Value>,
    ) -> Result<bool>;
    async fn state_keys(&self, store: &Store, prefix: &str) -> Result<Vec<String>>;

    /// `Generate` always gives a secret.
    async fn derive(&self, op: SecretOp) -> Result<Value>;
    async fn check(&self, secret: &Secret) -> Result<()>;
    async fn equal(&self, a: &Secret, b: &Secret) -> Result<bool>;
    async fn reveal(&self, secret: &Secret) -> Result<Vec<u8>>;

    fn nodes(&self, selector: &str) -> Result<Vec<Node>>;

    /// Fails with `limit` once the instance has reported too much, which ends the guest.
    fn report(&self, report: Report) -> Result<()>;
    async fn wait_again(&self, wait: &Wait, last_seen: &str) -> Result<()>;

    async fn destroy(&self, what: &str) -> Result<()>;
    async fn disrupt(&self, node: &str) -> Result<()>;
}
