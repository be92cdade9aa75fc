//! The real world, with notes taken. They are redacted only when saved, when every secret is known.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::join_all;
use garboard_effect::{Node, Reach, Result, Route};
use garboard_net::{Answer, Exchange};
use garboard_shell::{Exit, Look, Note, Recovered, Seen};
use garboard_state::{Stored, Values};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::markers::{Keep, Markers};
use super::question::{self, Answered, Bytes, Exited, Looked, StoredValues};
use super::{Observation, RecordingFile, earlier};
use crate::secrets::{Origin, Redactor, Trust};
use crate::world::{JOIN, Job, KubeRequest, Live, Published, Sensitive, Spot, World};
use crate::{Fleet, lock};

const DISCOVERY_BYTES: usize = 8 << 20;
/// A file up to this size is read before its digest is kept, to see whether it holds a secret.
const GUESSABLE_BYTES: u64 = 64 << 10;
const EARLIER: &str = "earlier";

pub struct Recorder {
    live: Live,
    fleet: Arc<Fleet>,
    folder: PathBuf,
    /// By [`question::key`], so that the file's order is stable.
    notes: Mutex<BTreeMap<String, Observation>>,
    /// By node and absolute path.
    hidden_files: Mutex<HashMap<(String, String), Keep>>,
    /// By URL path.
    hidden_objects: Mutex<HashSet<String>>,
    /// What was read only to be searched for secrets, by the same key.
    peeked: Mutex<HashMap<String, Vec<u8>>>,
    /// They reach the redactor only at the end, so that the plan reads as any other.
    earlier: Mutex<BTreeSet<Vec<u8>>>,
    /// Strings of objects that may be earlier secrets.
    replaced: Mutex<HashSet<String>>,
}

impl Recorder {
    pub fn new(fleet: Arc<Fleet>, folder: PathBuf) -> Self {
        fleet.vault.hide_short_secrets_too();
        Self {
            live: Live::new(fleet.clone()),
            fleet,
            folder,
            notes: Mutex::default(),
            hidden_files: Mutex::default(),
            hidden_objects: Mutex::default(),
            peeked: Mutex::default(),
            earlier: Mutex::default(),
            replaced: Mutex::default(),
        }
    }

    fn note<T, A: Serialize>(
        &self,
        question: Json,
        result: Result<T>,
        answer: impl FnOnce(&T) -> A,
    ) -> Result<T> {
        let answer = result.as_ref().map(|seen| json!(answer(seen))).map_err(Clone::clone);
        lock(&self.notes).insert(question::key(&question), Observation { question, answer });
        result
    }

    fn note_earlier(&self, old: &[u8], new: &[u8]) {
        let found = earlier::secrets_in(&self.fleet.vault.redactor(), old, new);
        lock(&self.earlier).extend(found.into_iter().map(Vec::from));
    }

    /// One key for a file, however it is spelt and whoever reads it.
    fn file_key(notes: &BTreeMap<String, Observation>, node: &str, path: &str) -> (String, String) {
        let home = notes
            .get(&question::key(&question::home(node)))
            .and_then(|seen| seen.answer.as_ref().ok()?.as_str());
        (node.to_owned(), crate::plan::absolute(home.unwrap_or_default(), path))
    }

    /// The observations, without their secrets.
    fn redact(&self, secrets: &mut BTreeMap<String, Bytes>, nodes: &mut [Node]) -> Vec<Observation> {
        let notes = std::mem::take(&mut *lock(&self.notes));
        let (hidden_files, peeked) = (lock(&self.hidden_files), lock(&self.peeked));
        let keep = |Observation { question, .. }: &Observation| {
            let key = Self::file_key(&notes, question["node"].as_str()?, question["path"].as_str()?);
            hidden_files.get(&key).copied().filter(|_| question["ask"] == "file")
        };
        let keeps: Vec<_> = notes.values().map(keep).collect();
        let (replaced, mut redactor) = (lock(&self.replaced), self.fleet.vault.redactor());
        lock(&self.earlier).iter().for_each(|text| redactor.add(text, EARLIER, Trust::Found));
        notes.values().zip(&keeps).for_each(|(seen, keep)| learn(&mut redactor, seen, *keep));

        let mut markers = Markers::new(&redactor, &replaced);
        secrets.values_mut().for_each(|text| text.0 = markers.hidden(&text.0));
        nodes.iter_mut().flat_map(|node| node.vars.values_mut()).for_each(|value| markers.hide(value));
        let hide = |((key, mut seen), keep): ((String, Observation), Option<Keep>)| {
            let holds_secret =
                peeked.get(&key).is_some_and(|content| *redactor.redact_bytes(content) != **content);
            let has_content = seen.answer.as_ref().is_ok_and(|file| !file["content"].is_null());
            markers.hide_observation(
                &mut seen,
                keep.or((holds_secret && !has_content).then_some(Keep::Metadata)),
            );
            seen
        };
        let hidden_objects = lock(&self.hidden_objects);
        let is_hidden_object = |Observation { question, .. }: &Observation| {
            let path = question["path"].as_str().and_then(|path| path.split('?').next());
            question["ask"] == "kubernetes" && path.is_some_and(|path| hidden_objects.contains(path))
        };
        let kept = notes.into_iter().zip(keeps).filter(|((_, seen), _)| !is_hidden_object(seen));
        kept.map(hide).filter(|seen| !is_plain_join(seen)).collect()
    }

