//! What a recorder has seen, and how that becomes a recording with nothing private in it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use base64::{Engine, engine::general_purpose::STANDARD};
use garboard_effect::{FileKind, Node};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::file::{Observation, RecordingFile};
use super::fingerprint::Fingerprints;
use super::question::{self, Bytes, Looked, Verdict};
use super::redaction::Markers;
use crate::privacy::{Redactor, is_private};
use crate::secrets::{Needles, Origin, Trust};
use crate::world::{GrantedPath, JOIN, Wanted};

const EARLIER: &str = "earlier";

#[derive(Default)]
pub struct Notes {
    /// By [`question::key`], so that the file's order is stable.
    pub seen: BTreeMap<String, Observation>,
    /// What was read only to be searched for secrets, by the same key.
    pub peeked: HashMap<String, Vec<u8>>,
    /// What a file was compared with, and whether it was the same, by the same key.
    pub compared: HashMap<String, (Wanted, bool)>,
    /// By URL path.
    pub hidden_objects: HashSet<String>,
    /// They reach the redactor only at the end, so that the plan reads as any other.
    pub earlier: BTreeSet<Vec<u8>>,
    /// Strings of objects that may be earlier secrets.
    pub replaced: HashSet<String>,
    /// Whether a file is private, where its mode and content don't decide. By node and absolute path.
    marked_files: HashMap<(String, String), bool>,
}

impl Notes {
    /// Private outranks shown.
    pub fn mark_file(&mut self, granted: &GrantedPath, is_private: bool) {
        if let GrantedPath::Node { node, path, .. } = granted {
            let key = self.file_key(node, path);
            *self.marked_files.entry(key).or_default() |= is_private;
        }
    }

    /// One key for a file, however it is spelt and whoever reads it.
    fn file_key(&self, node: &str, path: &str) -> (String, String) {
        let home = self.seen.get(&question::key(&question::home(node)));
        let home = home.and_then(|seen| seen.answer.as_ref().ok()?.as_str());
        (node.to_owned(), crate::plan::absolute(home.unwrap_or_default(), path))
    }

    /// Whether the answer is a private file. Its content is then hidden wherever else it was seen.
    fn judge_file(&self, redactor: &mut Redactor, key: &str, seen: &Observation) -> Option<bool> {
        let Observation { question, answer, .. } = Some(seen).filter(|it| it.question["ask"] == "file")?;
        let file = Looked::deserialize(answer.as_ref().ok()?).ok()?;
        let content = file.content.as_ref().map(|Bytes(content)| content).or(self.peeked.get(key));
        let marked =
            self.marked_files.get(&self.file_key(question["node"].as_str()?, question["path"].as_str()?));
        let is_private =
            marked.copied().unwrap_or_else(|| is_private(file.metadata.mode, content.map(|it| &it[..])));
        content.filter(|_| is_private).inspect(|content| redactor.learn(content));
        Some(is_private && file.metadata.kind == FileKind::File)
    }

    pub fn redact(
        mut self,
        redactor: &mut Redactor,
        environment: &str,
        mut nodes: Vec<Node>,
        mut secrets: BTreeMap<String, Bytes>,
    ) -> RecordingFile {
        // A replay has markers in place of these. All else that is hidden here, it has plainly or not at all.
        let known = redactor.secrets.clone();
        self.earlier.iter().for_each(|text| redactor.add(text, EARLIER, Trust::Found));
        self.seen.values().for_each(|seen| learn_secrets(redactor, seen));
        let private_files: HashSet<_> = (self.seen.iter())
            .filter(|(key, seen)| self.judge_file(redactor, key, seen) == Some(true))
            .map(|(key, _)| key.clone())
            .collect();

        let (seen, redactor) = (std::mem::take(&mut self.seen), &*redactor);
        let mut with_vars = known.clone();
        let mut markers = Markers::new(redactor, &self.replaced);
        markers.as_replayed(&known, |it| secrets.values_mut().for_each(|text| text.0 = it.hidden(&text.0)));
        nodes.iter_mut().for_each(|node| hide_vars(&mut markers, node));
        markers.marked().for_each(|text| with_vars.add_whole(text, ""));
        // A node's vars come from the recording if an inventory gave them, and else from the environment file.
        let views = [&known, &with_vars];
        let mut hider = Hider { markers, views, fingerprints: Fingerprints::new(environment) };

        let mut observations = Vec::new();
        for (key, mut seen) in seen {
            if self.is_hidden_object(&seen.question) || hider.is_plain_join(&seen) {
                continue;
            }
            match &mut seen.answer {
                Ok(file) if file["metadata"].is_object() => {
                    let peeked = self.peeked.get(&key).filter(|_| file["content"].is_null());
                    let is_private = private_files.contains(&key)
                        || peeked.is_some_and(|content| !redactor.find_in_file(content).is_empty());
                    if hider.markers.hide_file(file, is_private, &known)
                        && let Some((wanted, same)) = self.compared.get(&key)
                    {
                        let fingerprints =
                            hider.of_wanted(seen.question["path"].as_str().unwrap_or_default(), wanted);
                        file["wanted"] = json!(Verdict { fingerprints, same: *same });
                    }
                }
                _ => hider.markers.hide_answer(&mut seen),
            }
            hider.hide_question(&mut seen);
            observations.push(seen);
        }
        RecordingFile { environment: environment.into(), nodes, secrets, observations }
    }

