//! A cluster's objects. It has no schemas, defaults, admission or controllers.

mod kinds;
mod patch;
mod select;
mod server;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use kinds::Resource;
use serde_json::{Value as Json, json};
pub use server::Server;

/// A real server's limit on a request, and on what one patch may copy.
const LARGEST_OBJECT: usize = 3 << 20;

/// All versions of a kind share their objects.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    kind: String,
    namespace: String,
    name: String,
    /// An object that was given with no `apiVersion` is in any group.
    group: Option<String>,
}

/// The objects, known by kind, namespace and name. The namespace of a kind that has none is `""`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cluster {
    /// The API doesn't answer, as before there is a cluster.
    pub unreachable: bool,
    /// There is no kubeconfig until the workflow publishes one.
    pub lacks_kubeconfig: bool,
    /// The kubeconfig that the workflow published.
    pub published: Option<String>,
    /// Custom kinds that have no namespace.
    pub cluster_kinds: BTreeSet<String>,
    /// Kinds that the server lacks.
    pub missing_kinds: BTreeSet<String>,
    /// Pods' logs, by `NAMESPACE/POD`.
    pub logs: BTreeMap<String, String>,
    /// The bodies of `/version` and its like. Health paths that aren't here answer `ok`.
    pub server_info: BTreeMap<String, String>,
    /// Copies of a world share what they haven't changed.
    objects: BTreeMap<Arc<Key>, Arc<Json>>,
    /// What each field manager last applied to an object.
    applied: Arc<BTreeMap<(Key, String), Json>>,
    /// API versions and kinds that are served with no definition.
    custom_kinds: BTreeSet<(String, String)>,
    /// An object can be made only in a namespace that exists.
    checks_namespaces: bool,
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

impl Cluster {
    /// Adds or replaces an object, status and all.
    pub fn insert(&mut self, object: Json) {
        let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
        let version = object["apiVersion"].as_str();
        let mut key = self.start(kind, version, metadata["namespace"].as_str().unwrap_or("default"));
        (key.name, key.group) = (text(&metadata["name"]).into(), version.map(kinds::group));
        let is_replaced = |old: &Key| old.group.is_none() || key.group.is_none();
        let replaced = self.named(&key).find(|old| is_replaced(old)).cloned();
        replaced.map(|old| self.objects.remove(&old));
        self.objects.insert(key.clone().into(), as_stored(&key, object).into());
    }

    /// One object.
    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&Json> {
        self.objects.get(&self.find(kind, namespace, name)?).map(Arc::as_ref)
    }

    /// One object, to change.
    pub fn get_mut(&mut self, kind: &str, namespace: &str, name: &str) -> Option<&mut Json> {
        self.objects.get_mut(&self.find(kind, namespace, name)?).map(Arc::make_mut)
    }

    /// Removes an object.
    pub fn remove(&mut self, kind: &str, namespace: &str, name: &str) -> Option<Json> {
        let key = self.find(kind, namespace, name)?;
        Arc::make_mut(&mut self.applied).retain(|(other, _), _| *other != key);
        self.objects.remove(&key).map(Arc::unwrap_or_clone)
    }

    /// All objects of a kind.
    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Json> {
        self.of_kind(kind).map(|(_, object)| object)
    }

    /// All objects of a kind, to change.
    pub fn all_mut(&mut self, kind: &str) -> impl Iterator<Item = &mut Json> {
        self.objects.iter_mut().filter(move |(key, _)| key.kind == kind).map(|(_, it)| Arc::make_mut(it))
    }
}

#[doc(hidden)]
impl Cluster {
    /// One that has a real cluster's first namespaces, and takes objects only in those that exist.
    pub fn with_namespaces() -> Self {
        let mut cluster = Self { checks_namespaces: true, ..Self::default() };
        for name in ["default", "kube-node-lease", "kube-public", "kube-system"] {
            cluster.add_namespace(name);
        }
        cluster
    }

    pub fn objects(&self) -> impl Iterator<Item = &Json> {
        self.objects.values().map(Arc::as_ref)
    }

    pub fn add_kind(&mut self, api_version: &str, kind: &str) {
        self.custom_kinds.insert((api_version.into(), kind.into()));
    }

    /// Inserts an object with the kind and the namespace that it needs.
    pub fn seed(&mut self, object: Json) {
        let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        let namespace = object["metadata"]["namespace"].as_str();
        if !self.served(version).iter().any(|resource| resource.kind == kind) {
            self.add_kind(version, kind);
            self.cluster_kinds.extend(namespace.is_none().then(|| kind.into()));
        }
        self.add_namespace(&self.start(kind, Some(version), namespace.unwrap_or("default")).namespace);
        self.insert(object);
    }

