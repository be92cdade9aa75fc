//! Building a run's pipeline, which an inventory that waits for a stage needs twice.

use std::sync::Arc;

use garboard_effect::{APPLY, Code, Module, OrCode, Result};
use garboard_engine::{Pipeline, Selection};
use garboard_environment::Environment;
use garboard_gate::RunGate;

use crate::modules;

pub struct Assembly {
    pub environment: Arc<Environment>,
    pub modules: Vec<Arc<dyn Module>>,
    pub gate: Arc<RunGate>,
    pub action: String,
    pub selection: Selection,
}

impl Assembly {
    /// The pipeline to start with. If it makes no machines, a late inventory has been read for it.
    pub async fn first(&self) -> Result<Pipeline> {
        let pipeline = self.build(&self.environment).await;
        if self.environment.late_inventory.is_none() {
            return pipeline;
        }
        match pipeline {
            Ok(pipeline) if pipeline.makes_machines() => Ok(pipeline),
            // Other actions are for machines that exist, and may need them to list their stages.
            Err(error) if self.action == APPLY => Err(error),
            _ => self.whole().await,
        }
    }

    /// Reads the late inventory.
    pub async fn whole(&self) -> Result<Pipeline> {
        let first = self.environment.clone();
        let reading = tokio::task::spawn_blocking(move || first.with_late_inventory());
        let whole = reading.await.or_code(Code::Failed, "reading the inventory")??;
        let environment = whole.map_or_else(|| self.environment.clone(), Arc::new);
        self.gate.grow(environment.clone());
        self.build(&environment).await
    }

    async fn build(&self, environment: &Environment) -> Result<Pipeline> {
        let Self { modules, gate, action, selection, .. } = self;
        Pipeline::build(environment, modules, &**gate, action, selection).await.map_err(modules::as_bad_input)
    }
}
