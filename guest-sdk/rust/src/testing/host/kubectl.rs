use std::time::Duration;

use crate::{
    ANY, Code, Json, Permission, Result, bail, ensure, json, secs,
    sys::{ConnectionSpec, Intent, Kubeconfig, ManifestsSpec, ObjectsSpec, PodSpec},
    testing::{
        Cluster,
        cluster::{Key, title},
        documents,
        machine::{self, Machine},
    },
};

fn call<T>(work: impl FnOnce(&mut Machine) -> T) -> T {
    machine::call(|machine| {
        machine.looked_at.insert(None);
        machine.outcome.api_requests += 1;
        work(machine)
    })
}

pub(super) fn connect(machine: &Machine) -> Result<()> {
    if machine.cluster().unreachable {
        let may_be_planned = machine.is_plan() && !machine.outcome.changes.is_empty();
        bail!(if may_be_planned { Code::Withheld } else { Code::Unreachable }, "the cluster does not answer");
    }
    Ok(())
}

fn admit(machine: &Machine, (kind, namespace, _): &Key) -> Result<()> {
    match namespace.as_str() {
        "" => machine.wanted.require_name(Permission::ClusterKinds, kind),
        namespace => machine.wanted.require_name(Permission::Kubectl, namespace),
    }
    connect(machine)?;
    ensure!(!machine.cluster().missing_kinds.contains(kind), Code::NotFound, "the server has no kind {kind}");
    Ok(())
}

fn named(machine: &Machine, spec: &ObjectsSpec) -> Result<Key> {
    let Some(name) = &spec.name else { bail!(Code::Invalid, "this call needs the name of a {}", spec.kind) };
    let key = machine.cluster().key(&spec.kind, spec.namespace.as_deref(), name);
    admit(machine, &key).map(|()| key)
}

fn matching(machine: &Machine, spec: &ObjectsSpec) -> Result<Vec<Json>> {
    let cluster = machine.cluster();
    if spec.name.is_some() {
        return Ok(cluster.objects.get(&named(machine, spec)?).into_iter().cloned().collect());
    }
    let scope = cluster.key(&spec.kind, spec.namespace.as_deref().or(Some(ANY)), "");
    admit(machine, &scope)?;
    let is_wanted = |(key, object): &(&Key, &Json)| {
        key.0 == spec.kind
            && (scope.1 == ANY || key.1 == scope.1)
            && object["apiVersion"].as_str().is_none_or(|version| version == spec.api_version)
            && documents::has_labels(object, spec.labels.as_deref().unwrap_or_default())
            && documents::has_fields(object, spec.fields.as_deref().unwrap_or_default())
    };
    Ok(cluster.objects.iter().filter(is_wanted).map(|(_, object)| object.clone()).collect())
}

fn shown(machine: &mut Machine, mut object: Json) -> String {
    if object["kind"] == "Secret" {
        for value in object
            .get_mut("data")
            .and_then(Json::as_object_mut)
            .into_iter()
            .flat_map(|data| data.values_mut())
        {
            *value = json!(machine.vault.keep(value.as_str().unwrap_or_default()));
        }
    }
    object.to_string()
}

fn parse(machine: &Machine, text: &str) -> Result<Json> {
    let mut document = serde_json::from_str(text)?;
    machine.vault.fill(&mut document);
    Ok(document)
}

/// Tries `work` on a copy, as a dry run does, to see whether anything differs.
fn alter(
    machine: &mut Machine,
    verb: &str,
    key: &Key,
    work: impl FnOnce(&mut Cluster) -> Result<()>,
) -> Result<bool> {
    let mut tried = machine.cluster().clone();
    work(&mut tried)?;
    let differs = tried.objects.get(key) != machine.cluster().objects.get(key);
    let keep = |machine: &mut Machine| machine.view().cluster = tried;
    if differs {
        machine.change(None, format!("{verb} {}", title(key)), keep)
    } else {
        keep(machine)
    }
    Ok(differs)
}

fn remove(machine: &mut Machine, verb: &str, key: &Key) -> Result<bool> {
    alter(machine, verb, key, |cluster| {
        cluster.remove(&key.0, &key.1, &key.2);
        Ok(())
    })
}

