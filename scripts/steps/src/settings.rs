//! What the operator writes. The doc comments are the schema's descriptions.

use std::collections::BTreeMap;

use garboard_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Each is a stage, and has one of `run`, `file`, `apply` and `probe`.
    #[serde(default)]
    pub(crate) steps: Vec<Step>,
    /// Groups of steps that nodes pass through in batches, each with its batch's size.
    #[serde(default)]
    pub(crate) rolling: BTreeMap<String, usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// The stage's name.
    pub name: String,
    /// Names or groups [all; `apply` and `probe` run once].
    #[schemars(extend("x-selects" = "nodes"))]
    pub nodes: Option<OneOrMany<String>>,
    /// The actions that it belongs to [apply; for a placed step, each that has its target].
    pub action: Option<OneOrMany<String>>,
    /// A name for neighbouring steps.
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
    /// The most nodes at once.
    pub concurrency: Option<usize>,
    /// For each command, or for the whole of any other step [none; 1m for a probe].
    #[schemars(extend("minLength" = 1))]
    pub timeout: Option<TimeSpan>,
    /// It takes its node out of service, so the disruption limits hold.
    #[serde(default)]
    pub disruptive: bool,
    /// It destroys data, so it needs consent.
    #[serde(default)]
    pub destructive: bool,

    /// POSIX shell, which stops at its first failing command.
    pub run: Option<String>,
    /// POSIX shell that only looks. If it succeeds, the step is left out.
    #[schemars(extend("minLength" = 1))]
    pub unless: Option<String>,
    /// Variables for `run`, `unless` and `then`.
    #[serde(default)]
    pub env: BTreeMap<String, Value>,
    /// Acts as root.
    #[serde(default)]
    pub sudo: bool,

    /// A file on the node.
    pub file: Option<WantedFile>,
    /// Shell like `run`, that runs once after `file` has changed.
    #[schemars(extend("minLength" = 1))]
    pub then: Option<String>,

    /// Local manifests: files, or folders of them.
    pub apply: Option<OneOrMany<String>>,
    /// For objects that name none [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// Fields that are set when their object is created, then left as the cluster has them: `[KIND[/NAME]:]/json/pointer`.
    #[serde(default)]
    pub ignore_fields: Vec<String>,

    /// A URL to wait for.
    pub probe: Option<String>,
    /// The node to dial from.
    #[schemars(extend("x-selects" = "node"))]
    pub via: Option<String>,
    /// The statuses that pass [200 to 399].
    pub status: Option<OneOrMany<u16>>,
    /// Accepts any server certificate.
    #[serde(default)]
    pub insecure: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WantedFile {
    /// A relative path starts in the login user's home.
    pub path: String,
    /// Text, or a secret.
    pub content: Option<Value>,
    /// A local file to upload.
    pub source: Option<String>,
    /// Removes the file.
    #[serde(default)]
    pub absent: bool,
    /// In quotes, such as "0644" [as it is, or 0644; closed to others for a secret or a private source].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// A user's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name [as it is].
    pub group: Option<String>,
    /// Shows the content in plans, and keeps it in recordings, although the file is private.
    #[serde(default)]
    pub show_diff: bool,
    /// Makes the file private, whatever its mode. It outranks `show_diff`.
    #[serde(default)]
    pub hide_diff: bool,
}

pub enum Work<'a> {
    Run(&'a str),
    File(&'a WantedFile),
    Apply(&'a [String]),
    Probe(&'a str),
}

impl Step {
    /// Each kind of work that the step names, with its key. A valid step has one.
    pub fn works(&self) -> impl Iterator<Item = (&'static str, Work<'_>)> {
        [
            self.run.as_deref().map(|script| ("run", Work::Run(script))),
            self.file.as_ref().map(|file| ("file", Work::File(file))),
            self.apply.as_deref().map(|paths| ("apply", Work::Apply(paths))),
            self.probe.as_deref().map(|url| ("probe", Work::Probe(url))),
        ]
        .into_iter()
        .flatten()
    }

    pub fn work(&self) -> Option<Work<'_>> {
        self.works().next().map(|(_, work)| work)
    }

    pub fn actions(&self) -> Vec<&str> {
        self.action.as_ref().map_or(vec!["apply"], |actions| actions.iter().map(String::as_str).collect())
    }
}
