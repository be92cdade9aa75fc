//! The requests that the gate makes of an API server.

use std::collections::HashMap;

use garboard_effect::Answer;
use garboard_gate::KubeRequest;
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};

use super::kinds::Resource;
use super::{Cluster, Key, namespace_key, patch, select, settled_status, text};
use crate::format::{Kubernetes, Which};
use crate::text::fits;

const VERSION: &str = "v1.34.0";

pub struct Server<'a> {
    pub cluster: &'a mut Cluster,
    pub given: &'a Kubernetes,
    /// Those whose conditions hold.
    pub statuses: Vec<(&'a Which, &'a Json)>,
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
            ["version"] => {
                let version = self.given.version.as_deref().unwrap_or(VERSION).trim_start_matches('v');
                Ok(
                    json!({ "major": "1", "minor": version.split('.').nth(1), "gitVersion": format!("v{version}") }),
                )
            }
            ["livez" | "readyz" | "healthz", ..] => Ok("ok".into()),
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
        let old = self.cluster.objects.get(&key).cloned().ok_or_else(|| missing(plural, name));
        match (call.request.method, subresource) {
            ("GET", _) if name.is_empty() => Ok(self.list(&key, call)),
            ("POST", _) if name.is_empty() => self.create(resource, namespace, call),
            ("PATCH", "") if call.request.content_type.contains("apply") => self.apply(&key, old.ok(), call),
            ("GET", "log") => old.map(|_| {
                let log = self.given.logs.iter().find(|(pod, _)| fits(pod, &format!("{namespace}/{name}")));
                log.map_or("", |(_, log)| log).into()
            }),
            ("GET", "scale") => Ok(scale(&old?)),
            ("GET", _) => Ok(self.shown(old?)),
            ("PATCH", "scale") => {
                let mut new = old?;
                let replicas = &patched(scale(&new), call)?["spec"]["replicas"];
                patch::merge(&mut new, &json!({ "spec": { "replicas": replicas } }), false);
                Ok(scale(&self.store(&key, new, call)?))
            }
            ("PATCH", "status" | "approval") => self.store(&key, patched(self.shown(old?), call)?, call),
            ("PATCH", _) => self.store(&key, patched(old?, call)?, call),
            ("POST", "eviction") if old.as_ref().is_ok_and(|pod| self.is_protected(pod)) => {
                Err(refusal(429, "Cannot evict pod as it would violate the pod's disruption budget.".into()))
            }
            ("DELETE", _) | ("POST", "eviction") => old.map(|_| {
                if call.is_real() {
                    self.cluster.delete(&key);
                }
                json!({ "kind": "Status", "status": "Success" })
            }),
            _ => Err(no_such_path()),
        }
    }

    /// With its status: a healthy one, under its own, under the first that the scenario gives for it.
    fn shown(&self, object: Json) -> Json {
        let given = self.statuses.iter().find(|(which, _)| which.matches(&object)).map(|(_, status)| *status);
        let mut shown = object.clone();
        for status in
            [&settled_status(&object), &object["status"]].into_iter().chain(given).filter(|it| !it.is_null())
        {
            patch::merge(&mut shown, &json!({ "status": status }), false);
        }
        shown
    }

    fn list(&self, [group, kind, namespace, _]: &Key, call: &Call) -> Json {
        let is_in =
            |key: &Key| key[0] == *group && key[1] == *kind && (namespace.is_empty() || key[2] == *namespace);
        let items = self
            .cluster
            .objects
            .iter()
            .filter(|(key, _)| is_in(key))
            .map(|(_, object)| self.shown(object.clone()));
        let items = items.filter(|object| {
            select::by_labels(call.option("labelSelector"), object)
                && select::by_fields(call.option("fieldSelector"), object)
        });
        json!({ "items": items.collect::<Json>() })
    }

    fn store(&mut self, key: &Key, object: Json, call: &Call) -> Reply {
        let namespace = &key[2];
        if !namespace.is_empty() && !self.cluster.objects.contains_key(&namespace_key(namespace)) {
            return Err(missing("namespaces", namespace));
        }
        let object = self.cluster.as_stored(key, object);
        if call.is_real() {
            self.cluster.objects.insert(key.clone(), object.clone());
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
        let mut wanted = self.cluster.as_stored(key, call.body.clone());
        patch::merge(&mut wanted, &json!({ "status": null }), false);
        patch::prune(&mut object, self.cluster.applied.get(&managed).unwrap_or(&Json::Null), &wanted);
        patch::merge(&mut object, &wanted, true);
        let stored = self.store(key, object, call)?;
        self.cluster.applied.extend(call.is_real().then_some((managed, wanted)));
        Ok(stored)
    }

    fn is_protected(&self, pod: &Json) -> bool {
        let is_budget = |it: &&Json| {
            it["kind"] == "PodDisruptionBudget" && it["metadata"]["namespace"] == pod["metadata"]["namespace"]
        };
        self.cluster.objects().filter(is_budget).any(|budget| {
            let mut labels = budget["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
            self.shown(budget.clone())["status"]["disruptionsAllowed"] == 0
                && labels.all(|(key, value)| text(&pod["metadata"]["labels"][key]) == text(value))
        })
    }
}

fn patched(mut object: Json, call: &Call) -> Reply {
    match call.request.content_type {
        "application/json-patch+json" => {
            patch::steps(&mut object, &call.body)
                .ok_or_else(|| refusal(422, "the JSON patch does not apply".into()))?;
        }
        style => patch::merge(&mut object, &call.body, style.contains("strategic")),
    }
    if object.is_object() { Ok(object) } else { Err(refusal(400, "the patch leaves no object".into())) }
}

fn scale(object: &Json) -> Json {
    let replicas = json!({ "replicas": object["spec"]["replicas"].as_u64().unwrap_or(1) });
    json!({ "apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": object["metadata"], "spec": replicas, "status": replicas })
}
