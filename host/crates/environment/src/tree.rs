//! Values that know where they were written.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Number, Value};

use crate::Location;

/// Cloning is cheap: copies share their lists and maps.
#[derive(Debug, Clone)]
pub struct Tree {
    pub at: Location,
    pub kind: Kind,
    /// It is null since nothing at all was written, as when a key's items are commented out.
    pub is_blank: bool,
}

#[derive(Debug, Clone)]
pub enum Kind {
    Null,
    /// Written without quotes: text, a number or a boolean, as its use decides.
    Plain(Arc<str>),
    Text(Arc<str>),
    List(Arc<Vec<Tree>>),
    Map(Arc<Map>),
    /// Stands for a value whose problem has been reported. A loaded environment has none.
    Broken,
}

/// In file order.
pub type Map = IndexMap<String, Entry>;

#[derive(Debug, Clone)]
pub struct Entry {
    pub key_at: Location,
    pub value: Tree,
}

impl From<Tree> for Entry {
    fn from(value: Tree) -> Self {
        Self { key_at: value.at.clone(), value }
    }
}

impl Tree {
    pub(crate) fn new(at: &Location, kind: Kind) -> Self {
        Self { at: at.clone(), kind, is_blank: false }
    }

    pub fn text(at: &Location, text: &str) -> Self {
        Self::new(at, Kind::Text(text.into()))
    }

    pub(crate) fn plain(at: &Location, text: &str) -> Self {
        Self::new(at, Kind::Plain(text.into()))
    }

    pub fn list(at: &Location, items: Vec<Self>) -> Self {
        Self::new(at, Kind::List(Arc::new(items)))
    }

    pub fn map(at: &Location, map: Map) -> Self {
        Self::new(at, Kind::Map(Arc::new(map)))
    }

    pub fn map_of<'a>(at: &Location, pairs: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::map(at, pairs.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect())
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    /// A scalar, exactly as it was written.
    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::Plain(text) | Kind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match &self.kind {
            Kind::Map(map) => Some(map),
            _ => None,
        }
    }

    pub(crate) fn as_map_mut(&mut self) -> Option<&mut Map> {
        match &mut self.kind {
            Kind::Map(map) => Some(Arc::make_mut(map)),
            _ => None,
        }
    }

    /// A map's entries; none for any other value.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.as_map().into_iter().flatten()
    }

    /// A list's items. Null is an empty list, and any other value a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::List(items) => items,
            Kind::Null | Kind::Broken => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The value under a key, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.get(key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    /// Where a key stands, if there is nothing after it.
    pub fn blank_key(&self, key: &str) -> Option<&Location> {
        self.as_map()?.get(key).filter(|entry| entry.value.is_blank).map(|entry| &entry.key_at)
    }

    /// The NAME of `{ KEY: NAME }`, as in `{ var: version }` and `{ secret: token }`.
    pub fn reference(&self, key: &str) -> Option<&str> {
        self.as_map().filter(|map| map.len() == 1)?.get(key)?.value.as_str()
    }

    /// Where the value at a JSON pointer was written, or else its nearest parent. A list or map under a key
    /// is found at that key.
    pub fn locate(&self, pointer: &str) -> Location {
        self.nearest(pointer).1.clone()
    }

    /// The value at a JSON pointer, or else its nearest parent, and its place.
    pub(crate) fn nearest(&self, pointer: &str) -> (&Self, &Location) {
        let (mut tree, mut at) = (self, &self.at);
        for step in pointer.split('/').skip(1) {
            let step = step.replace("~1", "/").replace("~0", "~");
            let item = || tree.as_list()?.get(step.parse::<usize>().ok()?);
            (tree, at) = match (tree.as_map().and_then(|map| map.get(&step)), item()) {
                (Some(Entry { value, .. }), _) if value.as_str().is_some() => (value, &value.at),
                (Some(Entry { key_at, value }), _) => (value, key_at),
                (None, Some(item)) => (item, &item.at),
                (None, None) => break,
            };
        }
        (tree, at)
    }

    /// Where this text was first written as a value.
    pub(crate) fn find_text(&self, text: &str) -> Option<&Location> {
        let mut inner = self.as_list().into_iter().flatten().chain(self.entries().map(|(_, it)| &it.value));
        (self.as_str() == Some(text)).then_some(&self.at).or_else(|| inner.find_map(|it| it.find_text(text)))
    }

    /// An unquoted scalar is a number only if that number is written the same way: `1.30` and `0644` are text.
    pub fn to_json(&self) -> Value {
        if let Some(name) = self.reference("secret") {
            return serde_json::json!({ "secret": name });
        }
        match &self.kind {
            Kind::Null | Kind::Broken => Value::Null,
            Kind::Text(text) => Value::from(&**text),
            Kind::Plain(text) => match &**text {
                "true" | "True" | "TRUE" => Value::Bool(true),
                "false" | "False" | "FALSE" => Value::Bool(false),
                text => exact_number(text).map_or_else(|| text.into(), Value::Number),
            },
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Map(map) => map.iter().map(|(key, entry)| (key.clone(), entry.value.to_json())).collect(),
        }
    }

    pub(crate) fn from_json(at: &Location, value: &Value) -> Self {
        match value {
            Value::Null => Self::new(at, Kind::Null),
            Value::String(text) => Self::text(at, text),
            Value::Bool(_) | Value::Number(_) => Self::plain(at, &value.to_string()),
            Value::Array(items) => {
                Self::list(at, items.iter().map(|item| Self::from_json(at, item)).collect())
            }
            Value::Object(map) => {
                Self::map_of(at, map.iter().map(|(key, value)| (key.as_str(), Self::from_json(at, value))))
            }
        }
    }

    /// Maps merge, and null leaves a map as it is. Anything else, a reference too, is replaced.
    pub(crate) fn merge(&mut self, over: &Self) {
        let mergeable = |tree: &Self| {
            tree.as_map().is_some() && tree.reference("secret").or(tree.reference("var")).is_none()
        };
        if !mergeable(self) || !(mergeable(over) || over.is_null()) {
            *self = over.clone();
            return;
        }
        if !over.is_null() {
            self.at = over.at.clone();
        }
        let Some(map) = self.as_map_mut() else { return };
        for (key, entry) in over.entries() {
            match map.get_mut(key) {
                Some(mine) => {
                    mine.key_at = entry.key_at.clone();
                    mine.value.merge(&entry.value);
                }
                None => drop(map.insert(key.clone(), entry.clone())),
            }
        }
    }
}

fn exact_number(text: &str) -> Option<Number> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
        return None;
    }
    text.parse::<Number>().ok().filter(|number| number.to_string() == text)
}