pub fn get_object(spec: &ObjectsSpec) -> Result<Option<String>> {
    call(|machine| {
        let object = machine.cluster().objects.get(&named(machine, spec)?).cloned();
        Ok(object.map(|object| shown(machine, object)))
    })
}

pub fn list_objects(spec: &ObjectsSpec) -> Result<Vec<String>> {
    call(|machine| Ok(matching(machine, spec)?.into_iter().map(|object| shown(machine, object)).collect()))
}

pub fn patch_object(spec: &ObjectsSpec, style: &str, patch: &str) -> Result<bool> {
    call(|machine| {
        let (key, patch) = (named(machine, spec)?, parse(machine, patch)?);
        alter(machine, "patch", &key, |cluster| {
            let Some(object) = cluster.objects.get_mut(&key) else {
                bail!(Code::NotFound, "{} does not exist", title(&key));
            };
            let mut patched = object.clone();
            match style {
                "json" => documents::json_patch(&mut patched, &patch)?,
                _ => documents::merge(&mut patched, &patch, style == "strategic"),
            }
            // The status changes only through its subresource, and nothing else does.
            let through_status = spec.subresource.as_deref() == Some("status");
            let (mut kept, status_of) =
                if through_status { (object.clone(), &patched) } else { (patched, &*object) };
            documents::merge(&mut kept, &json!({ "status": null }), false);
            documents::merge(&mut kept, &json!({ "status": status_of["status"] }), false);
            *object = kept;
            Ok(())
        })
    })
}

pub fn delete_object(spec: &ObjectsSpec) -> Result<bool> {
    call(|machine| remove(machine, "delete", &named(machine, spec)?))
}

pub fn wait_objects(spec: &ObjectsSpec, until: &str, timeout: Duration) -> Result<()> {
    call(|machine| {
        let end = machine.world.now + timeout;
        loop {
            let seen = match matching(machine, spec) {
                Ok(found) if until == "deleted" && found.is_empty() => return Ok(()),
                Ok(found) if until == "deleted" => format!("{} left", found.len()),
                Ok(found) => {
                    let met = found
                        .iter()
                        .map(|object| documents::meets(object, until))
                        .collect::<Result<Vec<_>>>()?;
                    let count = met.iter().filter(|met| **met).count();
                    if count > 0 && count == found.len() {
                        return Ok(());
                    }
                    format!("{count} of {}", found.len())
                }
                Err(error) if error.may_pass() => error.message,
                Err(error) => return Err(error),
            };
            machine.pause(&format!("{} to meet {until}", spec.kind), &seen, end, secs(1))?;
        }
    })
}

/// The kit applies the objects in the order given, and ignores no field.
pub fn apply_manifests(spec: &ManifestsSpec) -> Result<bool> {
    let mut texts = vec![spec.text.clone()];
    texts.extend(spec.files.iter().map(|(_, text)| text.clone()));
    for path in &spec.local_paths {
        texts.extend(crate::kubectl::read_manifests(path)?.into_iter().map(|(_, text)| text.into()));
    }
    call(|machine| {
        let mut documents: Vec<Json> = Vec::new();
        for text in &texts {
            let parsed = serde_saphyr::from_multiple::<Json>(&machine.vault.text(text));
            documents.extend(parsed.map_err(|cause| Code::Invalid.with(cause.to_string()))?);
        }
        let mut objects = Vec::new();
        for mut document in documents.into_iter().filter(|document| !document.is_null()) {
            machine.vault.fill(&mut document);
            let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
            for object in document["items"].as_array().filter(|_| is_list).cloned().unwrap_or(vec![document])
            {
                let parts = [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]];
                let is_whole = parts.iter().all(|part| part.is_string());
                ensure!(is_whole, Code::Invalid, "an object needs apiVersion, kind and metadata.name");
                objects.push(machine.cluster().admit(object, spec.namespace.as_deref()));
            }
        }
        objects.into_iter().try_fold(false, |changed, (key, object)| {
            admit(machine, &key)?;
            let differed = alter(machine, "apply", &key, |cluster| {
                cluster.apply(&key, object);
                Ok(())
            })?;
            Ok(changed || differed)
        })
    })
}

