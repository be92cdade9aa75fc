//! One module for each WIT interface, and the table that leads each call to its own.

mod comparison;
mod derive;
mod exec;
mod file_changes;
mod files;
mod follow_ups;
mod http;
mod kubectl;
mod manifest_calls;
mod manifest_files;
mod printed;
mod report;
mod secrets;
mod state;

use std::time::Duration;

use async_trait::async_trait;
use garboard_effect::{
    Code, Command, Connection, Error, File, FileChange, Host, Intent, KubeChange, Manifests, ManifestsOp,
    Metadata, Node, Objects, Output, Pod, Report, Request, Response, Result, Secret, SecretOp, Store, Value,
    Wait,
};
use serde_json::Value as Json;

use crate::instance::Guest;

impl Guest {
    async fn call_on<T>(&self, file: &File, effect: impl Future<Output = Result<T>>) -> Result<T> {
        self.call(effect).await.map_err(|error| match (&file.node, error.code) {
            (Some(node), Code::Failed | Code::Limit) => self.placing(error, node),
            _ => error,
        })
    }

    /// A module may check its local files while it lists its stages.
    async fn look_at<T>(&self, file: &File, look: impl Future<Output = Result<T>>) -> Result<T> {
        if file.node.is_none() && self.is_listing() { look.await } else { self.call_on(file, look).await }
    }

    pub(crate) async fn lacks_local(&self, path: &str) -> bool {
        let Ok(local) = files::locate_local(self, path, files::Access::Read, true) else { return false };
        matches!(files::look(self, &local.into(), Default::default()).await, Ok(None))
    }

    /// A program may write anywhere, but those of bundled workflows keep to what `write` grants.
    pub(crate) fn may_make_local(&self, path: &str) -> bool {
        !self.workflow.bundled && self.workflow.grants.has_any(garboard_effect::Permission::Process)
            || files::locate_local(self, path, files::Access::Write, true).is_ok()
    }

    /// A failure is shown under its task's node, so any other node has to be named.
    fn placing(&self, error: Error, node: &str) -> Error {
        if self.task.node.as_deref() == Some(node) { error } else { error.context(format_args!("on {node}")) }
    }
}

#[async_trait]
impl Host for Guest {
    async fn run(&self, command: Command) -> Result<Output> {
        self.call(exec::run(self, command)).await
    }

    async fn is_owed(&self, node: &str, follow_up: &str) -> Result<bool> {
        self.call(follow_ups::is_owed(self, node, follow_up)).await
    }

    async fn owe(&self, node: &str, follow_up: &str) -> Result<()> {
        self.call(follow_ups::owe(self, node, follow_up)).await
    }

    async fn settle(&self, node: &str, follow_up: &str) -> Result<()> {
        self.call(follow_ups::settle(self, node, follow_up)).await
    }

    async fn stat(&self, file: &File) -> Result<Option<Metadata>> {
        self.look_at(file, files::stat(self, file)).await
    }

    async fn read(&self, file: &File) -> Result<Option<Vec<u8>>> {
        self.look_at(file, files::read(self, file)).await
    }

    async fn read_secret(&self, file: &File) -> Result<Option<Secret>> {
        self.call_on(file, files::read(self, file))
            .await?
            .map(|text| secrets::capture(self, &text))
            .transpose()
    }

    async fn sha256(&self, file: &File) -> Result<Option<String>> {
        self.look_at(file, files::sha256(self, file)).await
    }

    async fn entries(&self, file: &File) -> Result<Option<Vec<String>>> {
        self.look_at(file, files::entries(self, file)).await
    }

    async fn change_file(&self, file: &File, change: FileChange) -> Result<bool> {
        self.call_on(file, file_changes::converge(self, file, change)).await
    }

    async fn kube_get(&self, objects: &Objects) -> Result<Option<Json>> {
        self.call(kubectl::read::get(self, objects)).await
    }

    async fn kube_list(&self, objects: &Objects) -> Result<Vec<Json>> {
        self.call(kubectl::read::list(self, objects)).await
    }

    async fn kube_wait(&self, objects: &Objects, until: &str, timeout: Duration) -> Result<()> {
        self.call(kubectl::wait::until(self, objects, until, timeout)).await
    }

    async fn kube_change(&self, mut change: KubeChange) -> Result<bool> {
        self.call(async {
            if let KubeChange::Apply(manifests) = &mut change {
                manifest_files::read(self, manifests).await?;
            }
            kubectl::change(self, change).await
        })
        .await
    }

    async fn kube_manifests(&self, manifests: Manifests, op: ManifestsOp) -> Result<Json> {
        self.call(manifest_calls::run(self, manifests, op)).await
    }

    async fn kube_create(&self, object: Json, intent: Intent) -> Result<Json> {
        self.call(kubectl::write::create(self, object, intent)).await
    }

    async fn kube_logs(&self, pod: &Pod, last_lines: u32) -> Result<String> {
        self.call(kubectl::read::logs(self, pod, last_lines)).await
    }

    async fn kube_server_info(&self, path: &str) -> Result<String> {
        self.call(kubectl::read::server_info(self, path)).await
    }

    async fn kube_publish(&self, connection: Connection) -> Result<()> {
        self.call(kubectl::publish::publish(self, connection)).await
    }

    async fn send(&self, request: Request) -> Result<Response> {
        self.call(http::send(self, request)).await
    }

    async fn state_get(&self, store: &Store, key: &str) -> Result<Option<Value>> {
        self.call(state::get(self, store, key)).await
    }

    async fn state_set(&self, store: &Store, key: &str, value: Option<Value>) -> Result<()> {
        self.call(state::put(self, store, key, None, value)).await.map(drop)
    }

    async fn state_swap(
        &self,
        store: &Store,
        key: &str,
        old: Option<Vec<u8>>,
        new: Option<Value>,
    ) -> Result<bool> {
        self.call(state::put(self, store, key, Some(old), new)).await
    }

    async fn state_keys(&self, store: &Store, prefix: &str) -> Result<Vec<String>> {
        self.call(state::keys(self, store, prefix)).await
    }

    async fn derive(&self, op: SecretOp) -> Result<Value> {
        self.call(derive::derive(self, op)).await
    }

    async fn check(&self, secret: &Secret) -> Result<()> {
        self.call(secrets::check(self, secret)).await
    }

    async fn equal(&self, a: &Secret, b: &Secret) -> Result<bool> {
        self.call(secrets::equal(self, a, b)).await
    }

    async fn reveal(&self, secret: &Secret) -> Result<Vec<u8>> {
        self.call(secrets::reveal(self, secret)).await
    }

    fn nodes(&self, selector: &str) -> Result<Vec<Node>> {
        self.run.context.environment().check_selector(selector)?;
        let nodes = self.run.context.nodes().iter();
        Ok(nodes
            .filter(|node| node.matches(selector) && node.matches_any(&self.workflow.nodes))
            .cloned()
            .collect())
    }

    fn report(&self, report: Report) -> Result<()> {
        report::report(self, report)
    }

    async fn wait_again(&self, wait: &Wait, last_seen: &str) -> Result<()> {
        self.call(report::wait_again(self, wait, last_seen)).await
    }

    async fn destroy(&self, what: &str) -> Result<()> {
        self.care()?.destroy(&self.run.context.outlet.redacted(what.to_owned())).await
    }

    async fn disrupt(&self, node: &str) -> Result<()> {
        self.care()?.disrupt(&self.visible_node(node)?.name).await
    }
}
