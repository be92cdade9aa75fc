use std::time::Duration;

use garboard_calls::{Connection, Intent, Kubeconfig, Objects, Pod};

use super::{files::open_file, lift, lower_intent, lower_value, wit::kubectl};
use crate::{Command, Result, kubectl::Manifests, sys::milliseconds};

fn open(spec: &Objects) -> kubectl::Objects {
    let objects = kubectl::Objects::new(&spec.api_version, &spec.kind);
    spec.namespace.iter().for_each(|namespace| objects.namespace(namespace));
    spec.name.iter().for_each(|name| objects.name(name));
    spec.label_selector.iter().for_each(|selector| objects.label_selector(selector));
    spec.field_selector.iter().for_each(|selector| objects.field_selector(selector));
    spec.subresource.iter().for_each(|name| objects.subresource(name));
    objects
}

pub fn get_object(spec: &Objects) -> Result<Option<String>> {
    lift(open(spec).get())
}

pub fn list_objects(spec: &Objects) -> Result<Vec<String>> {
    lift(open(spec).items())
}

pub fn patch_object(spec: &Objects, style: &str, patch: &str) -> Result<bool> {
    lift(open(spec).patch(style, patch))
}

pub fn delete_object(spec: &Objects) -> Result<bool> {
    lift(open(spec).delete())
}

pub fn wait_objects(spec: &Objects, until: &str, timeout: Duration) -> Result<()> {
    lift(open(spec).wait(until, milliseconds(timeout)))
}

/// It brings its own function, so that a module which adds no output imports nothing to run commands with.
#[derive(Debug, Clone)]
pub struct Printed(String, Command, fn(&kubectl::Manifests, &str, &Command));

pub fn printed(name: String, command: Command) -> Printed {
    Printed(name, command, |manifests, name, command| manifests.add_output(name, &super::exec::open(command)))
}

fn open_manifests(Manifests(spec, printed): &Manifests) -> kubectl::Manifests {
    let [first, others @ ..] = &spec.files[..] else { unreachable!() };
    let manifests = kubectl::Manifests::new(&lower_value(&first.text));
    spec.namespace.iter().for_each(|namespace| manifests.namespace(namespace));
    others
        .iter()
        .for_each(|it| manifests.add(it.name.as_deref().unwrap_or_default(), &lower_value(&it.text)));
    spec.local_paths.iter().for_each(|path| manifests.add_local(path));
    spec.ignored_fields.iter().for_each(|field| manifests.ignore_field(field));
    printed.iter().for_each(|Printed(name, command, add)| add(&manifests, name, command));
    manifests
}

pub fn apply_manifests(spec: &Manifests) -> Result<bool> {
    lift(open_manifests(spec).apply())
}

pub fn apply_manifests_as(spec: &Manifests, set: &str) -> Result<String> {
    lift(open_manifests(spec).apply_as(set))
}

pub fn manifest_identities(spec: &Manifests) -> Result<Vec<String>> {
    lift(open_manifests(spec).identities())
}

pub fn preview_manifests(spec: &Manifests, before: &Manifests) -> Result<()> {
    lift(open_manifests(spec).preview(&open_manifests(before)))
}

pub fn create_object(object: &str, intent: Intent) -> Result<String> {
    lift(kubectl::create(object, lower_intent(intent)))
}

pub(super) fn open_pod(spec: &Pod) -> kubectl::Pod {
    let pod = kubectl::Pod::new(&spec.namespace, &spec.name);
    spec.container.iter().for_each(|name| pod.container(name));
    pod
}

pub fn evict(spec: &Pod) -> Result<bool> {
    lift(open_pod(spec).evict())
}

pub fn logs(spec: &Pod, last_lines: u32) -> Result<String> {
    lift(open_pod(spec).logs(last_lines))
}

pub fn server_info(path: &str) -> Result<String> {
    lift(kubectl::server_info(path))
}

pub fn publish(spec: &Connection) -> Result<()> {
    let connection = match &spec.kubeconfig {
        Kubeconfig::File(file) => kubectl::Connection::from_file(&open_file(file)),
        Kubeconfig::Value(value) => kubectl::Connection::from_value(&lower_value(value)),
    };
    spec.via.iter().for_each(|node| connection.via(node));
    spec.server.iter().for_each(|url| connection.server(url));
    lift(connection.publish())
}