    fn is_hidden_object(&self, question: &Json) -> bool {
        let path = question["path"].as_str().and_then(|path| path.split('?').next());
        question["ask"] == "kubernetes" && path.is_some_and(|path| self.hidden_objects.contains(path))
    }
}

/// Hides what a replay must still find, and leaves it fingerprints to find that by.
struct Hider<'a> {
    markers: Markers<'a>,
    /// The texts that a replay may have markers for.
    views: [&'a Needles; 2],
    fingerprints: Fingerprints,
}

impl Hider<'_> {
    fn hide_question(&mut self, Observation { question, fingerprints, .. }: &mut Observation) {
        let mut asked = Vec::from(self.views.map(|view| {
            let mut asked = question.clone();
            self.markers.as_replayed(view, |markers| markers.hide_question(&mut asked));
            asked
        }));
        asked.dedup();
        self.markers.hide_question(question);
        asked.retain(|asked| asked != question);
        fingerprints.extend(asked.iter().map(|asked| self.fingerprints.of("", &question::substance(asked))));
    }

    fn of_wanted(&mut self, path: &str, Wanted { sha256, content, is_secret }: &Wanted) -> Vec<String> {
        let Some(content) = content else { return vec![self.fingerprints.of(path, sha256)] };
        let marked = self.views.map(|view| self.markers.as_replayed(view, |markers| markers.hidden(content)));
        let forms: BTreeSet<_> = marked.iter().chain((!is_secret).then_some(content)).collect();
        let all: BTreeSet<_> =
            forms.into_iter().map(|form| self.fingerprints.of_content(path, form)).collect();
        all.into_iter().collect()
    }

    /// A join is kept only if its result was hidden otherwise than its parts, as a replay could not work that out.
    fn is_plain_join(&mut self, Observation { question, answer, .. }: &Observation) -> bool {
        let mut marked = |json: &Json| {
            let Bytes(text) = Bytes::deserialize(json).unwrap_or_default();
            let marked = self.markers.as_replayed(self.views[0], |markers| markers.hidden(&text));
            marked.into_iter().filter(|byte| *byte != 0)
        };
        question["how"] == JOIN
            && answer.as_ref().is_ok_and(|joined| marked(joined).eq(marked(&question["of"])))
    }
}

fn hide_vars(markers: &mut Markers, node: &mut Node) {
    let mut vars = Json::from(std::mem::take(&mut node.vars));
    markers.hide(&mut vars);
    markers.hide_named(&mut vars);
    node.vars = serde_json::from_value(vars).unwrap_or_default();
}

pub fn strings(json: &Json) -> Box<dyn Iterator<Item = &str> + '_> {
    match json {
        Json::Array(items) => Box::new(items.iter().flat_map(strings)),
        Json::Object(fields) => Box::new(fields.values().flat_map(strings)),
        _ => Box::new(json.as_str().into_iter()),
    }
}

/// A Secret's data may stand in other places too, such as a command's output.
fn learn_secrets(redactor: &mut Redactor, Observation { question, answer, .. }: &Observation) {
    let Some(answer) = answer.as_ref().ok().filter(|_| question::is_about_secrets(question)) else { return };
    let secrets = answer["json"]["items"].as_array().into_iter().flatten().chain([&answer["json"]]);
    for text in secrets.flat_map(|secret| strings(&secret["data"])).flat_map(|text| STANDARD.decode(text)) {
        redactor.add(&text, Origin::KUBERNETES, Trust::Found);
    }
}
