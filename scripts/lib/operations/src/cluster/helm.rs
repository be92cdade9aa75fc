//! `helm`: a release of a chart.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Helm {
    /// The release's name.
    pub name: String,
    /// A name in `repository`, a URL such as `oci://…`, or a local folder or archive. Only `absent` needs none.
    pub chart: Option<String>,
    /// The repository's URL.
    pub repository: Option<String>,
    /// The chart's version [the newest, whenever anything else differs].
    pub version: Option<String>,
    /// The release's namespace, which is made if it is missing [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// Files of values, merged in order.
    #[serde(default)]
    #[schemars(extend("x-local" = "path"))]
    pub values_files: Vec<String>,
    /// Values, merged over those. A secret may stand wherever a string does.
    #[serde(default)]
    pub values: serde_json::Map<String, Json>,
    /// Whether a change lasts until the workloads are ready [true].
    pub wait: Option<bool>,
    /// For that wait, and for each hook [5m].
    pub timeout: Option<TimeSpan>,
    /// Uninstalls the release, which needs consent.
    #[serde(default)]
    pub absent: bool,
}
