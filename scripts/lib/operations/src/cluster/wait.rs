//! `wait`: until objects are in some state.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitFor {
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `cert-manager.io/v1` [that of the built-in kind].
    pub api_version: Option<String>,
    /// The object's name [all that match, of which there must be one].
    pub name: Option<String>,
    /// Labels, such as `app=web,tier!=db`.
    pub selector: Option<String>,
    /// Where the objects are [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// `exists`, `deleted`, `rollout`, or `condition=TYPE` with an optional `=STATUS` [`rollout` for a Deployment, DaemonSet or StatefulSet; `condition=Complete` for a Job; `condition=Ready` for a Pod or Node; or else `exists`].
    pub until: Option<String>,
    /// How long to wait [5m].
    pub timeout: Option<TimeSpan>,
}
