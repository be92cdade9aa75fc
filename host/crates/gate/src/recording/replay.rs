//! A recording in place of the world. No node, cluster or program can be reached through it.

use std::sync::Arc;

use async_trait::async_trait;
use garboard_effect::{Answer, Code, Exchange, FileKind, OrCode, Result, Route};
use garboard_shell::{Exit, Look, Note, Recovered, Seen};
use garboard_state::{Stored, Values};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::file::Recording;
use super::question::{self, Answered, Bytes, Exited, Looked, StoredValues};
use crate::world::{Execution, GrantedPath, KubeRequest, OPERATOR, Published, Wanted, World};

pub struct Replay {
    pub recording: Arc<Recording>,
    /// Asked only about files on the operator's machine.
    pub checkout: Arc<dyn World>,
}

impl Replay {
    fn recall<T: DeserializeOwned>(&self, question: Json, subject: &str) -> Result<T> {
        let Recording { answers, private_questions, fingerprints, .. } = &*self.recording;
        let by_fingerprint = || {
            let alike = private_questions.get(&question::outline(&question))?;
            answers.get(alike.get(&fingerprints.of("", &question::substance(&question)))?)
        };
        let answer =
            answers.get(&question::key(&question)).or_else(by_fingerprint).ok_or_else(|| lacks(subject))?;
        serde_json::from_value(answer.clone()?)
            .or_code(Code::Invalid, format_args!("the recording is damaged at {subject}"))
    }
}

fn lacks(subject: &str) -> garboard_effect::Error {
    Code::Withheld.with(format!("the recording lacks {subject}"))
}

#[async_trait]
impl World for Replay {
    async fn recover(&self, node: &str, _claim: bool) -> Result<Recovered> {
        let owed =
            if node == OPERATOR { Default::default() } else { self.recall(question::owed(node), node)? };
        Ok(Recovered { owed, ..Recovered::default() })
    }

    async fn home(&self, node: &str) -> Result<String> {
        self.recall(question::home(node), node)
    }

    async fn run(&self, execution: Execution, _note: Option<Note>) -> Result<Exit> {
        let subject = format!("the result of `{}`", crate::text::shell_words(&execution.invocation.argv));
        let Exited { status, stdout, stderr } = self.recall(question::command(&execution), &subject)?;
        Ok(Exit { status, stdout: stdout.0, stderr: stderr.0, ..Exit::default() })
    }

    async fn look(&self, granted: &GrantedPath, look: Look) -> Result<Option<Seen>> {
        let (node, path, sudo) = match granted {
            // Manifests and the like are part of what is under review, so they come from the checkout.
            GrantedPath::Local(_) => return self.checkout.look(granted, look).await,
            GrantedPath::Node { node, path, sudo } => (node, path, *sudo),
        };
        let question = question::path(if look.follow { "file" } else { "link" }, node, path, sudo);
        let Some(Looked { metadata, sha256, content, .. }) =
            self.recall(question, &format!("{path} on {node}"))?
        else {
            return Ok(None);
        };
        let content = content.map(|Bytes(content)| content);
        let unaltered = content.as_deref().filter(|content| !super::marker::has_marker(content));
        let sha256 = sha256.or_else(|| unaltered.map(garboard_shell::sha256));
        let needs_content = look.content_up_to.is_some_and(|limit| metadata.size <= limit);
        if metadata.kind == FileKind::File
            && (needs_content && content.is_none() || look.digest && !needs_content && sha256.is_none())
        {
            return Err(lacks(&format!("the content of {path} on {node}")));
        }
        Ok(Some(Seen { metadata, sha256, content: content.filter(|_| needs_content), resolved: None }))
    }

    async fn compared(&self, granted: &GrantedPath, wanted: Wanted, _is_same: bool) -> Option<bool> {
        let GrantedPath::Node { node, path, sudo } = granted else { return None };
        let verdict = self.recall::<Looked>(question::path("file", node, path, *sudo), path).ok()?.wanted?;
        let (fingerprints, path) = (self.recording.fingerprints.clone(), path.clone());
        let fingerprint = tokio::task::spawn_blocking(move || match wanted.content {
            Some(content) => fingerprints.of_content(&path, &content),
            None => fingerprints.of(&path, &wanted.sha256),
        });
        match verdict.fingerprints.contains(&fingerprint.await.ok()?) {
            true => Some(verdict.same),
            // The file holds what was wanted then, or else nobody knows what.
            false => verdict.same.then_some(false),
        }
    }

    async fn resolve(&self, node: &str, path: &str, sudo: bool) -> Result<String> {
        self.recall(question::path("resolve", node, path, sudo), &format!("where {path} leads on {node}"))
    }

    async fn entries(&self, granted: &GrantedPath) -> Result<Option<Vec<String>>> {
        match granted {
            GrantedPath::Local(_) => self.checkout.entries(granted).await,
            GrantedPath::Node { node, path, sudo } => self.recall(
                question::path("entries", node, path, *sudo),
                &format!("what is in {path} on {node}"),
            ),
        }
    }

    fn has_recording(&self) -> bool {
        true
    }

    fn publish(&self, _connection: Published) {}

    async fn kube(&self, request: &KubeRequest, _body_limit: usize) -> Result<Answer> {
        let request = request.recorded_as.as_deref().unwrap_or(request);
        let path = request.path.split('?').next().unwrap_or_default();
        let subject = if request.method == "GET" {
            path.to_owned()
        } else {
            format!("the server's dry run of this change to {path}")
        };
        self.recall(question::kube(request), &subject).map(Answered::into_answer)
    }

    async fn http(&self, exchange: Exchange, route: &Route) -> Result<Answer> {
        self.recall(question::http(&exchange, route), &format!("the answer of {}", exchange.url))
            .map(Answered::into_answer)
    }

    async fn values(&self) -> Result<Values> {
        let mut values = Values::default();
        for (namespace, keys) in self.recall::<StoredValues>(question::state(), "the state")? {
            for (key, plain) in keys {
                values.set(
                    &namespace,
                    &key,
                    Some(plain.map_or(Stored::Sealed(Vec::new()), |Bytes(bytes)| Stored::Plain(bytes))),
                );
            }
        }
        Ok(values)
    }

    fn recall_derived(&self, how: &str, input: &[u8]) -> Option<Result<Vec<u8>>> {
        let recalled = self.recall(question::derived(how, input), &format!("a secret (`{how}`)"));
        Some(recalled.map(|Bytes(text)| text))
    }
}
