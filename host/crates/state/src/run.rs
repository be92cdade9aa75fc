//! A run that holds the lock.
#![allow(unused_variables)]

use garboard_effect::{Change, Result, Summary, Task};

use crate::{Record, Unfinished, Values, storage::unbuilt};

/// Cheap to clone.
#[derive(Clone)]
pub struct Run(String, Values);

impl Run {
    pub fn id(&self) -> &str {
        &self.0
    }
    /// Earlier runs' intents that had no result when this run began.
    pub fn unfinished(&self) -> &[Unfinished] {
        &[]
    }
    /// What the operator should hear of the beginning: a takeover, a torn journal.
    pub fn warnings(&self) -> &[String] {
        &[]
    }
    /// As they were when the run began.
    pub fn values(&self) -> &Values {
        &self.1
    }
    /// Atomic, durable and fenced.
    pub async fn save(&self, values: &Values) -> Result<()> {
        unbuilt()
    }
    /// Returns the change's id once the intent is durable.
    pub async fn intend(&self, task: &Task, change: &Change) -> Result<String> {
        unbuilt()
    }
    /// Never blocks.
    pub fn record(&self, record: Record) {}
    pub async fn flush(&self) -> Result<()> {
        unbuilt()
    }
    /// Call it before any change that ends `node`'s connection.
    pub async fn before_losing(&self, node: &str) -> Result<()> {
        unbuilt()
    }
    /// Resolves, with the reason, once the lease is gone.
    pub async fn lost(&self) -> garboard_effect::Error {
        std::future::pending().await
    }
    pub fn is_lost(&self) -> bool {
        false
    }
    /// Flushes and releases the lock.
    pub async fn end(&self, summary: &Summary) -> Result<()> {
        unbuilt()
    }
}
