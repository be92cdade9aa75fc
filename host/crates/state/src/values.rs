//! What workflows keep between runs.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use garboard_effect::Result;
use serde::{Deserialize, Serialize};

use crate::{
    backend::{Backend, VALUES},
    format::{Document, decode_whole},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub enum Stored {
    Plain(Vec<u8>),
    /// What [`seal`](crate::seal) made.
    Sealed(Vec<u8>),
}

/// Text stays readable in the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Written {
    Text(String),
    Base64(String),
    Sealed(String),
}

impl From<Stored> for Written {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Plain(bytes) => String::from_utf8(bytes)
                .map_or_else(|other| Self::Base64(BASE64_STANDARD.encode(other.as_bytes())), Self::Text),
            Stored::Sealed(bytes) => Self::Sealed(BASE64_STANDARD.encode(bytes)),
        }
    }
}

impl TryFrom<Written> for Stored {
    type Error = base64::DecodeError;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        Ok(match written {
            Written::Text(text) => Self::Plain(text.into()),
            Written::Base64(text) => Self::Plain(BASE64_STANDARD.decode(text)?),
            Written::Sealed(text) => Self::Sealed(BASE64_STANDARD.decode(text)?),
        })
    }
}

impl Stored {
    pub fn bytes(&self) -> &[u8] {
        let (Self::Plain(bytes) | Self::Sealed(bytes)) = self;
        bytes
    }
}

/// Namespaces of keys.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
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

/// values.json.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ValuesFile {
    /// The run that made the file. It differs once a node has been wiped and used again.
    pub first_run: String,
    pub last_run: String,
    pub values: Values,
}

impl Document for ValuesFile {
    const FORMAT: u32 = 1;
}

impl ValuesFile {
    pub async fn read(backend: &dyn Backend) -> Result<Option<Self>> {
        let Some(bytes) = backend.read(VALUES).await? else { return Ok(None) };
        let hint = "restore it from a backup, or move it away to start with no stored values";
        decode_whole(&bytes).map(Some).map_err(|unreadable| unreadable.at(&backend.location(VALUES), hint))
    }
}
