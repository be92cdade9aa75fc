//! One node.

use std::sync::Arc;

use garboard_effect::{Attributes, Code, Link, Result};

use crate::{Config, Edit, Exit, Invocation, Look, Note, Recovered, Seen};

/// A node's shells. All calls may overlap.
pub struct NodeShell {}

fn later<T>() -> Result<T> {
    Err(Code::Failed.with("the node shell is not built yet"))
}

impl NodeShell {
    /// Connects on first use, and again after a lost connection.
    pub fn new(_link: Arc<dyn Link>, _config: Config) -> Self {
        Self {}
    }
    /// Opens the user's shell now.
    pub async fn connect(&self) -> Result<()> {
        later()
    }
    /// Deletes collected notes, then ends the shells and the link. A later call reconnects.
    pub async fn close(&self) {}
    /// The folder that commands and relative paths start in.
    pub async fn home(&self) -> Result<String> {
        later()
    }
    /// The absolute folder for notes, ~/.garboard or root's, shared by all environments. It may not exist.
    pub async fn notes_dir(&self, _sudo: bool) -> Result<String> {
        later()
    }
    /// Runs a command that changes nothing. A lost connection is `unreachable`.
    pub async fn observe(&self, _invocation: &Invocation) -> Result<Exit> {
        later()
    }
    /// Runs a command that outlives the connection and the host, at most once.
    /// `unreachable`: it did not start. `unknown`: can't tell. `timeout`: its process tree was ended.
    /// `stopped`: another run holds the node. The first change claims the node if `recover` has not.
    pub async fn change(
        &self,
        _note: &Note,
        _invocation: &Invocation,
        _ends_connection: bool,
    ) -> Result<Exit> {
        later()
    }
    /// Describes a path in one round trip. `None` is missing; a path that can't be reached is an error.
    pub async fn look(&self, _path: &str, _sudo: bool, _look: Look) -> Result<Option<Seen>> {
        later()
    }
    /// The absolute path with symlinks resolved. Its end need not exist.
    pub async fn resolve(&self, _path: &str, _sudo: bool) -> Result<String> {
        later()
    }
    /// The names in a folder, sorted. `None` if it is missing.
    pub async fn entries(&self, _path: &str, _sudo: bool) -> Result<Option<Vec<String>>> {
        later()
    }
    /// Changes a path, with the guarantees and errors of `change`. A new file is 0644 unless told.
    pub async fn edit(
        &self,
        _note: &Note,
        _path: &str,
        _sudo: bool,
        _attributes: &Attributes,
        _edit: Edit,
    ) -> Result<()> {
        later()
    }
    /// Streams a file into `into`, which holds all of it on success. A missing file is `not-found`.
    pub async fn download(&self, _path: &str, _sudo: bool, _into: std::fs::File) -> Result<()> {
        later()
    }
    /// What earlier runs left. With `wait`, claims the node for this run, then waits for their changes,
    /// giving `on_wait` the summary of each. Without, writes nothing on the node.
    pub async fn recover(&self, _wait: bool, _on_wait: &(dyn Fn(&str) + Send + Sync)) -> Result<Recovered> {
        later()
    }
    /// Deletes the notes of recovered changes, once they are journalled.
    pub async fn forget(&self, _ids: &[String]) -> Result<()> {
        later()
    }
    /// Clears a follow-up.
    pub async fn settle(&self, _follow_up: &str) -> Result<()> {
        later()
    }
    /// Makes the node refuse the changes of the run that holds it now.
    pub async fn fence(&self) -> Result<()> {
        later()
    }
}
