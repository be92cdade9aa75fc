//! The real world, with notes taken. They are redacted only when saved, when every secret is known.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use garboard_effect::{Answer, Exchange, Reach, Result, Route};
use garboard_shell::{Exit, Look, Note, Recovered, Seen};
use garboard_state::format::versioned;
use garboard_state::{Stored, Values};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::earlier;
use super::file::Observation;
use super::notes::{Notes, strings};
use super::question::{self, Answered, Bytes, Exited, Looked, StoredValues};
use crate::context::RunContext;
use crate::world::{Execution, GrantedPath, JOIN, KubeRequest, Published, Sensitive, Wanted, World};

const DISCOVERY_BYTES: usize = 8 << 20;
/// A file up to this size is read before its digest is kept, to see whether it holds a secret.
const GUESSABLE_BYTES: u64 = 64 << 10;

pub struct Recorder {
    live: Arc<dyn World>,
    context: Arc<RunContext>,
    folder: PathBuf,
    notes: Mutex<Notes>,
}

impl Recorder {
    pub fn new(context: Arc<RunContext>, live: Arc<dyn World>, folder: PathBuf) -> Self {
        context.vault.hide_short_secrets_too();
        Self { live, context, folder, notes: Mutex::default() }
    }

    fn note<T, A: Serialize>(
        &self,
        question: Json,
        result: Result<T>,
        answer: impl FnOnce(&T) -> A,
    ) -> Result<T> {
        let answer = result.as_ref().map(|seen| json!(answer(seen))).map_err(Clone::clone);
        let key = question::key(&question);
        self.notes.lock().seen.insert(key, Observation { question, fingerprints: Vec::new(), answer });
        result
    }

    fn note_earlier(&self, old: &[u8], new: &[u8]) {
        let found = earlier::secrets_in(&self.context.vault.redactor().secrets, old, new);
        self.notes.lock().earlier.extend(found.into_iter().map(Vec::from));
    }

    /// A module under review may use a node or a kind that the recorded one didn't.
    async fn look_around(&self) {
        let nodes = self.context.nodes().iter().filter(|node| node.reach != Reach::None);
        let unseen: Vec<_> = nodes
            .filter(|node| !self.notes.lock().seen.contains_key(&question::key(&question::home(&node.name))))
            .collect();
        join_all(
            unseen
                .into_iter()
                .map(|node| async { self.recover(&node.name, false).await.and(self.home(&node.name).await) }),
        )
        .await;
        let _ = self.values().await;

        if !self
            .notes
            .lock()
            .seen
            .values()
            .any(|seen| seen.question["ask"] == "kubernetes" && seen.answer.is_ok())
        {
            return;
        }
        let get = async |path: String| self.kube(&KubeRequest::get(path), DISCOVERY_BYTES).await;
        let groups = get("/apis".into())
            .await
            .ok()
            .and_then(|answer| serde_json::from_slice::<Json>(&answer.body).ok())
            .unwrap_or_default();
        let versions = groups["groups"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|group| group["versions"].as_array())
            .flatten();
        let paths: Vec<_> = versions
            .filter_map(|version| Some(format!("/apis/{}", version["groupVersion"].as_str()?)))
            .collect();
        join_all(paths.into_iter().chain(["/api/v1".into()]).map(get)).await;
    }
}

#[async_trait]
impl World for Recorder {
    async fn recover(&self, node: &str, claim: bool) -> Result<Recovered> {
        self.note(question::owed(node), self.live.recover(node, claim).await, |recovered| {
            recovered.owed.clone()
        })
    }

    async fn home(&self, node: &str) -> Result<String> {
        self.note(question::home(node), self.live.home(node).await, String::clone)
    }

    async fn run(&self, execution: Execution, note: Option<Note>) -> Result<Exit> {
        if execution.is_unrecorded {
            return self.live.run(execution, note).await;
        }
        let (question, is_unread) = (question::command(&execution), execution.is_stdout_unread);
        let exit = self.live.run(execution, note).await;
        // Another module may have asked the same, and read the answer.
        let has_stdout = |seen: &Observation| seen.answer.as_ref().is_ok_and(|answer| answer["stdout"] != "");
        let is_kept =
            !is_unread || self.notes.lock().seen.get(&question::key(&question)).is_some_and(has_stdout);
        self.note(question, exit, |exit| {
            let whole =
                |text: &[u8], was_cut| Bytes(crate::secrets::whole_lines(text, was_cut, usize::MAX).to_vec());
            Exited {
                status: exit.status,
                stdout: if is_kept { whole(&exit.stdout, exit.stdout_cut) } else { Bytes::default() },
                stderr: whole(&exit.stderr, exit.stderr_cut),
            }
        })
    }

