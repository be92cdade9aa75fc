use std::time::Duration;

use garboard_effect::{self as effect, KubeChange, ManifestFile};

use super::{files::lower_file, lower_value};
use crate::{
    Json, Result,
    sys::{ConnectionSpec, Intent, Kubeconfig, ManifestsSpec, ObjectsSpec, PodSpec},
    testing::instance::{self, Asking},
};

macro_rules! ask {
    ($($call:tt)*) => {{
        instance::with_log(|log| log.api_requests += 1);
        super::ask!($($call)*)
    }};
}

fn lower(spec: &ObjectsSpec) -> effect::Objects {
    let ObjectsSpec { api_version, kind, namespace, name, labels, fields, subresource } = spec.clone();
    let (label_selector, field_selector) = (labels, fields);
    effect::Objects { api_version, kind, namespace, name, label_selector, field_selector, subresource }
}

fn change(verb: &'static str, change: KubeChange) -> Result<bool> {
    let name = match &change {
        KubeChange::Patch { objects, .. } | KubeChange::Delete(objects) => objects.name.clone(),
        KubeChange::Apply(_) | KubeChange::Evict { .. } => None,
    };
    instance::begin(Asking::Objects { verb, name });
    ask!(host => host.kube_change(change))
}

pub fn get_object(spec: &ObjectsSpec) -> Result<Option<String>> {
    let objects = lower(spec);
    Ok(ask!(host => host.kube_get(&objects))?.as_ref().map(Json::to_string))
}

pub fn list_objects(spec: &ObjectsSpec) -> Result<Vec<String>> {
    let objects = lower(spec);
    Ok(ask!(host => host.kube_list(&objects))?.iter().map(Json::to_string).collect())
}

pub fn patch_object(spec: &ObjectsSpec, style: &str, patch: &str) -> Result<bool> {
    change("patch", KubeChange::Patch { objects: lower(spec), style: style.into(), patch: patch.parse()? })
}

pub fn delete_object(spec: &ObjectsSpec) -> Result<bool> {
    change("delete", KubeChange::Delete(lower(spec)))
}

pub fn wait_objects(spec: &ObjectsSpec, until: &str, timeout: Duration) -> Result<()> {
    let (objects, until) = (lower(spec), until.to_owned());
    ask!(host => host.kube_wait(&objects, &until, timeout))
}

pub fn apply_manifests(spec: &ManifestsSpec) -> Result<bool> {
    let ManifestsSpec { text, files, local_paths, namespace, ignored_fields } = spec.clone();
    let texts = [(None, text)].into_iter().chain(files.into_iter().map(|(name, text)| (Some(name), text)));
    let files = texts.map(|(name, text)| ManifestFile { name, text: lower_value(&text) }).collect();
    change("apply", KubeChange::Apply(effect::Manifests { files, namespace, ignored_fields, local_paths }))
}

pub fn create_object(object: &str, intent: Intent) -> Result<String> {
    let object = object.parse()?;
    instance::begin(Asking::Objects { verb: "create", name: None });
    Ok(ask!(host => host.kube_create(object, intent.into()))?.to_string())
}

pub fn evict(spec: &PodSpec) -> Result<bool> {
    change("evict", KubeChange::Evict { namespace: spec.namespace.clone(), pod: spec.name.clone() })
}

pub fn logs(spec: &PodSpec, last_lines: u32) -> Result<String> {
    let PodSpec { namespace, name, container } = spec.clone();
    let pod = effect::Pod { namespace, name, container };
    ask!(host => host.kube_logs(&pod, last_lines))
}

pub fn server_info(path: &str) -> Result<String> {
    let path = path.to_owned();
    ask!(host => host.kube_server_info(&path))
}

pub fn publish(spec: &ConnectionSpec) -> Result<()> {
    let kubeconfig = match &spec.kubeconfig {
        Kubeconfig::File(file) => effect::Kubeconfig::File(lower_file(file)),
        Kubeconfig::Value(value) => effect::Kubeconfig::Value(lower_value(value)),
    };
    let connection = effect::Connection { kubeconfig, via: spec.via.clone(), server: spec.server.clone() };
    ask!(host => host.kube_publish(connection))
}
