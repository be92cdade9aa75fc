//! A small Kubernetes API: it stores objects, and has no validation, defaults or controllers.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::documents;
use crate::Json;

const CLUSTER_KINDS: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding \
    CustomResourceDefinition IngressClass MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass \
    RuntimeClass SelfSubjectAccessReview StorageClass SubjectAccessReview ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment";

/// Kind, namespace and name.
pub(super) type Key = (String, String, String);

/// The objects, known by kind, namespace and name. The namespace of a kind that has none is `""`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cluster {
    pub(super) objects: BTreeMap<Key, Json>,
    last_applied: BTreeMap<Key, Json>,
    /// The API doesn't answer, as before there is a cluster.
    pub unreachable: bool,
    /// The kubeconfig that the workflow published.
    pub published: Option<String>,
    /// It came from a file, so the host would keep it for later runs.
    pub(super) keeps_published: bool,
    /// Custom kinds that have no namespace.
    pub cluster_kinds: BTreeSet<String>,
    /// Kinds that the server lacks.
    pub missing_kinds: BTreeSet<String>,
    /// Pods' logs, by `NAMESPACE/POD`.
    pub logs: BTreeMap<String, String>,
    /// The bodies of `/version` and its like. Health paths that aren't here answer `ok`.
    pub server_info: BTreeMap<String, String>,
}

pub(super) fn title((kind, namespace, name): &Key) -> String {
    if namespace.is_empty() { format!("{kind} {name}") } else { format!("{kind} {namespace}/{name}") }
}

impl Cluster {
    /// Apart from a connection that lasts for one run.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let is_passing = !self.keeps_published && !other.keeps_published;
        self == other || is_passing && Self { published: other.published.clone(), ..self.clone() } == *other
    }

    /// Adds or replaces an object, status and all.
    pub fn insert(&mut self, object: Json) {
        let (key, object) = self.admit(object, None);
        self.objects.insert(key, object);
    }

    /// One object.
    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&Json> {
        self.objects.get(&self.key(kind, Some(namespace), name))
    }

    /// One object, to change.
    pub fn get_mut(&mut self, kind: &str, namespace: &str, name: &str) -> Option<&mut Json> {
        let key = self.key(kind, Some(namespace), name);
        self.objects.get_mut(&key)
    }

    /// Removes an object.
    pub fn remove(&mut self, kind: &str, namespace: &str, name: &str) -> Option<Json> {
        let key = self.key(kind, Some(namespace), name);
        self.last_applied.remove(&key);
        self.objects.remove(&key)
    }

    /// All objects of a kind.
    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Json> {
        self.objects.iter().filter(move |(key, _)| key.0 == kind).map(|(_, object)| object)
    }

    /// All objects of a kind, to change.
    pub fn all_mut(&mut self, kind: &str) -> impl Iterator<Item = &mut Json> {
        self.objects.iter_mut().filter(move |(key, _)| key.0 == kind).map(|(_, object)| object)
    }

    pub(super) fn has_namespace(&self, kind: &str) -> bool {
        !self.cluster_kinds.contains(kind) && !CLUSTER_KINDS.split_whitespace().any(|known| known == kind)
    }

    pub(super) fn key(&self, kind: &str, namespace: Option<&str>, name: &str) -> Key {
        let namespace = if self.has_namespace(kind) { namespace.unwrap_or("default") } else { "" };
        (kind.into(), namespace.into(), name.into())
    }

    /// The object as the server would store it.
    pub(super) fn admit(&self, mut object: Json, namespace: Option<&str>) -> (Key, Json) {
        let (kind, metadata) = (object["kind"].as_str().unwrap_or_default(), &object["metadata"]);
        let name = metadata["name"].as_str().unwrap_or_default();
        let key = self.key(kind, metadata["namespace"].as_str().or(namespace), name);
        if !key.1.is_empty() {
            object["metadata"]["namespace"] = key.1.as_str().into();
        }
        if let Some(Json::Object(texts)) =
            object.as_object_mut().and_then(|fields| fields.remove("stringData"))
        {
            for (name, text) in texts {
                object["data"][name] = BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
            }
        }
        (key, object)
    }

    pub(super) fn apply(&mut self, key: &Key, wanted: Json) {
        let object = self.objects.entry(key.clone()).or_insert(Json::Null);
        documents::prune(object, self.last_applied.get(key).unwrap_or(&Json::Null), &wanted);
        documents::merge(object, &wanted, false);
        self.last_applied.insert(key.clone(), wanted);
    }

    pub(super) fn snapshot(&self) -> Vec<(String, String)> {
        // Decoded, so that random texts in a Secret are recognised.
        let shown = |(key, object): (&Key, &Json)| {
            if key.0 != "Secret" {
                return (title(key), object.to_string());
            }
            let mut object = object.clone();
            let data = object.get_mut("data").and_then(Json::as_object_mut);
            for value in data.into_iter().flat_map(|data| data.values_mut()) {
                if let Some(Ok(bytes)) = value.as_str().map(|text| BASE64_STANDARD.decode(text)) {
                    *value = bytes.escape_ascii().to_string().into();
                }
            }
            (title(key), object.to_string())
        };
        let mut all: Vec<_> = self.objects.iter().map(shown).collect();
        all.push(("the API is unreachable".into(), self.unreachable.to_string()));
        let kept = self.published.clone().filter(|_| self.keeps_published);
        all.extend(kept.map(|kubeconfig| ("the published connection".into(), kubeconfig)));
        all
    }
}