    /// As the server would: a namespace or a definition takes its objects with it.
    pub fn delete_where(&mut self, is_doomed: impl Fn(&Json) -> bool) {
        let doomed = self.objects.iter().filter(|(_, object)| is_doomed(object));
        doomed.map(|(key, _)| key.clone()).collect::<Vec<_>>().iter().for_each(|key| self.delete(key));
    }

    fn add_namespace(&mut self, name: &str) {
        if !name.is_empty() && self.get("Namespace", "", name).is_none() {
            self.insert(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } }));
        }
    }

    fn defined(&self) -> impl Iterator<Item = Resource> {
        self.all("CustomResourceDefinition").flat_map(Resource::defined_by)
    }

    fn served(&self, api_version: &str) -> Vec<Resource> {
        let mut served: Vec<_> = self.defined().filter(|it| it.api_version == api_version).collect();
        served.extend(Resource::built_in().iter().filter(|it| it.api_version == api_version).cloned());
        for (_, kind) in self.custom_kinds.iter().filter(|(version, _)| version == api_version) {
            if !served.iter().any(|resource| resource.kind == *kind) {
                served.push(Resource::new(api_version, kind, self.is_namespaced(kind, Some(api_version))));
            }
        }
        served.retain(|resource| !self.missing_kinds.contains(&resource.kind));
        served
    }

    fn is_namespaced(&self, kind: &str, api_version: Option<&str>) -> bool {
        let group = api_version.map(kinds::group);
        let scope = |it: &Resource| {
            let is_it =
                it.kind == kind && group.as_ref().is_none_or(|group| *group == kinds::group(&it.api_version));
            is_it.then_some(it.is_namespaced)
        };
        let known =
            Resource::built_in().iter().find_map(scope).or_else(|| self.defined().find_map(|it| scope(&it)));
        known.unwrap_or_else(|| !self.cluster_kinds.contains(kind))
    }

    /// The least key of a kind's objects in a namespace.
    fn start(&self, kind: &str, api_version: Option<&str>, namespace: &str) -> Key {
        let namespace = if self.is_namespaced(kind, api_version) { namespace } else { "" };
        Key { kind: kind.into(), namespace: namespace.into(), ..Key::default() }
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = (&Key, &Json)> {
        let from = self.objects.range(Key { kind: kind.into(), ..Key::default() }..);
        from.take_while(move |(key, _)| key.kind == kind).map(|(key, object)| (&**key, &**object))
    }

    /// The keys that differ from this one at most by their group.
    fn named(&self, key: &Key) -> impl Iterator<Item = &Key> {
        let from = self.objects.range(Key { group: None, ..key.clone() }..).map(|(other, _)| &**other);
        from.take_while(|it| (&it.kind, &it.namespace, &it.name) == (&key.kind, &key.namespace, &key.name))
    }

    fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<Key> {
        let key = Key { name: name.into(), ..self.start(kind, None, namespace) };
        self.named(&key).next().cloned()
    }

    fn delete(&mut self, key: &Key) {
        let Some(gone) = self.objects.remove(key) else { return };
        let spec = &gone["spec"];
        self.objects.retain(|other, _| match key.kind.as_str() {
            "Namespace" => other.namespace != key.name,
            "CustomResourceDefinition" => {
                spec["group"].as_str() != other.group.as_deref() || spec["names"]["kind"] != *other.kind
            }
            _ => true,
        });
        Arc::make_mut(&mut self.applied).retain(|(key, _), _| self.objects.contains_key(key));
    }
}

/// With its name and namespace, and a Secret's `stringData` in its data.
fn as_stored(key: &Key, mut object: Json) -> Json {
    let fields = object.as_object_mut().filter(|_| key.kind == "Secret");
    if let Some(Json::Object(texts)) = fields.and_then(|fields| fields.remove("stringData")) {
        let data: Json =
            texts.into_iter().map(|(key, it)| (key, BASE64_STANDARD.encode(text(&it)))).collect();
        json_patch::merge(&mut object, &json!({ "data": data }));
    }
    let namespace = Some(&key.namespace).filter(|namespace| !namespace.is_empty());
    json_patch::merge(&mut object, &json!({ "metadata": { "name": key.name, "namespace": namespace } }));
    object
}
