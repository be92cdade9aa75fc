//! Kubernetes requests, as wit/kubectl.wit documents them.

use crate::{Command, File, Value};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Objects {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    pub subresource: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Manifests {
    pub files: Vec<ManifestFile>,
    pub namespace: Option<String>,
    /// Each is `[KIND[/NAME]:]/json/pointer`.
    pub ignored_fields: Vec<String>,
    /// Files and folders on the operator's machine. The gate reads them, and puts them after `files`.
    pub local_paths: Vec<String>,
    /// Commands that print a file each, with its name. The gate runs them, and puts those last.
    pub outputs: Vec<(String, Command)>,
}

/// What can be done with manifests beside a plain apply.
#[derive(Debug, Clone, PartialEq)]
pub enum ManifestsOp {
    Identities,
    ApplyAs { set: String },
    Preview { before: Manifests },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ManifestFile {
    /// For errors.
    pub name: Option<String>,
    pub text: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub enum KubeChange {
    Apply(Manifests),
    Patch { objects: Objects, style: String, patch: serde_json::Value },
    Delete(Objects),
    Evict { namespace: String, pod: String },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub container: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kubeconfig {
    File(File),
    Value(Value),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Connection {
    pub kubeconfig: Kubeconfig,
    pub via: Option<String>,
    pub server: Option<String>,
}
