//! The real world, with notes taken. They are redacted only when saved, when every secret is known.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::future::join_all;
use garboard_effect::{Reach, Result, Route};
use garboard_net::{Answer, Exchange};
use garboard_shell::{Exit, Look, Note, Recovered, Seen};
use garboard_state::Values;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::question::{self, Answered, Bytes, Exited, Looked, StoredValues};
use super::{FORMAT, Observation, Stored};
use crate::capability::LAST_APPLIED;
use crate::secrets::Redactor;
use crate::world::{Job, KubeRequest, Live, Published, Sensitive, Spot, World};
use crate::{Fleet, lock};

const DISCOVERY_BYTES: usize = 8 << 20;

pub struct Recorder {
    live: Live,
    fleet: Arc<Fleet>,
    folder: PathBuf,
    /// By the question's text, so that the file's order is stable.
    notes: Mutex<BTreeMap<String, Observation>>,
    left_out: Mutex<HashSet<String>>,
}

impl Recorder {
    pub fn new(fleet: Arc<Fleet>, folder: PathBuf) -> Self {
        fleet.vault.hide_short_secrets_too();
        Self {
            live: Live::new(fleet.clone()),
            fleet,
            folder,
            notes: Mutex::default(),
            left_out: Mutex::default(),
        }
    }

    fn note<T, A: Serialize>(
        &self,
        question: Json,
        result: Result<T>,
        answer: impl FnOnce(&T) -> A,
    ) -> Result<T> {
        let answer = result.as_ref().map(|seen| json!(answer(seen))).map_err(Clone::clone);
        lock(&self.notes).insert(question.to_string(), Observation { question, answer });
        result
    }

