//! The secrets of one run.

use std::collections::BTreeMap;

use crate::{Json, Secret, Value};

/// Captured and derived secrets that are shorter than this are too common a text to search for.
const SHORTEST_SOUGHT: usize = 8;

#[derive(Default, Clone)]
pub struct Entry {
    pub content: Vec<u8>,
    /// Its name in the environment.
    pub name: Option<String>,
    pub holds_guest_text: bool,
}

#[derive(Default)]
pub struct Vault {
    pub run: usize,
    entries: BTreeMap<String, Entry>,
}

impl Vault {
    pub fn add(&mut self, entry: Entry) -> Secret {
        let handle = format!("<secret {} of run {}>", self.entries.len(), self.run);
        self.entries.insert(handle.clone(), entry);
        Secret { handle }
    }

    pub fn keep(&mut self, content: impl Into<Vec<u8>>) -> Secret {
        self.add(Entry { content: content.into(), ..Entry::default() })
    }

    pub fn value(&mut self, content: Vec<u8>, is_secret: bool) -> Value {
        if is_secret { self.keep(content).into() } else { content.into() }
    }

    pub fn entry(&self, secret: &Secret) -> &Entry {
        let stale = || panic!("{} is not a handle of this run; keep secrets by `Store::set`", secret.handle);
        self.entries.get(&secret.handle).unwrap_or_else(stale)
    }

    pub fn bytes(&self, value: &Value) -> Vec<u8> {
        match value {
            Value::Plain(bytes) => bytes.clone(),
            Value::Secret(secret) => self.entry(secret).content.clone(),
        }
    }

    pub fn text(&self, value: &Value) -> String {
        String::from_utf8_lossy(&self.bytes(value)).into_owned()
    }

    /// Puts each secret's text in its handle's place.
    pub fn fill(&self, document: &mut Json) {
        if let Some(handle) = document["$secret"].as_str() {
            *document = self.text(&Secret { handle: handle.into() }.into()).into();
        }
        match document {
            Json::Array(items) => items.iter_mut().for_each(|item| self.fill(item)),
            Json::Object(fields) => fields.values_mut().for_each(|field| self.fill(field)),
            _ => {}
        }
    }

    fn sought(&self) -> impl Iterator<Item = &str> {
        self.entries.values().filter_map(|entry| {
            let text = str::from_utf8(&entry.content).ok()?.trim();
            (text.len() >= if entry.name.is_some() { 1 } else { SHORTEST_SOUGHT }).then_some(text)
        })
    }

    pub fn assert_no_leak(&self, place: &str, text: &str) {
        assert!(
            !self.sought().any(|secret| text.contains(secret)),
            "a secret's text reached {place}: {text}"
        );
        let has_handle = self.entries.keys().any(|handle| text.contains(handle));
        assert!(!has_handle, "a secret's handle reached {place}, where the host doesn't fill it in: {text}");
    }
}
