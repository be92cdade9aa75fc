//! What a run has learnt of its cluster, and what it has applied there.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use garboard_effect::Objects;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tokio::time::Instant;

/// How long a server may still judge objects by a definition's earlier schema.
const SETTLING: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct ClusterCache {
    pub discovery: Discovery,
    /// Who has applied each object, by workflow and object.
    pub claims: Mutex<HashMap<String, Vec<Applied>>>,
    /// The state keys of the sets that this run has applied, each with a digest of its objects' identities.
    pub sets: Mutex<HashMap<String, String>>,
    /// The API server's warnings that this run has shown.
    pub warnings: Mutex<HashSet<String>>,
    /// Set once the connection that an earlier run published has been looked for.
    pub restored: tokio::sync::OnceCell<()>,
}

/// Where a manifest comes from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub stage: String,
    pub file: Option<String>,
}

/// A source, and its latest manifest in this run.
pub type Applied = (Source, Option<Arc<str>>);

#[derive(Clone)]
pub struct Resource {
    pub plural: String,
    pub namespaced: bool,
}

/// By API version and kind.
pub type Kinds = HashMap<(String, String), Resource>;

#[derive(Default)]
pub struct Discovery {
    pub served: Mutex<Kinds>,
    /// What the definitions that this run has applied, or planned, will serve.
    defined: Mutex<Kinds>,
    /// When this run changed a kind's definition.
    changed: Mutex<HashMap<(String, String), Instant>>,
    /// Many objects may wait for one new kind. They take turns to ask for it.
    pub waiting: tokio::sync::Mutex<()>,
}

pub fn key(objects: &Objects) -> (String, String) {
    (objects.api_version.clone(), objects.kind.clone())
}

impl Discovery {
    pub fn forget(&self) {
        self.served.lock().clear();
    }

    pub fn served(&self, objects: &Objects) -> Option<Resource> {
        self.served.lock().get(&key(objects)).cloned()
    }

    pub fn defined(&self, objects: &Objects) -> Option<Resource> {
        self.defined.lock().get(&key(objects)).cloned()
    }

    pub fn note_definition(&self, object: &Json, has_changed: bool) {
        for (key, resource) in defined_by(object) {
            self.changed.lock().extend(has_changed.then(|| (key.clone(), Instant::now())));
            self.defined.lock().insert(key, resource);
        }
    }

    pub fn is_settling(&self, objects: &Objects) -> bool {
        self.changed.lock().get(&key(objects)).is_some_and(|at| at.elapsed() < SETTLING)
    }
}

/// Empty unless the object is a CustomResourceDefinition.
pub fn defined_by(object: &Json) -> Kinds {
    let (spec, text) = (&object["spec"], |json: &Json| json.as_str().unwrap_or_default().to_owned());
    let versions = spec["versions"].as_array().filter(|_| object["kind"] == "CustomResourceDefinition");
    let kind = |version: &Json| {
        let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
        let (plural, namespaced) = (text(&spec["names"]["plural"]), spec["scope"] == "Namespaced");
        ((api_version, text(&spec["names"]["kind"])), Resource { plural, namespaced })
    };
    versions.into_iter().flatten().filter(|version| version["served"] == true).map(kind).collect()
}
