//! What the operator writes. The doc comments are the schema's descriptions.

use std::collections::BTreeMap;

use garboard_sdk::prelude::*;

use crate::schema;

pub type Map = serde_json::Map<String, Json>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Each is a stage, and has one operation.
    #[serde(default)]
    pub(crate) steps: Vec<Step>,
    /// Steps that run once after the others, on the nodes where a step that names them under `notify` changed something.
    #[serde(default)]
    #[schemars(extend("x-like" = "steps"))]
    pub(crate) handlers: Vec<Step>,
    /// For templates and expressions. A node's own vars outrank them.
    #[serde(default)]
    pub(crate) vars: Map,
    /// Steps and handlers on nodes act as root, unless their own `sudo` is false.
    #[serde(default)]
    pub(crate) sudo: bool,
    /// Groups of steps that nodes pass through in batches, each with its batch's size.
    #[serde(default)]
    pub(crate) rolling: BTreeMap<String, usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Step {
    /// The stage's name.
    pub name: String,
    /// Names or groups [all; an operation that needs no node runs once].
    #[schemars(extend("x-selects" = "nodes"))]
    pub nodes: Option<OneOrMany<String>>,
    /// The actions that it belongs to [apply; for a placed step, each that has its target].
    pub action: Option<OneOrMany<String>>,
    /// A name for neighbouring steps.
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
    /// The most nodes at once.
    pub concurrency: Option<usize>,
    /// For each command or wait, or for the whole of any other step [none; 1m for a probe].
    #[schemars(extend("minLength" = 1))]
    pub timeout: Option<TimeSpan>,
    /// It takes its node out of service, so the disruption limits hold.
    #[serde(default)]
    pub disruptive: bool,
    /// It destroys data, so it needs consent.
    #[serde(default)]
    pub destructive: bool,
    /// Acts as root [as `sudo` beside `steps` says].
    pub sudo: Option<bool>,

    /// A condition, or a list of conditions that must all hold.
    #[schemars(schema_with = "schema::conditions")]
    #[serde(default)]
    pub when: OneOrMany<Json>,
    /// A list, or an expression that gives one. The step runs for each, as `item`.
    #[schemars(with = "Option<String>", extend("type" = ["array", "string", "null"], "minLength" = 1))]
    pub for_each: Option<Json>,
    /// A name for its result, in later templates and expressions.
    #[serde(rename = "as")]
    #[schemars(extend("minLength" = 1))]
    pub result: Option<String>,
    /// For this step's templates and expressions. They outrank all other vars.
    #[serde(default)]
    pub vars: Map,
    /// The handlers to run if it changes something.
    pub notify: Option<OneOrMany<String>>,

    /// The operation, and the keys that may be rendered.
    #[serde(flatten)]
    pub rest: Rest,
}

/// Its schema is made from the operations'.
#[derive(Deserialize)]
pub struct Rest(pub Map);

/// The keys of [`Rest`] that name no operation. This type only gives their schema.
#[derive(JsonSchema)]
#[expect(dead_code)]
pub struct Options {
    /// POSIX shell that only looks. If it succeeds, the step is left out.
    #[schemars(extend("minLength" = 1))]
    unless: Option<String>,
    /// Shell like `run`, that runs once after the step has changed something.
    #[schemars(extend("minLength" = 1))]
    then: Option<String>,
    /// Variables for `run`, `read`, `unless` and `then`.
    #[serde(default)]
    env: BTreeMap<String, Value>,
    /// For `run` and `read`, the exit statuses that pass [0]; for `probe`, the HTTP statuses [200 to 399].
    status: Option<OneOrMany<u16>>,
    /// Shows all output of `run` or `read` as it comes.
    #[serde(default)]
    show_output: bool,
    /// Keeps the stdout of `run` or `read` as a secret.
    #[serde(default)]
    secret_output: bool,
    /// For objects that name none [default].
    #[schemars(extend("minLength" = 1))]
    namespace: Option<String>,
    /// Fields that are set when their object is created, then left as the cluster has them: `[KIND[/NAME]:]/json/pointer`.
    #[serde(default)]
    ignore_fields: Vec<String>,
    /// Deletes the objects that this step applied earlier, and no longer has.
    #[serde(default)]
    prune: bool,
    /// Takes the manifests of subfolders too.
    #[serde(default)]
    recursive: bool,
    /// The node to dial a `probe` from.
    #[schemars(extend("x-selects" = "node"))]
    via: Option<String>,
    /// A `probe` accepts any server certificate.
    #[serde(default)]
    insecure: bool,
    /// Another module's operation, as `ID/NAME`.
    operation: Option<String>,
    /// The arguments of `operation`.
    with: Option<Map>,
}

impl Step {
    /// A key that is empty, or false, counts as left out.
    pub fn key(&self, key: &str) -> Option<&Json> {
        let is_option = schema::OPTIONS.contains(&key);
        self.rest.0.get(key).filter(|value| match value {
            Json::Null => false,
            Json::Bool(false) => !is_option,
            Json::Array(items) => !is_option || key == "status" || !items.is_empty(),
            Json::Object(fields) => !is_option || !fields.is_empty(),
            _ => true,
        })
    }

    pub fn actions(&self) -> Vec<&str> {
        self.action.as_ref().map_or(vec!["apply"], |actions| actions.iter().map(String::as_str).collect())
    }

    pub fn handlers(&self) -> &[String] {
        self.notify.as_deref().unwrap_or_default()
    }
}
