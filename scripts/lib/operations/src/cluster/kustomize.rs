//! `kustomize`: what `kustomize build` makes of a local folder.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "path"))]
pub struct Kustomize {
    /// The folder that holds the kustomization.
    #[schemars(extend("x-local" = "path"))]
    pub path: String,
    /// For objects that name none [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// Fields that are set when their object is created, then left as the cluster has them: `[KIND[/NAME]:]/json/pointer`.
    #[serde(default)]
    pub ignore_fields: Vec<String>,
    /// Deletes the objects that have left the set.
    #[serde(default)]
    pub prune: bool,
    /// The name under which the workflow remembers these objects [the stage's].
    #[schemars(extend("minLength" = 1))]
    pub set: Option<String>,
}
