//! `objects`: objects that are written in place.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "items"))]
pub struct Objects {
    /// The objects. A secret may stand wherever a string does.
    pub items: Vec<serde_json::Map<String, Json>>,
    /// For objects that name none [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// Fields that are set when their object is created, then left as the cluster has them: `[KIND[/NAME]:]/json/pointer`.
    #[serde(default)]
    pub ignore_fields: Vec<String>,
    /// Deletes the objects that have left the set. With no `items`, that is all of them.
    #[serde(default)]
    pub prune: bool,
    /// The name under which the workflow remembers these objects [the stage's].
    #[schemars(extend("minLength" = 1))]
    pub set: Option<String>,
}
