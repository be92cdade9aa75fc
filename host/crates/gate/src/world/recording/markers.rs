//! Puts a numbered marker in the place of each secret in what was observed.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::question::{self, Bytes};
use super::{MARKER_START, Observation};
use crate::secrets::Redactor;

/// The fields of a question that hold only Garboard's own words, or names from the environment.
const FIXED: [&str; 8] = ["ask", "node", "on", "via", "ssh_options", "method", "type", "how"];
/// These would help to guess a body.
const TELLING_HEADERS: [&str; 6] =
    ["content-length", "content-md5", "content-digest", "repr-digest", "digest", "etag"];

/// How much of a file is kept, where that is less than its content without the known secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    Metadata,
    /// That it differs from what the workflow wants.
    Difference,
}

pub struct Markers<'a> {
    redactor: &'a Redactor,
    /// Strings of objects that may be earlier secrets.
    replaced: &'a HashSet<String>,
    numbers: HashMap<Vec<u8>, usize>,
}

impl<'a> Markers<'a> {
    pub fn new(redactor: &'a Redactor, replaced: &'a HashSet<String>) -> Self {
        Self { redactor, replaced, numbers: HashMap::new() }
    }

    /// It needs no quoting in YAML, JSON, a URL or a shell, so a document that holds it still parses.
    fn marker(&mut self, text: &[u8]) -> String {
        let next = self.numbers.len() + 1;
        format!("{MARKER_START}{}__", self.numbers.entry(text.to_vec()).or_insert(next))
    }

    pub fn hidden(&mut self, text: &[u8]) -> Vec<u8> {
        self.redactor.replace(text, |_, found| self.marker(found)).into_owned()
    }

    pub fn hide(&mut self, json: &mut Json) {
        if let Ok(Bytes(text)) = Bytes::deserialize(&*json) {
            *json = json!(Bytes(self.hidden(&text)));
        } else if let Json::Array(items) = json {
            items.iter_mut().for_each(|item| self.hide(item));
        } else if let Json::Object(fields) = json {
            fields.values_mut().for_each(|field| self.hide(field));
        }
    }

    /// Every string goes, however short. White space around it stays, as it does around any secret.
    fn hide_whole(&mut self, json: &mut Json) {
        match json {
            Json::String(text) if !text.trim_ascii().is_empty() => {
                *text = text.replacen(text.trim_ascii(), &self.marker(text.trim_ascii().as_bytes()), 1);
            }
            Json::Array(items) => items.iter_mut().for_each(|item| self.hide_whole(item)),
            Json::Object(fields) => fields.values_mut().for_each(|field| self.hide_whole(field)),
            _ => {}
        }
    }

    /// A Kubernetes document. `in_secret` is for a Secret, a list of them, or a patch to one.
    fn hide_object(&mut self, json: &mut Json, in_secret: bool, is_answer: bool) {
        match json {
            Json::Array(items) => {
                items.iter_mut().for_each(|item| self.hide_object(item, in_secret, is_answer))
            }
            Json::Object(fields) => {
                for (mut key, mut field) in std::mem::take(fields) {
                    if in_secret && matches!(key.as_str(), "data" | "stringData" | "value") {
                        self.hide_whole(&mut field);
                    } else if !matches!(key.as_str(), "apiVersion" | "kind") {
                        self.hide_object(&mut field, in_secret, is_answer);
                    }
                    // A short secret would garble the names of fields.
                    if key.len() >= crate::secrets::FRAGMENT {
                        key = String::from_utf8_lossy(&self.hidden(key.as_bytes())).into_owned();
                    }
                    fields.insert(key, field);
                }
            }
            Json::String(text) if is_answer && self.replaced.contains(text) => self.hide_whole(json),
            _ => self.hide(json),
        }
    }

    pub fn hide_observation(
        &mut self,
        Observation { question, answer }: &mut Observation,
        keep: Option<Keep>,
    ) {
        let ask = question["ask"].as_str().unwrap_or_default().to_owned();
        let in_secret = question::is_about_secrets(question);
        for (key, field) in question.as_object_mut().into_iter().flatten() {
            match key.as_str() {
                "body" if ask == "kubernetes" => self.hide_object(field, in_secret, false),
                key if FIXED.contains(&key) => {}
                _ => self.hide(field),
            }
        }
        let answer = match answer {
            Ok(answer) => answer,
            Err(error) => return crate::outlet::redact_error(self.redactor, error),
        };
        match ask.as_str() {
            "file" | "link" if !answer.is_null() => self.hide_file(answer, keep),
            "kubernetes" if answer["json"].is_object() => {
                self.hide_object(&mut answer["json"], in_secret, true)
            }
            "http" => {
                let body = answer["body"].clone();
                self.hide(answer);
                let is_altered = body != answer["body"];
                if let Some(headers) =
                    answer.get_mut("headers").and_then(Json::as_array_mut).filter(|_| is_altered)
                {
                    headers.retain(|header| TELLING_HEADERS.iter().all(|name| header[0] != *name));
                }
            }
            _ => self.hide(answer),
        }
    }

    fn hide_file(&mut self, file: &mut Json, keep: Option<Keep>) {
        self.hide(&mut file["metadata"]["target"]);
        let content = Bytes::deserialize(&file["content"]).ok().map(|Bytes(content)| content);
        let kept = match keep {
            Some(Keep::Metadata) => None,
            Some(Keep::Difference) => {
                Some(self.marker(&[b"\0", content.as_deref().unwrap_or_default()].concat()).into())
            }
            None => content.as_deref().map(|content| self.hidden(content)),
        };
        if keep.is_some() || kept != content {
            // The digest and size of the real content would help to guess it.
            file["sha256"] = Json::Null;
            if let Some(kept) = &kept {
                file["metadata"]["size"] = kept.len().into();
            }
            file["content"] = json!(kept.map(Bytes));
        }
    }
}
