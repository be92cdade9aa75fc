//! Turns workflows into a pipeline of stages, and runs it.

use std::sync::Arc;

use async_trait::async_trait;
use garboard_effect::{Code, Gate, Module, Result, Summary};
use garboard_environment::Environment;
use serde::Serialize;

/// The action that converges an environment.
pub const APPLY: &str = "apply";

/// What the command line narrows a run to. An empty list narrows nothing.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub only: Vec<String>,
    pub from: Option<String>,
    pub skip: Vec<String>,
    /// Names of nodes or groups.
    pub nodes: Vec<String>,
    pub skip_unreachable: bool,
}

/// Asks the operator whether data may be destroyed.
#[async_trait]
pub trait Consent: Send + Sync {
    /// `what` is a phrase such as `run the destructive stage kubeadm/reset on cp-1, cp-2`.
    async fn confirm(&self, what: &str) -> bool;
}

/// One line of `garboard stages`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ListedStage {
    /// `ID/STAGE`.
    pub name: String,
    pub workflow: String,
    pub summary: String,
    /// `ID/GROUP`. For a stage that was put inside a rolling group, that group.
    pub group: Option<String>,
    /// The most nodes in a batch, if the group rolls.
    pub rolling: Option<usize>,
    /// `None` for a stage that runs once.
    pub nodes: Option<Vec<String>>,
    /// An earlier stage picks from `nodes` at run time.
    pub picked_at_run_time: bool,
    pub disruptive: bool,
    pub destructive: bool,
}

/// One action's selected stages, in order.
pub struct Pipeline {}

impl Pipeline {
    /// `modules` has one module for each of the environment's workflows. Touches nothing.
    pub async fn build(
        _environment: &Environment,
        _modules: &[Arc<dyn Module>],
        _gate: &dyn Gate,
        _action: &str,
        _selection: &Selection,
    ) -> Result<Self> {
        Err(Code::Invalid.with("pipelines can't be built yet"))
    }

    pub fn stages(&self) -> Vec<ListedStage> {
        Vec::new()
    }

    /// Emits every event but the summary.
    pub async fn run(&self, _gate: Arc<dyn Gate>, _consent: Arc<dyn Consent>, _run_id: &str) -> Summary {
        Summary::default()
    }
}