    async fn look(&self, granted: &GrantedPath, look: Look) -> Result<Option<Seen>> {
        let seen = self.live.look(granted, look).await;
        let GrantedPath::Node { node, path, sudo } = granted else { return seen };
        let question = question::path(if look.follow { "file" } else { "link" }, node, path, *sudo);
        if let Ok(Some(Seen { metadata, sha256: Some(_), content: None, .. })) = &seen
            && metadata.size <= GUESSABLE_BYTES
        {
            let peek = Look { digest: false, content_up_to: Some(GUESSABLE_BYTES), ..look };
            let content = self.live.look(granted, peek).await?.and_then(|seen| seen.content);
            self.notes.lock().peeked.insert(question::key(&question), content.unwrap_or_default());
        }
        let earlier =
            self.notes.lock().seen.get(&question::key(&question)).and_then(|seen| seen.answer.clone().ok());
        let earlier = earlier.and_then(|answer| serde_json::from_value::<Looked>(answer).ok());
        let (sha256, content) = earlier.map(|earlier| (earlier.sha256, earlier.content)).unwrap_or_default();
        self.note(question, seen, |seen| {
            seen.as_ref().map(|seen| Looked {
                metadata: seen.metadata.clone(),
                sha256: seen.sha256.clone().or(sha256),
                content: seen.content.clone().map(Bytes).or(content),
                wanted: None,
            })
        })
    }

    async fn resolve(&self, node: &str, path: &str, sudo: bool) -> Result<String> {
        self.note(
            question::path("resolve", node, path, sudo),
            self.live.resolve(node, path, sudo).await,
            String::clone,
        )
    }

    async fn entries(&self, granted: &GrantedPath) -> Result<Option<Vec<String>>> {
        let entries = self.live.entries(granted).await;
        let GrantedPath::Node { node, path, sudo } = granted else { return entries };
        self.note(question::path("entries", node, path, *sudo), entries, Option::clone)
    }

    fn publish(&self, connection: Published) {
        self.live.publish(connection);
    }

    async fn kube(&self, request: &KubeRequest, body_limit: usize) -> Result<Answer> {
        self.note(question::kube(request), self.live.kube(request, body_limit).await, Answered::kube)
    }

    async fn context_namespace(&self) -> Result<Option<(String, String)>> {
        self.live.context_namespace().await
    }

    async fn http(&self, exchange: Exchange, route: &Route) -> Result<Answer> {
        self.note(question::http(&exchange, route), self.live.http(exchange, route).await, Answered::http)
    }

    async fn values(&self) -> Result<Values> {
        self.note(question::state(), self.live.values().await, |values| {
            let plain = |namespace, key| match values.get(namespace, key) {
                Some(Stored::Plain(bytes)) => Some(Bytes(bytes.clone())),
                _ => None,
            };
            let keys = |namespace| {
                values.keys(namespace).map(|key| (key.to_owned(), plain(namespace, key))).collect()
            };
            values
                .namespaces()
                .map(|namespace| (namespace.to_owned(), keys(namespace)))
                .collect::<StoredValues>()
        })
    }

    fn note_derived(&self, how: &str, input: &[u8], output: &[u8]) {
        if how != JOIN && how != "stored" {
            self.context.vault.hide_if_short(output, "derived");
        }
        let _ = self.note(question::derived(how, input), Ok(()), |()| Bytes(output.to_vec()));
    }

    fn leave_out(&self, sensitive: Sensitive<'_>) {
        match sensitive {
            Sensitive::File(granted) => self.notes.lock().mark_file(granted, true),
            Sensitive::ReplacedContent { old, new } => self.note_earlier(old, new),
            Sensitive::Object(path) => drop(self.notes.lock().hidden_objects.insert(path)),
            Sensitive::ReplacedObject { old, new } => {
                let [before, after] = [old, new].map(|object| Vec::from_iter(strings(object)).join("\n"));
                self.note_earlier(before.as_bytes(), after.as_bytes());
                let staying: BTreeSet<_> = strings(new).collect();
                let going = strings(old).filter(|text| !staying.contains(text));
                self.notes.lock().replaced.extend(going.map(str::to_owned));
            }
        }
    }

    fn keep_in(&self, granted: &GrantedPath) {
        self.notes.lock().mark_file(granted, false);
    }

    fn is_recorder(&self) -> bool {
        true
    }

    async fn compared(&self, granted: &GrantedPath, wanted: Wanted, is_same: bool) -> Option<bool> {
        if let GrantedPath::Node { node, path, sudo } = granted {
            let key = question::key(&question::path("file", node, path, *sudo));
            self.notes.lock().compared.insert(key, (wanted, is_same));
        }
        None
    }

    fn disconnect(&self, node: &str) {
        self.live.disconnect(node);
    }

    async fn close(&self) {
        self.live.close().await;
    }

    async fn finish(&self) -> Result<()> {
        self.look_around().await;
        // Even a secret that nothing used may stand in a file that the plan read.
        let mut secrets = BTreeMap::new();
        for name in self.context.environment().secrets.keys() {
            let text = self.context.vault.declared_text(name).await;
            let text = text.map_err(|error| {
                error.context("nothing was saved, since a recording must know every secret to hide it")
            })?;
            secrets.insert(name.clone(), Bytes(text.to_vec()));
        }
        let (notes, nodes) = (std::mem::take(&mut *self.notes.lock()), self.context.nodes().to_vec());
        let name = &self.context.environment().name;
        let recording = notes.redact(&mut self.context.vault.redactor(), name, nodes, secrets);
        self.live.save_recording(&self.folder, &|file| {
            Ok(serde_json::to_writer_pretty(file, &versioned(&recording))?)
        })
    }
}
