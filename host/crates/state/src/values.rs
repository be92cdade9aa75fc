//! What workflows keep between runs.

use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stored {
    Plain(Vec<u8>),
    /// What [`seal`](crate::seal) made.
    Sealed(Vec<u8>),
}

impl Stored {
    pub fn bytes(&self) -> &[u8] {
        let (Self::Plain(bytes) | Self::Sealed(bytes)) = self;
        bytes
    }
}

/// Namespaces of keys.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Values(BTreeMap<String, BTreeMap<String, Stored>>);

impl Values {
    pub fn get(&self, namespace: &str, key: &str) -> Option<&Stored> {
        self.0.get(namespace)?.get(key)
    }

    /// `None` deletes the key. Returns what it held.
    pub fn set(&mut self, namespace: &str, key: &str, value: Option<Stored>) -> Option<Stored> {
        if let Some(value) = value {
            return self.0.entry(namespace.into()).or_default().insert(key.into(), value);
        }
        let keys = self.0.get_mut(namespace)?;
        let old = keys.remove(key);
        if keys.is_empty() {
            self.0.remove(namespace);
        }
        old
    }

    /// Sorted.
    pub fn keys(&self, namespace: &str) -> impl Iterator<Item = &str> {
        self.0.get(namespace).into_iter().flat_map(|keys| keys.keys().map(String::as_str))
    }

    /// Sorted. None is empty.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The bytes of all its keys and values.
    pub fn size(&self, namespace: &str) -> usize {
        self.0.get(namespace).into_iter().flatten().map(|(key, value)| key.len() + value.bytes().len()).sum()
    }
}
