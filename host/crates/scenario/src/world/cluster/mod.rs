//! A cluster's objects. It has no schemas, defaults, admission or controllers.

mod kinds;
mod patch;
mod select;
mod server;

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use kinds::Resource;
use serde_json::{Value as Json, json};
pub use server::Server;

use crate::format::Which;

/// A real server's limit on a request, and on what one patch may copy.
const LARGEST_OBJECT: usize = 3 << 20;

/// Group, kind, namespace and name.
type Key = [String; 4];

#[derive(Clone)]
pub struct Cluster {
    /// The built-in ones, and those of objects that the scenario gave.
    resources: Vec<Resource>,
    objects: BTreeMap<Key, Json>,
    /// What each field manager last applied to an object.
    applied: BTreeMap<(Key, String), Json>,
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

fn namespace_key(name: &str) -> Key {
    ["", "Namespace", "", name].map(str::to_owned)
}

impl Cluster {
    pub fn new() -> Self {
        let mut cluster =
            Self { resources: Resource::built_in(), objects: BTreeMap::new(), applied: BTreeMap::new() };
        ["default", "kube-node-lease", "kube-public", "kube-system"]
            .into_iter()
            .for_each(|name| cluster.seed_namespace(name));
        cluster
    }

    pub fn objects(&self) -> impl Iterator<Item = &Json> {
        self.objects.values()
    }

    fn served(&self, api_version: &str) -> Vec<Resource> {
        let definitions = self.objects().filter(|object| object["kind"] == "CustomResourceDefinition");
        let all = definitions.flat_map(Resource::defined_by).chain(self.resources.iter().cloned());
        all.filter(|resource| resource.api_version == api_version).collect()
    }

    fn seed_namespace(&mut self, name: &str) {
        if !self.objects.contains_key(&namespace_key(name)) {
            self.seed(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } }));
        }
    }

    /// Stores an object of the scenario's, with the kind and the namespace that it needs.
    pub fn seed(&mut self, object: Json) {
        let (version, kind, metadata) =
            (text(&object["apiVersion"]), text(&object["kind"]), &object["metadata"]);
        let resource =
            self.served(version).into_iter().find(|resource| resource.kind == kind).unwrap_or_else(|| {
                let resource = Resource::new(version, kind, metadata["namespace"].is_string());
                self.resources.push(resource.clone());
                resource
            });
        let key = resource.key(metadata["namespace"].as_str().unwrap_or("default"), text(&metadata["name"]));
        if resource.is_namespaced {
            self.seed_namespace(&key[2]);
        }
        self.objects.insert(key.clone(), self.as_stored(&key, object));
    }

    /// With what the server adds. Ids depend on names alone, so that runs can be compared.
    fn as_stored(&self, key: &Key, mut object: Json) -> Json {
        let [_, kind, namespace, name] = key;
        if let Some(Json::Object(texts)) =
            object.as_object_mut().filter(|_| kind == "Secret").and_then(|it| it.remove("stringData"))
        {
            let data: Json =
                texts.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(text(&value)))).collect();
            patch::merge(&mut object, &json!({ "data": data }), false);
        }
        let generation = self.objects.get(key).map_or(1, |old| {
            old["metadata"]["generation"].as_u64().unwrap_or(1) + u64::from(old["spec"] != object["spec"])
        });
        let metadata = json!({
            "name": name,
            "namespace": Some(namespace).filter(|namespace| !namespace.is_empty()),
            "uid": key.join("-"),
            "resourceVersion": "1",
            "generation": generation,
        });
        patch::merge(&mut object, &json!({ "metadata": metadata }), false);
        object
    }

    fn delete(&mut self, key: &Key) {
        let Some(gone) = self.objects.remove(key) else { return };
        let (spec, [_, gone_kind, _, gone_name]) = (&gone["spec"], key);
        self.objects.retain(|[group, kind, namespace, _], _| match gone_kind.as_str() {
            "Namespace" => namespace != gone_name,
            "CustomResourceDefinition" => spec["group"] != **group || spec["names"]["kind"] != **kind,
            _ => true,
        });
        self.applied.retain(|(key, _), _| self.objects.contains_key(key));
    }

    pub fn delete_all(&mut self, which: &Which) {
        let matching = self.objects.iter().filter(|(_, object)| which.matches(object));
        matching.map(|(key, _)| key.clone()).collect::<Vec<_>>().iter().for_each(|key| self.delete(key));
    }
}

/// What a healthy cluster would soon report.
fn settled_status(object: &Json) -> Json {
    let (replicas, generation) =
        (object["spec"]["replicas"].as_u64().unwrap_or(1), &object["metadata"]["generation"]);
    let is = |condition: &str| json!([{ "type": condition, "status": "True" }]);
    match text(&object["kind"]) {
        "Deployment" | "StatefulSet" => json!({
            "observedGeneration": generation, "replicas": replicas, "updatedReplicas": replicas,
            "readyReplicas": replicas, "availableReplicas": replicas, "conditions": is("Available"),
        }),
        "DaemonSet" => json!({
            "observedGeneration": generation, "desiredNumberScheduled": 1, "updatedNumberScheduled": 1,
            "numberReady": 1, "numberAvailable": 1,
        }),
        "Pod" => json!({ "phase": "Running", "conditions": is("Ready") }),
        "Job" => json!({ "succeeded": 1, "conditions": is("Complete") }),
        "Node" => json!({ "conditions": is("Ready") }),
        "Namespace" => json!({ "phase": "Active" }),
        "CustomResourceDefinition" => json!({ "conditions": is("Established") }),
        kind if kind.ends_with("AccessReview") => json!({ "allowed": true }),
        _ => Json::Null,
    }
}
