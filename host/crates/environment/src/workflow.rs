//! One entry of `workflows`.

use std::path::PathBuf;

use garboard_effect::{Allow, Limits, Node};
use serde_json::Value;

use crate::Location;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ModuleSource {
    /// The name after `builtin:`.
    Builtin(String),
    /// A .wasm file or a source folder; absolute, and not yet known to exist.
    Path(PathBuf),
    /// The whole reference, `oci://` included.
    Oci(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Replaces,
    Before,
    After,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placement {
    /// One of the workflow's own groups or stages; `None` is the whole workflow.
    pub part: Option<String>,
    pub relation: Relation,
    pub target: String,
}

#[derive(Debug, Clone)]
pub struct Workflow {
    pub source: ModuleSource,
    /// 64 lower-case hexadecimal digits.
    pub sha256: Option<String>,
    pub id: Option<String>,
    /// `with`, always an object. Each `{"secret": NAME}` in it names a secret that exists.
    pub settings: Value,
    /// Selectors and their settings, in file order.
    pub overrides: Vec<(String, Value)>,
    /// Selectors; `["all"]` unless narrowed.
    pub nodes: Vec<String>,
    pub placement: Vec<Placement>,
    pub skip: Vec<String>,
    pub allow: Allow,
    pub limits: Limits,
}

impl Workflow {
    /// Where the value at a JSON pointer below this entry was written, or else its nearest parent.
    pub fn locate(&self, _pointer: &str) -> Location {
        Location::default()
    }

    /// The indexes of the `overrides` that apply: its groups' in file order, then the node's own.
    pub fn overrides_for(&self, _node: &Node) -> Vec<usize> {
        Vec::new()
    }

    /// `settings` with those overrides merged in.
    pub fn settings_for(&self, _node: &Node) -> Value {
        self.settings.clone()
    }
}
