//! One environment's state.
#![allow(unused_variables)]

use std::{path::PathBuf, sync::Arc};

use garboard_effect::{Code, Result};
use garboard_shell::NodeShell;

use crate::{Holder, Journal, Run, Status, Values};

pub(crate) fn unbuilt<T>() -> Result<T> {
    Err(Code::Failed.with("the state store is not built yet"))
}

/// Cheap to clone. Making one touches nothing, and reading takes no lock and creates nothing.
#[derive(Clone)]
pub struct Storage;

impl Storage {
    /// `folder` is `.garboard/NAME`, beside the environment file.
    pub fn local(folder: impl Into<PathBuf>) -> Self {
        Self
    }
    /// State in the notes folder of `shell`'s node. `local_folder` keeps copies of this machine's runs.
    pub fn on_node(shell: Arc<NodeShell>, sudo: bool, local_folder: impl Into<PathBuf>) -> Self {
        Self
    }
    pub async fn values(&self) -> Result<Values> {
        unbuilt()
    }
    pub async fn holder(&self) -> Result<Option<Holder>> {
        unbuilt()
    }
    /// Ids, oldest first.
    pub async fn runs(&self) -> Result<Vec<String>> {
        unbuilt()
    }
    /// `not-found` if there is no such run.
    pub async fn journal(&self, run: &str) -> Result<Journal> {
        unbuilt()
    }
    pub async fn status(&self) -> Result<Status> {
        unbuilt()
    }
    /// Takes the lock and opens the journal. A lock that a live run holds is `waiting`.
    pub async fn begin(&self, run: &str, action: &str, command_line: Vec<String>) -> Result<Run> {
        unbuilt()
    }
    /// Takes the lock from `run`, whose later intents and saves fail with `stopped`.
    /// `not-found` if nobody holds it, and `conflict` if another run does.
    pub async fn unlock(&self, run: &str) -> Result<()> {
        unbuilt()
    }
}
