use std::time::Duration;

use super::{files::open_file, lift, lower_value, wit::kubectl};
use crate::{
    Result,
    sys::{ConnectionSpec, Intent, Kubeconfig, ManifestsSpec, ObjectsSpec, PodSpec, milliseconds},
};

fn open(spec: &ObjectsSpec) -> kubectl::Objects {
    let objects = kubectl::Objects::new(&spec.api_version, &spec.kind);
    spec.namespace.iter().for_each(|namespace| objects.namespace(namespace));
    spec.name.iter().for_each(|name| objects.name(name));
    spec.labels.iter().for_each(|selector| objects.label_selector(selector));
    spec.fields.iter().for_each(|selector| objects.field_selector(selector));
    spec.subresource.iter().for_each(|name| objects.subresource(name));
    objects
}

pub fn get_object(spec: &ObjectsSpec) -> Result<Option<String>> {
    lift(open(spec).get())
}

pub fn list_objects(spec: &ObjectsSpec) -> Result<Vec<String>> {
    lift(open(spec).items())
}

pub fn patch_object(spec: &ObjectsSpec, style: &str, patch: &str) -> Result<bool> {
    lift(open(spec).patch(style, patch))
}

pub fn delete_object(spec: &ObjectsSpec) -> Result<bool> {
    lift(open(spec).delete())
}

pub fn wait_objects(spec: &ObjectsSpec, until: &str, timeout: Duration) -> Result<()> {
    lift(open(spec).wait(until, milliseconds(timeout)))
}

pub fn apply_manifests(spec: &ManifestsSpec) -> Result<bool> {
    let manifests = kubectl::Manifests::new(&lower_value(&spec.text));
    spec.namespace.iter().for_each(|namespace| manifests.namespace(namespace));
    spec.files.iter().for_each(|(name, text)| manifests.add(name, &lower_value(text)));
    spec.local_paths.iter().for_each(|path| manifests.add_local(path));
    spec.ignored_fields.iter().for_each(|field| manifests.ignore_field(field));
    lift(manifests.apply())
}

pub fn create_object(object: &str, intent: Intent) -> Result<String> {
    lift(kubectl::create(object, intent.into()))
}

pub(super) fn open_pod(spec: &PodSpec) -> kubectl::Pod {
    let pod = kubectl::Pod::new(&spec.namespace, &spec.name);
    spec.container.iter().for_each(|name| pod.container(name));
    pod
}

pub fn evict(spec: &PodSpec) -> Result<bool> {
    lift(open_pod(spec).evict())
}

pub fn logs(spec: &PodSpec, last_lines: u32) -> Result<String> {
    lift(open_pod(spec).logs(last_lines))
}

pub fn server_info(path: &str) -> Result<String> {
    lift(kubectl::server_info(path))
}

pub fn publish(spec: &ConnectionSpec) -> Result<()> {
    let connection = match &spec.kubeconfig {
        Kubeconfig::File(file) => kubectl::Connection::from_file(&open_file(file)),
        Kubeconfig::Value(value) => kubectl::Connection::from_value(&lower_value(value)),
    };
    spec.via.iter().for_each(|node| connection.via(node));
    spec.server.iter().for_each(|url| connection.server(url));
    lift(connection.publish())
}
