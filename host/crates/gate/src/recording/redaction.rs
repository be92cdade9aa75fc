//! Puts a numbered marker in the place of each secret, and of all that is private, in what was observed.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::file::Observation;
use super::marker::{MARKER_START, is_marker};
use super::question::{self, Bytes, FIXED};
use crate::privacy::{Redactor, is_telling, walk};
use crate::secrets::{Needles, splice};

/// These would help to guess a body.
const TELLING_HEADERS: [&str; 6] =
    ["content-length", "content-md5", "content-digest", "repr-digest", "digest", "etag"];

pub struct Markers<'a> {
    redactor: &'a Redactor,
    /// Strings of objects that may be earlier secrets.
    replaced: &'a HashSet<String>,
    numbers: HashMap<Vec<u8>, usize>,
    /// While set, only these are hidden.
    only: Option<&'a Needles>,
}

impl<'a> Markers<'a> {
    pub fn new(redactor: &'a Redactor, replaced: &'a HashSet<String>) -> Self {
        Self { redactor, replaced, numbers: HashMap::new(), only: None }
    }

    /// Works out how a replay will spell something, if it has markers in place of just these texts.
    pub fn as_replayed<T>(&mut self, marked: &'a Needles, work: impl FnOnce(&mut Self) -> T) -> T {
        self.only = Some(marked);
        let result = work(self);
        self.only = None;
        result
    }

    /// The texts that have got a marker so far.
    pub fn marked(&self) -> impl Iterator<Item = &[u8]> {
        self.numbers.keys().map(Vec::as_slice)
    }

    /// It needs no quoting in YAML, JSON, a URL or a shell, so a document that holds it still parses.
    fn marker(&mut self, text: &[u8]) -> String {
        let next = self.numbers.len() + 1;
        format!("{MARKER_START}{}__", self.numbers.entry(text.to_vec()).or_insert(next))
    }

    pub fn hidden(&mut self, text: &[u8]) -> Vec<u8> {
        let redactor = self.redactor;
        match self.only {
            Some(marked) => marked.replace(text, |_, found| self.marker(found)),
            None => splice(text, redactor.find(text), |_, found| self.marker(found)),
        }
        .into_owned()
    }

    fn hidden_in_file(&mut self, text: &[u8]) -> Vec<u8> {
        match self.only {
            Some(_) => self.hidden(text),
            None => {
                splice(text, self.redactor.find_in_file(text), |_, found| self.marker(found)).into_owned()
            }
        }
    }

    /// The values whose names say that they are private. It comes after any other hiding.
    pub fn hide_named(&mut self, json: &mut Json) {
        if self.only.is_some() {
            return;
        }
        walk(json, &mut |_, value, is_named| {
            if is_named && !value.as_str().is_some_and(|text| self.redactor.is_secrets_name(text)) {
                if value.is_number() {
                    *value = value.to_string().into();
                }
                self.hide_whole(value);
            }
        });
    }

    /// Headers, or a command's variables.
    fn hide_pairs(&mut self, pairs: Option<&mut Json>) {
        for pair in pairs.and_then(Json::as_array_mut).into_iter().flatten() {
            if let Some([Json::String(name), value]) = pair.as_array_mut().map(Vec::as_mut_slice)
                && is_telling(name)
            {
                let mut named = json!({ name.as_str(): value.take() });
                self.hide_named(&mut named);
                *value = named[name.as_str()].take();
            }
        }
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
            Json::String(text) => {
                *text = String::from_utf8_lossy(&self.hidden_in_file(text.as_bytes())).into()
            }
            _ => {}
        }
    }

    pub fn hide_question(&mut self, question: &mut Json) {
        let (is_object, in_secret) = (question["ask"] == "kubernetes", question::is_about_secrets(question));
        for (key, field) in question.as_object_mut().into_iter().flatten() {
            match key.as_str() {
                "body" if is_object => self.hide_object(field, in_secret, false),
                key if FIXED.contains(&key) => continue,
                _ => self.hide(field),
            }
            match key.as_str() {
                "env" | "headers" => self.hide_pairs(Some(field)),
                _ => self.hide_named(field),
            }
        }
    }

    /// Any but a file's.
    pub fn hide_answer(&mut self, Observation { question, answer, .. }: &mut Observation) {
        let (ask, in_secret) =
            (question["ask"].as_str().unwrap_or_default(), question::is_about_secrets(question));
        let answer = match answer {
            Ok(answer) => answer,
            Err(error) => return crate::outlet::redact_error(self.redactor, error),
        };
        match ask {
            "kubernetes" if answer["json"].is_object() => {
                self.hide_object(&mut answer["json"], in_secret, true);
                self.hide_named(&mut answer["json"]);
                answer.get_mut("headers").into_iter().for_each(|warnings| self.hide(warnings));
            }
            "state" => {
                self.hide(answer);
                answer.as_object_mut().into_iter().flatten().for_each(|(_, keys)| self.hide_named(keys));
            }
            "http" => {
                let body = answer["body"].clone();
                self.hide(answer);
                self.hide_pairs(answer.get_mut("headers"));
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

    /// A private file's content stays only if it is one of the `secrets`. Says whether anything was taken out.
    pub fn hide_file(&mut self, file: &mut Json, is_private: bool, secrets: &'a Needles) -> bool {
        self.hide(&mut file["metadata"]["target"]);
        let content = Bytes::deserialize(&file["content"]).ok().map(|Bytes(content)| content);
        let kept = content.as_deref().and_then(|content| match is_private {
            true => Some(self.as_replayed(secrets, |it| it.hidden(content)))
                .filter(|kept| is_marker(kept) || kept.is_empty()),
            false => Some(self.hidden_in_file(content)),
        });
        let is_altered = is_private || kept != content;
        if is_altered {
            // The digest and size of the real content would help to guess it.
            file["sha256"] = Json::Null;
            file["metadata"]["size"] = kept.as_ref().map_or(0, Vec::len).into();
            file["content"] = json!(kept.map(Bytes));
        }
        is_altered
    }
}
