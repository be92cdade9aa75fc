//! The Kubernetes API.

use std::time::Duration;

use garboard_effect::{
    Command, Connection, File, KubeChange, Kubeconfig, ManifestFile, Manifests, ManifestsOp, Objects, Place,
    Pod,
};
use serde_json::Value as Json;
use wasmtime::Result;

use super::{
    Answer, answer,
    wit::{
        kubectl as wit,
        types::{Intent, Value},
    },
};
use crate::{
    guest::{Guest, Handle},
    held::{Held, Weight},
};

impl Guest {
    fn open_connection(&mut self, bytes: usize, kubeconfig: Kubeconfig) -> Result<Handle<Connection>> {
        self.open(bytes, Connection { kubeconfig, via: None, server: None })
    }

    async fn with_manifests(
        &mut self,
        this: &Handle<Manifests>,
        op: ManifestsOp,
    ) -> Result<garboard_effect::Result<Json>> {
        let (host, manifests) = self.ask(this)?;
        let manifests = manifests.clone();
        Ok(self.waiver.cover(host.kube_manifests(manifests, op)).await)
    }
}

impl wit::Host for Guest {
    async fn create(&mut self, object: String, intent: Intent) -> Answer<String> {
        let (host, object) = (self.host()?, self.parse(&object, "object"));
        answer(async { Ok(host.kube_create(object?, intent.into()).await?.to_string()) }.await)
    }

    async fn server_info(&mut self, path: String) -> Answer<String> {
        answer(self.host()?.kube_server_info(&path).await)
    }
}

impl wit::HostPod for Guest {
    async fn new(&mut self, namespace: String, name: String) -> Result<Handle<Pod>> {
        self.open(namespace.len() + name.len(), Pod { namespace, name, container: None })
    }

    setters! {
        Pod;
        container(name: String) => replace(container, Some(name));
    }

    async fn evict(&mut self, this: Handle<Pod>) -> Answer<bool> {
        let (host, Pod { namespace, name, .. }) = self.ask(&this)?;
        answer(host.kube_change(KubeChange::Evict { namespace: namespace.clone(), pod: name.clone() }).await)
    }

    async fn logs(&mut self, this: Handle<Pod>, last_lines: u32) -> Answer<String> {
        let (host, pod) = self.ask(&this)?;
        answer(host.kube_logs(pod, last_lines).await)
    }

    async fn command(
        &mut self,
        this: Handle<Pod>,
        argv: Vec<String>,
        intent: Intent,
    ) -> Result<Handle<Command>> {
        let Pod { namespace, name: pod, container } = self.copy(&this)?.value;
        self.open_command(Place::Pod { namespace, pod, container }, argv, intent)
    }

    async fn drop(&mut self, this: Handle<Pod>) -> Result<()> {
        self.close(this)
    }
}

impl wit::HostObjects for Guest {
    async fn new(&mut self, api_version: String, kind: String) -> Result<Handle<Objects>> {
        self.open(api_version.len() + kind.len(), Objects { api_version, kind, ..Objects::default() })
    }

    setters! {
        Objects;
        namespace(namespace: String) => replace(namespace, Some(namespace));
        name(name: String) => replace(name, Some(name));
        label_selector(selector: String) => replace(label_selector, Some(selector));
        field_selector(selector: String) => replace(field_selector, Some(selector));
        subresource(name: String) => replace(subresource, Some(name));
    }

    async fn get(&mut self, this: Handle<Objects>) -> Answer<Option<String>> {
        let (host, objects) = self.ask(&this)?;
        answer(host.kube_get(objects).await.map(|found| found.as_ref().map(Json::to_string)))
    }

    async fn items(&mut self, this: Handle<Objects>) -> Answer<Vec<String>> {
        let (host, objects) = self.ask(&this)?;
        answer(host.kube_list(objects).await.map(|items| items.iter().map(Json::to_string).collect()))
    }