    /// A module under review may use a node or a kind that the recorded one didn't.
    async fn look_around(&self) {
        let nodes = self.fleet.nodes.iter().filter(|node| node.reach != Reach::None);
        let unseen: Vec<_> = nodes
            .filter(|node| !lock(&self.notes).contains_key(&question::home(&node.name).to_string()))
            .collect();
        join_all(
            unseen
                .into_iter()
                .map(|node| async { self.recover(&node.name, false).await.and(self.home(&node.name).await) }),
        )
        .await;
        let _ = self.values().await;

        if !lock(&self.notes).values().any(|seen| seen.question["ask"] == "kubernetes" && seen.answer.is_ok())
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

    async fn run(&self, job: Job, note: Option<Note>) -> Result<Exit> {
        self.note(question::command(&job), self.live.run(job, note).await, |exit| {
            let whole = |text: &[u8], was_cut| {
                Bytes(crate::capability::whole_lines(text, was_cut, usize::MAX).to_vec())
            };
            Exited {
                status: exit.status,
                stdout: whole(&exit.stdout, exit.stdout_cut),
                stderr: whole(&exit.stderr, exit.stderr_cut),
            }
        })
    }

    async fn look(&self, spot: &Spot, look: Look) -> Result<Option<Seen>> {
        let seen = self.live.look(spot, look).await;
        let Spot::Node { node, path, sudo } = spot else { return seen };
        let question = question::path(if look.follow { "file" } else { "link" }, node, path, *sudo);
        let earlier = lock(&self.notes).get(&question.to_string()).and_then(|seen| seen.answer.clone().ok());
        let earlier = earlier.and_then(|answer| serde_json::from_value::<Looked>(answer).ok());
        let (sha256, content) = earlier.map(|earlier| (earlier.sha256, earlier.content)).unwrap_or_default();
        self.note(question, seen, |seen| {
            seen.as_ref().map(|seen| Looked {
                metadata: seen.metadata.clone(),
                sha256: seen.sha256.clone().or(sha256),
                content: seen.content.clone().map(Bytes).or(content),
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

    async fn entries(&self, spot: &Spot) -> Result<Option<Vec<String>>> {
        let entries = self.live.entries(spot).await;
        let Spot::Node { node, path, sudo } = spot else { return entries };
        self.note(question::path("entries", node, path, *sudo), entries, Option::clone)
    }

    fn publish(&self, connection: Published) {
        self.live.publish(connection);
    }

    async fn kube(&self, request: &KubeRequest, body_limit: usize) -> Result<Answer> {
        self.note(question::kube(request), self.live.kube(request, body_limit).await, Answered::kube)
    }

    async fn http(&self, exchange: Exchange, route: &Route) -> Result<Answer> {
        self.note(question::http(&exchange, route), self.live.http(exchange, route).await, Answered::http)
    }

    async fn values(&self) -> Result<Values> {
        self.note(question::state(), self.live.values().await, |values| {
            let plain = |namespace, key| match values.get(namespace, key) {
                Some(garboard_state::Stored::Plain(bytes)) => Some(Bytes(bytes.clone())),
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
        let _ = self.note(question::derived(how, input), Ok(()), |()| Bytes(output.to_vec()));
    }

    fn leave_out(&self, sensitive: Sensitive<'_>) {
        let question = match sensitive {
            Sensitive::File(Spot::Node { node, path, sudo }) => question::path("file", node, path, *sudo),
            Sensitive::File(Spot::Local(_)) => return,
            Sensitive::Object(path) => question::kube(&KubeRequest::get(path)),
        };
        lock(&self.left_out).insert(question.to_string());
    }

    async fn close(&self) -> Result<()> {
        self.look_around().await;
        // Even a secret that nothing used may stand in a file that the plan read.
        let mut secrets = BTreeMap::new();
        for name in self.fleet.environment.secrets.keys() {
            let text = self.fleet.vault.declared_text(name).await;
            let text = text.map_err(|error| {
                error.context("nothing was saved, since a recording must know every secret to hide it")
            })?;
            secrets.insert(name.clone(), Bytes(text.to_vec()));
        }
        let (notes, left_out) = (std::mem::take(&mut *lock(&self.notes)), lock(&self.left_out));
        let mut observations: Vec<_> =
            notes.into_iter().filter(|(key, _)| !left_out.contains(key)).map(|(_, seen)| seen).collect();

        let redactor = self.fleet.vault.redactor();
        let mut markers = Markers { redactor: &redactor, numbers: HashMap::new() };
        for Observation { question, answer } in &mut observations {
            markers.hide(question);
            match answer {
                Ok(answer) => markers.hide_answer(question, answer),
                Err(error) => crate::outlet::redact_error(&redactor, error),
            }
        }
        secrets.values_mut().for_each(|text| text.0 = markers.hidden(&text.0));
        let mut nodes = self.fleet.nodes.to_vec();
        nodes.iter_mut().flat_map(|node| node.vars.values_mut()).for_each(|value| markers.hide(value));
        let (environment, run) = (self.fleet.environment.name.clone(), self.fleet.run_id.clone());
        super::save(
            &self.folder,
            &json!(Stored { format: FORMAT, environment, run, nodes, secrets, observations }),
        )
    }
}

struct Markers<'a> {
    redactor: &'a Redactor,
    numbers: HashMap<Vec<u8>, usize>,
}

impl Markers<'_> {
    fn marker(&mut self, text: &[u8]) -> String {
        let next = self.numbers.len() + 1;
        format!("[secret #{}]", self.numbers.entry(text.to_vec()).or_insert(next))
    }

    fn hidden(&mut self, text: &[u8]) -> Vec<u8> {
        self.redactor.replace(text, |_, found| self.marker(found)).into_owned()
    }

    fn hide(&mut self, json: &mut Json) {
        if json["kind"] == "Secret" {
            return self.hide_secret(json);
        }
        if json["kind"] == "SecretList" {
            json.get_mut("items")
                .and_then(Json::as_array_mut)
                .into_iter()
                .flatten()
                .for_each(|item| self.hide_secret(item));
            return;
        }
        match json {
            Json::Array(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Json::Object(fields) if !fields.contains_key("$base64") => {
                fields.values_mut().for_each(|field| self.hide(field))
            }
            _ => {
                if let Ok(Bytes(text)) = serde::Deserialize::deserialize(&*json) {
                    *json = json!(Bytes(self.hidden(&text)));
                }
            }
        }
    }

    /// Every value goes, however short, and whether or not a guest ever saw it.
    fn hide_secret(&mut self, secret: &mut Json) {
        if let Some(annotations) = secret.pointer_mut("/metadata/annotations").and_then(Json::as_object_mut) {
            annotations.remove(LAST_APPLIED);
        }
        for (key, field) in secret.as_object_mut().into_iter().flatten() {
            match (key.as_str(), field) {
                ("data" | "stringData", Json::Object(values)) => {
                    values.values_mut().for_each(|value| self.hide_whole(value))
                }
                (_, other) => self.hide(other),
            }
        }
    }

    fn hide_whole(&mut self, value: &mut Json) {
        if let Some(text) = value.as_str() {
            *value = self.marker(text.as_bytes()).into();
        }
    }

    fn hide_answer(&mut self, question: &mut Json, answer: &mut Json) {
        let path = question["path"].as_str().unwrap_or_default().split('?').next().unwrap_or_default();
        if question["ask"] == "kubernetes"
            && path.contains("/secrets/")
            && question["body"]["kind"] != "Secret"
        {
            // A patch to a Secret has no shape that tells its data from the rest.
            question["body"] = if question["body"].is_null() { Json::Null } else { "left out".into() };
        }
        let content = answer.get("content").cloned();
        self.hide(answer);
        if content.is_some() && content.as_ref() != answer.get("content") {
            // The digest and size of the real content would help to guess it.
            let size =
                serde_json::from_value(answer["content"].clone()).map_or(0, |Bytes(content)| content.len());
            (answer["sha256"], answer["metadata"]["size"]) = (Json::Null, size.into());
        }
    }
}
