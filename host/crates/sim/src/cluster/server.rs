//! The requests that the gate makes of an API server.

use std::collections::HashMap;
use std::sync::Arc;

use garboard_effect::Answer;
use garboard_gate::KubeRequest;
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};

use super::kinds::Resource;
use super::{Cluster, Key, as_stored, patch, select, text};

const VERSION: &str = r#"{"major":"1","minor":"34","gitVersion":"v1.34.0"}"#;

pub struct Server<'a> {
    pub cluster: &'a mut Cluster,
    /// Adds what controllers would report to an object that is about to be shown.
    pub report: &'a dyn Fn(&mut Json),
}

/// A refusal is a `Status`.
type Reply = Result<Json, Json>;

struct Call<'a> {
    request: &'a KubeRequest,
    query: HashMap<String, String>,
    body: Json,
}

impl Call<'_> {
    fn option(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    fn is_real(&self) -> bool {
        self.option("dryRun").is_empty()
    }
}

fn refusal(code: u16, message: String) -> Json {
    json!({ "kind": "Status", "status": "Failure", "code": code, "message": message })
}

fn missing(plural: &str, name: &str) -> Json {
    let mut status = refusal(404, format!("{plural} \"{name}\" not found"));
    status["details"] = json!({ "kind": plural, "name": name });
    status
}

fn no_such_path() -> Json {
    refusal(404, "the server could not find the requested resource".into())
}

