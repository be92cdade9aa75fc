use std::time::Duration;

use garboard_calls::{Connection, Intent, KubeChange, Kubeconfig, Manifests, ManifestsOp, Objects, Pod};

use crate::{
    Command, Json, Result,
    testing::instance::{self, Asking},
};

macro_rules! ask {
    ($($call:tt)*) => {{
        instance::with_log(|log| log.api_requests += 1);
        super::ask!($($call)*)
    }};
}

fn change(verb: &'static str, change: KubeChange) -> Result<bool> {
    let name = match &change {
        KubeChange::Patch { objects, .. } | KubeChange::Delete(objects) => objects.name.clone(),
        KubeChange::Apply(_) | KubeChange::Evict { .. } => None,
    };
    instance::begin(Asking::Objects { verb, name });
    ask!(host => host.kube_change(change))
}

pub fn get_object(spec: &Objects) -> Result<Option<String>> {
    let objects = spec.clone();
    Ok(ask!(host => host.kube_get(&objects))?.as_ref().map(Json::to_string))
}

pub fn list_objects(spec: &Objects) -> Result<Vec<String>> {
    let objects = spec.clone();
    Ok(ask!(host => host.kube_list(&objects))?.iter().map(Json::to_string).collect())
}

pub fn patch_object(spec: &Objects, style: &str, patch: &str) -> Result<bool> {
    change("patch", KubeChange::Patch { objects: spec.clone(), style: style.into(), patch: patch.parse()? })
}

pub fn delete_object(spec: &Objects) -> Result<bool> {
    change("delete", KubeChange::Delete(spec.clone()))
}

pub fn wait_objects(spec: &Objects, until: &str, timeout: Duration) -> Result<()> {
    let (objects, until) = (spec.clone(), until.to_owned());
    ask!(host => host.kube_wait(&objects, &until, timeout))
}

#[derive(Debug, Clone)]
pub struct Printed(String, Command);

pub fn printed(name: String, command: Command) -> Printed {
    Printed(name, command)
}

fn whole(crate::kubectl::Manifests(spec, printed): &crate::kubectl::Manifests) -> Manifests {
    let outputs = printed.iter().map(|Printed(name, command)| (name.clone(), super::exec::checked(command)));
    Manifests { outputs: outputs.collect(), ..spec.clone() }
}

pub fn apply_manifests(spec: &crate::kubectl::Manifests) -> Result<bool> {
    change("apply", KubeChange::Apply(whole(spec)))
}

pub fn apply_manifests_as(spec: &crate::kubectl::Manifests, set: &str) -> Result<String> {
    let (manifests, op) = (whole(spec), ManifestsOp::ApplyAs { set: set.into() });
    instance::begin(Asking::Objects { verb: "apply", name: None });
    Ok(ask!(host => host.kube_manifests(manifests, op))?.to_string())
}

pub fn manifest_identities(spec: &crate::kubectl::Manifests) -> Result<Vec<String>> {
    let manifests = whole(spec);
    let list = ask!(host => host.kube_manifests(manifests, ManifestsOp::Identities))?;
    Ok(crate::json::items(&list).iter().map(Json::to_string).collect())
}

pub fn preview_manifests(spec: &crate::kubectl::Manifests, before: &crate::kubectl::Manifests) -> Result<()> {
    let (manifests, op) = (whole(spec), ManifestsOp::Preview { before: whole(before) });
    ask!(host => host.kube_manifests(manifests, op)).map(drop)
}

pub fn create_object(object: &str, intent: Intent) -> Result<String> {
    let object = object.parse()?;
    instance::begin(Asking::Objects { verb: "create", name: None });
    Ok(ask!(host => host.kube_create(object, intent))?.to_string())
}

pub fn evict(spec: &Pod) -> Result<bool> {
    change("evict", KubeChange::Evict { namespace: spec.namespace.clone(), pod: spec.name.clone() })
}

pub fn logs(spec: &Pod, last_lines: u32) -> Result<String> {
    let pod = spec.clone();
    ask!(host => host.kube_logs(&pod, last_lines))
}

pub fn server_info(path: &str) -> Result<String> {
    let path = path.to_owned();
    ask!(host => host.kube_server_info(&path))
}

pub fn publish(spec: &Connection) -> Result<()> {
    if let Kubeconfig::File(file) = &spec.kubeconfig {
        super::files::checked(file);
    }
    let connection = spec.clone();
    ask!(host => host.kube_publish(connection))
}