    async fn patch(&mut self, this: Handle<Objects>, style: String, patch: String) -> Answer<bool> {
        let (host, objects) = self.ask(&this)?;
        let change = self.parse(&patch, "patch").map(|patch| KubeChange::Patch {
            objects: objects.clone(),
            style,
            patch,
        });
        answer(async { host.kube_change(change?).await }.await)
    }

    async fn delete(&mut self, this: Handle<Objects>) -> Answer<bool> {
        let (host, objects) = self.ask(&this)?;
        answer(host.kube_change(KubeChange::Delete(objects.clone())).await)
    }

    async fn wait(&mut self, this: Handle<Objects>, until: String, milliseconds: u64) -> Answer<()> {
        let (host, objects) = self.ask(&this)?;
        answer(host.kube_wait(objects, &until, Duration::from_millis(milliseconds)).await)
    }

    async fn drop(&mut self, this: Handle<Objects>) -> Result<()> {
        self.close(this)
    }
}

impl wit::HostManifests for Guest {
    async fn new(&mut self, text: Value) -> Result<Handle<Manifests>> {
        let file = ManifestFile { name: None, text: text.into() };
        self.open(file.weight(), Manifests { files: vec![file], ..Manifests::default() })
    }

    setters! {
        Manifests;
        add(name: String, text: Value) => append(files, ManifestFile { name: Some(name), text: text.into() });
        add_local(path: String) => append(local_paths, path);
        ignore_field(field: String) => append(ignored_fields, field);
        namespace(namespace: String) => replace(namespace, Some(namespace));
    }

    async fn add_output(
        &mut self,
        this: Handle<Manifests>,
        name: String,
        program: Handle<Command>,
    ) -> Result<()> {
        let Held { value, mut charge } = self.copy(&program)?;
        charge.add(size_of::<Command>() + name.len())?;
        self.absorb(&this, charge)?;
        self.edit(&this, |manifests| manifests.outputs.push((name, value)))
    }

    async fn identities(&mut self, this: Handle<Manifests>) -> Answer<Vec<String>> {
        let texts =
            |list: Json| list.as_array().into_iter().flatten().map(Json::to_string).collect::<Vec<_>>();
        answer(self.with_manifests(&this, ManifestsOp::Identities).await?.map(texts))
    }

    async fn apply_as(&mut self, this: Handle<Manifests>, set: String) -> Answer<String> {
        answer(self.with_manifests(&this, ManifestsOp::ApplyAs { set }).await?.map(|it| it.to_string()))
    }

    async fn preview(&mut self, this: Handle<Manifests>, before: Handle<Manifests>) -> Answer<()> {
        let before = self.table.get(&before)?.value.clone();
        answer(self.with_manifests(&this, ManifestsOp::Preview { before }).await?.map(drop))
    }

    async fn apply(&mut self, this: Handle<Manifests>) -> Answer<bool> {
        let (host, manifests) = self.ask(&this)?;
        let change = KubeChange::Apply(manifests.clone());
        answer(self.waiver.cover(host.kube_change(change)).await)
    }

    async fn drop(&mut self, this: Handle<Manifests>) -> Result<()> {
        self.close(this)
    }
}

impl wit::HostConnection for Guest {
    async fn from_file(&mut self, kubeconfig: Handle<File>) -> Result<Handle<Connection>> {
        let file = self.table.get(&kubeconfig)?;
        self.open_connection(file.bytes(), Kubeconfig::File(file.value.clone()))
    }

    async fn from_value(&mut self, kubeconfig: Value) -> Result<Handle<Connection>> {
        let value = garboard_effect::Value::from(kubeconfig);
        self.open_connection(value.weight(), Kubeconfig::Value(value))
    }

    setters! {
        Connection;
        via(node: String) => replace(via, Some(node));
        server(url: String) => replace(server, Some(url));
    }

    async fn publish(&mut self, this: Handle<Connection>) -> Answer<()> {
        let (host, connection) = self.ask(&this)?;
        answer(host.kube_publish(connection.clone()).await)
    }

    async fn drop(&mut self, this: Handle<Connection>) -> Result<()> {
        self.close(this)
    }
}