pub fn create_object(object: &str, intent: Intent) -> Result<String> {
    call(|machine| {
        let (key, object) = machine.cluster().admit(parse(machine, object)?, None);
        admit(machine, &key)?;
        let (kind, what) = (&key.0, format!("create {}", title(&key)));
        let answer = match (intent, machine.handlers.creates.get(kind).cloned()) {
            (Intent::Observe, _) if !kind.ends_with("Review") => {
                bail!(Code::Invalid, "a {kind} is no access review")
            }
            (Intent::Observe, Some(handler)) => {
                machine.observe(&what, |machine| handler(&object, &mut machine.world))
            }
            (Intent::Observe, None) => panic!(
                "nothing answers a {kind}; add:\n    \
                 bed.on_create({kind:?}, |_, _| json!({{ \"status\": {{ \"allowed\": true }} }}));"
            ),
            (Intent::Change, Some(handler)) => {
                machine.change(None, what, |machine| handler(&object, machine.view()))
            }
            (Intent::Change, None) => {
                alter(machine, "create", &key, |cluster| {
                    let was = cluster.objects.insert(key.clone(), object.clone());
                    ensure!(was.is_none(), Code::Conflict, "{} exists already", title(&key));
                    Ok(())
                })?;
                object
            }
        };
        Ok(shown(machine, answer))
    })
}

/// A budget refuses while its `status.disruptionsAllowed` is 0.
pub fn evict(PodSpec { namespace, name: pod, .. }: &PodSpec) -> Result<bool> {
    call(|machine| {
        let cluster = machine.cluster();
        let key = cluster.key("Pod", Some(namespace), pod);
        admit(machine, &key)?;
        let Some(object) = cluster.objects.get(&key) else { return Ok(false) };
        for budget in
            cluster.all("PodDisruptionBudget").filter(|budget| budget["metadata"]["namespace"] == *namespace)
        {
            let mut labels = budget["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
            let covers = labels.all(|(name, value)| object["metadata"]["labels"][name] == *value);
            if covers && budget["status"]["disruptionsAllowed"] == 0 {
                let name = budget["metadata"]["name"].as_str().unwrap_or_default();
                let cause = json!({ "reason": "DisruptionBudget", "message": format!("The disruption budget {name} allows none") });
                let status = json!({ "kind": "Status", "code": 429, "details": { "causes": [cause] } });
                return Err(Code::Busy
                    .with(format!("evicting {pod} would violate a disruption budget"))
                    .with_details(status));
            }
        }
        remove(machine, "evict", &key)
    })
}

pub fn logs(PodSpec { namespace, name: pod, .. }: &PodSpec, last_lines: u32) -> Result<String> {
    call(|machine| {
        let cluster = machine.cluster();
        let key = cluster.key("Pod", Some(namespace), pod);
        admit(machine, &key)?;
        ensure!(cluster.objects.contains_key(&key), Code::NotFound, "{} does not exist", title(&key));
        let log = cluster.logs.get(&format!("{namespace}/{pod}")).map_or("", String::as_str);
        let lines: Vec<_> = log.split_inclusive('\n').collect();
        Ok(lines[lines.len().saturating_sub(last_lines as usize)..].concat())
    })
}

pub fn server_info(path: &str) -> Result<String> {
    call(|machine| {
        connect(machine)?;
        let body = machine.cluster().server_info.get(path).cloned();
        assert!(body.is_some() || path != "/version", "set \"/version\" in bed.world.cluster.server_info");
        Ok(body.unwrap_or("ok".into()))
    })
}

pub fn publish(spec: &ConnectionSpec) -> Result<()> {
    call(|machine| {
        machine.wanted.require_name(Permission::Kubectl, ANY);
        let kubeconfig = match &spec.kubeconfig {
            Kubeconfig::Value(value) => machine.vault.text(value),
            Kubeconfig::File(file) => match super::files::content(machine, file)? {
                Some(content) => String::from_utf8(content)?,
                None if machine.is_plan() => return Ok(()),
                None => bail!(Code::NotFound, "{} does not exist", file.path),
            },
        };
        let options = [("via", &spec.via), ("server", &spec.server)].into_iter();
        let notes: String =
            options.filter_map(|(name, value)| Some(format!("# {name}: {}\n", value.as_ref()?))).collect();
        machine.view().cluster.published = Some(notes + &kubeconfig);
        machine.view().cluster.keeps_published = matches!(spec.kubeconfig, Kubeconfig::File(_));
        machine.checkpoint();
        Ok(())
    })
}