impl Server<'_> {
    pub fn serve(mut self, request: &KubeRequest) -> Answer {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let steps: Vec<_> =
            path.split('/').skip(1).map(|step| percent_decode_str(step).decode_utf8_lossy()).collect();
        let query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let call = Call { request, query, body: serde_json::from_slice(&request.body).unwrap_or_default() };
        let reply = match &steps.iter().map(AsRef::as_ref).collect::<Vec<&str>>()[..] {
            _ if request.body.len() > super::LARGEST_OBJECT => {
                Err(refusal(413, "the request is over 3 MiB".into()))
            }
            [first @ ("version" | "livez" | "readyz" | "healthz"), ..] => {
                let usual = if *first == "version" { VERSION } else { "ok" };
                Ok(self.cluster.server_info.get(path).map_or(usual, String::as_str).into())
            }
            ["api", version, rest @ ..] => self.in_version(version, rest, &call),
            ["apis", group, version, rest @ ..] => {
                self.in_version(&format!("{group}/{version}"), rest, &call)
            }
            _ => Err(no_such_path()),
        };
        let (status, body) = match reply {
            Ok(Json::String(text)) => (200, text),
            Ok(body) => (200, body.to_string()),
            Err(status) => (
                status["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500),
                status.to_string(),
            ),
        };
        Answer { status, body: body.into(), ..Answer::default() }
    }

    fn in_version(&mut self, version: &str, steps: &[&str], call: &Call) -> Reply {
        let served = self.cluster.served(version);
        let (namespace, plural, rest) = match steps {
            [] if served.is_empty() => return Err(no_such_path()),
            [] => {
                let entry = |it: &Resource| json!({ "name": it.plural, "kind": it.kind, "namespaced": it.is_namespaced });
                return Ok(json!({ "resources": served.iter().map(entry).collect::<Json>() }));
            }
            ["namespaces", namespace, plural, rest @ ..] if *plural != "status" => (*namespace, plural, rest),
            [plural, rest @ ..] => ("", plural, rest),
        };
        let resource = served.iter().find(|resource| resource.plural == *plural).ok_or_else(no_such_path)?;
        let (name, subresource) =
            (rest.first().copied().unwrap_or_default(), rest.get(1).copied().unwrap_or_default());
        let key = resource.key(namespace, name);
        let is_it = |other: &&Key| other.group.is_none() || other.group == key.group;
        let key = self.cluster.named(&key).find(is_it).unwrap_or(&key).clone();
        let old = self
            .cluster
            .objects
            .get(&key)
            .map(|old| with_ids(&key, old))
            .ok_or_else(|| missing(plural, name));
        let (expected, stored) = (&call.body["metadata"]["resourceVersion"], old.as_ref().ok());
        let is_conditional = !matches!(text(expected), "" | "0");
        let is_stale = |old: &Json| is_conditional && old["metadata"]["resourceVersion"] != *expected;
        let mut reply = match (call.request.method, subresource) {
            _ if stored.is_some_and(is_stale) => {
                return Err(refusal(409, format!("{plural} \"{name}\" has been modified")));
            }
            ("PUT", "") => self.store(&key, with_status(call.body.clone(), &old?), call)?,
            ("GET", _) if name.is_empty() => return Ok(self.list(&key, call)),
            ("POST", _) if name.is_empty() => self.create(resource, namespace, call)?,
            ("PATCH", "") if call.request.content_type.contains("apply") => {
                self.apply(&key, old.ok(), call)?
            }
            ("GET", "log") => return old.map(|_| self.log(&format!("{namespace}/{name}"), call).into()),
            ("GET", "scale") => return Ok(scale(&old?)),
            ("GET", _) => self.shown(old?),
            ("PATCH", "scale") => {
                let mut new = old?;
                let replicas = &patched(scale(&new), call)?["spec"]["replicas"];
                json_patch::merge(&mut new, &json!({ "spec": { "replicas": replicas } }));
                return Ok(scale(&self.store(&key, new, call)?));
            }
            ("PATCH", "status" | "approval") => {
                let new = with_status(old.clone()?, &patched(self.shown(old?), call)?);
                self.store(&key, new, call)?
            }
            // A built-in kind's status changes only through its subresource.
            ("PATCH", _) if Resource::built_in().iter().any(|it| it.api_version == version) => {
                self.store(&key, with_status(patched(old.clone()?, call)?, &old?), call)?
            }
            ("PATCH", _) => self.store(&key, patched(old?, call)?, call)?,
            ("POST", "eviction") if let Some(refusal) = self.refusal_by_budget(old.as_ref().ok()) => {
                return Err(refusal);
            }
            ("DELETE", _) | ("POST", "eviction") => {
                old?;
                if call.is_real() {
                    self.cluster.delete(&key);
                }
                return Ok(json!({ "kind": "Status", "status": "Success" }));
            }
            _ => return Err(no_such_path()),
        };
        json_patch::merge(&mut reply, &json!({ "apiVersion": version }));
        Ok(reply)
    }

    fn shown(&self, mut object: Json) -> Json {
        (self.report)(&mut object);
        let generation = object["metadata"]["generation"].clone();
        let is_workload = matches!(text(&object["kind"]), "Deployment" | "DaemonSet" | "StatefulSet");
        if let Some(Json::Object(status)) = object.get_mut("status").filter(|_| is_workload) {
            status.entry("observedGeneration").or_insert(generation);
        }
        object
    }

    fn log(&self, pod: &str, call: &Call) -> String {
        let lines: Vec<_> =
            self.cluster.logs.get(pod).iter().flat_map(|log| log.split_inclusive('\n')).collect();
        lines[lines.len().saturating_sub(call.option("tailLines").parse().unwrap_or(usize::MAX))..].concat()
    }

    fn list(&self, Key { kind, namespace, group, .. }: &Key, call: &Call) -> Json {
        let is_in = |key: &Key| {
            (key.group.is_none() || key.group == *group)
                && (namespace.is_empty() || key.namespace == *namespace)
        };
        let items = self
            .cluster
            .of_kind(kind)
            .filter(|(key, object)| is_in(key) && select::by_labels(call.option("labelSelector"), object));
        let items = items.map(|(key, object)| self.shown(with_ids(key, object)));
        let items = items.filter(|object| select::by_fields(call.option("fieldSelector"), object));
        json!({ "items": items.collect::<Json>() })
    }

    fn store(&mut self, key: &Key, object: Json, call: &Call) -> Reply {
        let is_homeless =
            self.cluster.checks_namespaces && self.cluster.get("Namespace", "", &key.namespace).is_none();
        if is_homeless && !key.namespace.is_empty() {
            return Err(missing("namespaces", &key.namespace));
        }
        let mut object = with_ids(key, &as_stored(key, object));
        if let Some(old) = self.cluster.objects.get(key) {
            let generation = old["metadata"]["generation"].as_u64().unwrap_or(1);
            object["metadata"]["generation"] = (generation + u64::from(old["spec"] != object["spec"])).into();
            object["metadata"]["resourceVersion"] = with_ids(key, old)["metadata"]["resourceVersion"].take();
        }
        if call.is_real() {
            let mut bare = object.clone();
            if let Some(metadata) = bare["metadata"].as_object_mut() {
                metadata.retain(|name, value| !ids(key).contains(&(name, value.clone())));
            }
            self.cluster.objects.insert(key.clone().into(), bare.into());
        }
        Ok(self.shown(object))
    }

    fn create(&mut self, resource: &Resource, namespace: &str, call: &Call) -> Reply {
        let metadata = &call.body["metadata"];
        let is_free = |name: &String| !self.cluster.objects.contains_key(&resource.key(namespace, name));
        let generated = |start| (1..).map(|number| format!("{start}{number:05}")).find(is_free);
        let name = match metadata["name"]
            .as_str()
            .map(str::to_owned)
            .or_else(|| generated(metadata["generateName"].as_str()?))
        {
            _ if resource.kind.ends_with("Review") => return Ok(self.shown(call.body.clone())),
            Some(name) if is_free(&name) => name,
            Some(name) => return Err(refusal(409, format!("{} \"{name}\" already exists", resource.plural))),
            None => return Err(refusal(422, "metadata.name: name or generateName is required".into())),
        };
        self.store(&resource.key(namespace, &name), call.body.clone(), call)
    }

    fn apply(&mut self, key: &Key, old: Option<Json>, call: &Call) -> Reply {
        let (mut object, managed) =
            (old.unwrap_or_default(), (key.clone(), call.option("fieldManager").to_owned()));
        let wanted = with_status(as_stored(key, call.body.clone()), &Json::Null);
        patch::prune(&mut object, self.cluster.applied.get(&managed).unwrap_or(&Json::Null), &wanted);
        patch::strategic(&mut object, &wanted);
        let stored = self.store(key, object, call)?;
        if call.is_real() {
            Arc::make_mut(&mut self.cluster.applied).insert(managed, wanted);
        }
        Ok(stored)
    }

    /// A budget refuses while its `status.disruptionsAllowed` is 0, but only for a pod that runs.
    fn refusal_by_budget(&self, pod: Option<&Json>) -> Option<Json> {
        let pod = pod
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            .map(|pod| self.shown(pod.clone()));
        let pod =
            &pod.filter(|pod| !matches!(text(&pod["status"]["phase"]), "Pending" | "Succeeded" | "Failed"))?;
        let budget = self.cluster.all("PodDisruptionBudget").find(|budget| {
            budget["metadata"]["namespace"] == pod["metadata"]["namespace"]
                && self.shown(Json::clone(budget))["status"]["disruptionsAllowed"] == 0
                && select::by_selector(&budget["spec"]["selector"], pod)
        })?;
        let message = format!("The disruption budget {} allows none", text(&budget["metadata"]["name"]));
        let mut status =
            refusal(429, "Cannot evict pod as it would violate the pod's disruption budget.".into());
        status["details"] = json!({ "causes": [{ "reason": "DisruptionBudget", "message": message }] });
        Some(status)
    }
}