    /// An imported inventory can bring them, and nothing marks them as secrets.
    fn warn_of_plain_credentials(&self, nodes: &[Node]) {
        let is_telling = |name: &str| ["password", "token", "secret"].iter().any(|word| name.contains(word));
        let vars = nodes.iter().flat_map(|node| &node.vars);
        let suspects = vars.filter(|(name, value)| value.is_string() && is_telling(&name.to_lowercase()));
        for name in suspects.map(|(name, _)| name).collect::<BTreeSet<_>>() {
            let text =
                format!("the recording holds the nodes' var `{name}`; if it is secret, move it to `secrets`");
            self.fleet.outlet.warn(None, text);
        }
    }

    /// A module under review may use a node or a kind that the recorded one didn't.
    async fn look_around(&self) {
        let nodes = self.fleet.nodes().iter().filter(|node| node.reach != Reach::None);
        let unseen: Vec<_> = nodes
            .filter(|node| !lock(&self.notes).contains_key(&question::key(&question::home(&node.name))))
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
            let whole =
                |text: &[u8], was_cut| Bytes(crate::secrets::whole_lines(text, was_cut, usize::MAX).to_vec());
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
        if let Ok(Some(Seen { metadata, sha256: Some(_), content: None, .. })) = &seen
            && metadata.size <= GUESSABLE_BYTES
        {
            let peek = Look { digest: false, content_up_to: Some(GUESSABLE_BYTES), ..look };
            let content = self.live.look(spot, peek).await?.and_then(|seen| seen.content);
            lock(&self.peeked).insert(question::key(&question), content.unwrap_or_default());
        }
        let earlier =
            lock(&self.notes).get(&question::key(&question)).and_then(|seen| seen.answer.clone().ok());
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
            self.fleet.vault.hide_if_short(output, "derived");
        }
        let _ = self.note(question::derived(how, input), Ok(()), |()| Bytes(output.to_vec()));
    }

    fn leave_out(&self, sensitive: Sensitive<'_>) {
        let (spot, keep) = match sensitive {
            Sensitive::File(spot) => (spot, Keep::Metadata),
            Sensitive::ReplacedFile { spot, old, new } => {
                self.note_earlier(old, new);
                (spot, Keep::Difference)
            }
            Sensitive::Object(path) => {
                lock(&self.hidden_objects).insert(path);
                return;
            }
            Sensitive::ReplacedObject { old, new } => {
                let [before, after] = [old, new].map(|object| Vec::from_iter(strings(object)).join("\n"));
                self.note_earlier(before.as_bytes(), after.as_bytes());
                let staying: HashSet<_> = strings(new).collect();
                for text in strings(old).filter(|text| !staying.contains(text)) {
                    lock(&self.replaced).insert(text.to_owned());
                }
                return;
            }
        };
        if let Spot::Node { node, path, .. } = spot {
            let key = Self::file_key(&lock(&self.notes), node, path);
            lock(&self.hidden_files).entry(key).and_modify(|kept| *kept = keep.max(*kept)).or_insert(keep);
        }
    }

    async fn close(&self) -> Result<()> {
        self.look_around().await;
        // Even a secret that nothing used may stand in a file that the plan read.
        let mut secrets = BTreeMap::new();
        for name in self.fleet.environment().secrets.keys() {
            let text = self.fleet.vault.declared_text(name).await;
            let text = text.map_err(|error| {
                error.context("nothing was saved, since a recording must know every secret to hide it")
            })?;
            secrets.insert(name.clone(), Bytes(text.to_vec()));
        }
        let mut nodes = self.fleet.nodes().to_vec();
        let observations = self.redact(&mut secrets, &mut nodes);
        self.warn_of_plain_credentials(&nodes);
        let environment = self.fleet.environment().name.clone();
        super::save(&self.folder, &RecordingFile { environment, nodes, secrets, observations })
    }
}

fn strings(json: &Json) -> Box<dyn Iterator<Item = &str> + '_> {
    match json {
        Json::Array(items) => Box::new(items.iter().flat_map(strings)),
        Json::Object(fields) => Box::new(fields.values().flat_map(strings)),
        _ => Box::new(json.as_str().into_iter()),
    }
}

/// An earlier secret that was found in its own place may stand in others too, such as a command's output.
fn learn(redactor: &mut Redactor, Observation { question, answer }: &Observation, keep: Option<Keep>) {
    let Ok(answer) = answer else { return };
    if keep.is_some()
        && let Ok(Bytes(content)) = Bytes::deserialize(&answer["content"])
    {
        redactor.add(&content, EARLIER, Trust::Found);
    }
    if question::is_about_secrets(question) {
        let secrets = answer["json"]["items"].as_array().into_iter().flatten().chain([&answer["json"]]);
        for text in secrets.flat_map(|secret| strings(&secret["data"])).flat_map(|text| STANDARD.decode(text))
        {
            redactor.add(&text, Origin::KUBERNETES, Trust::Found);
        }
    }
}

/// A join is kept only if its result was hidden otherwise than its parts, as a replay could not work that out.
fn is_plain_join(Observation { question, answer }: &Observation) -> bool {
    let bytes =
        |json: &Json| Bytes::deserialize(json).unwrap_or_default().0.into_iter().filter(|byte| *byte != 0);
    question["how"] == JOIN && answer.as_ref().is_ok_and(|joined| bytes(joined).eq(bytes(&question["of"])))
}
