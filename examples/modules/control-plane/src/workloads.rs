//! What runs on the cluster. An environment can put another module in this stage's place.

use garboard_sdk::prelude::*;

use crate::Settings;

pub fn apply(settings: &Settings) -> Result<()> {
    kubectl::manifests(include_str!("workloads.yaml")).apply()?;
    kubectl::apply(&json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": { "namespace": "demo", "name": "greeting" },
        "data": { "text": settings.greeting.as_deref().unwrap_or("hello") },
    }))?;
    Ok(())
}