/// They depend on names alone, and are not stored, so that worlds can be compared.
fn ids(Key { kind, namespace, name, .. }: &Key) -> [(&'static str, Json); 3] {
    [
        ("uid", format!("{kind}-{namespace}-{name}").into()),
        ("resourceVersion", "1".into()),
        ("generation", 1.into()),
    ]
}

fn with_ids(key: &Key, object: &Json) -> Json {
    let mut object = object.clone();
    if let Some(Json::Object(metadata)) = object.get_mut("metadata") {
        ids(key).into_iter().for_each(|(name, value)| _ = metadata.entry(name).or_insert(value));
    }
    object
}

fn with_status(mut object: Json, source: &Json) -> Json {
    if let Json::Object(fields) = &mut object {
        fields.remove("status");
        fields.extend(source.get("status").map(|status| ("status".into(), status.clone())));
    }
    object
}

fn patched(mut object: Json, call: &Call) -> Reply {
    match call.request.content_type {
        "application/json-patch+json" => {
            patch::steps(&mut object, &call.body)
                .ok_or_else(|| refusal(422, "the JSON patch does not apply".into()))?;
        }
        style if style.contains("strategic") => patch::strategic(&mut object, &call.body),
        _ => json_patch::merge(&mut object, &call.body),
    }
    if object.is_object() { Ok(object) } else { Err(refusal(400, "the patch leaves no object".into())) }
}

fn scale(object: &Json) -> Json {
    let replicas = json!({ "replicas": object["spec"]["replicas"].as_u64().unwrap_or(1) });
    json!({ "apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": object["metadata"], "spec": replicas, "status": replicas })
}
