//! Builds one document after another from a parser's events: anchors, merges, and the limits on size.

use std::collections::HashMap;

use serde_json::{Map, Value as Json};

use crate::limits::{MOST_COPIED_BYTES, MOST_COPIED_VALUES, MOST_LEVELS, MOST_VALUES};
use crate::problem::{Cause, Position};
use crate::scalar::Scalar;

/// One document.
pub struct Tree {
    pub root: Json,
    pub line: u64,
    /// The root's `items`, whose place there holds an empty list.
    pub items: Vec<Item>,
}

/// An item of what may be a List. It waits for the document's end as JSON text, a tenth of its size as a tree.
pub struct Item {
    pub json: Box<str>,
    pub line: u64,
}

#[derive(Clone)]
enum Node {
    /// Not yet a value, because it may be a key.
    Scalar(Scalar),
    Collection(Json),
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
    levels: usize,
}

enum Key {
    Name(String),
    Merge,
}

enum Content {
    Map(Map<String, Json>, Option<Key>),
    List(Vec<Json>),
    Items(Vec<Item>),
}

/// A map or list whose end is still to come.
struct Open {
    content: Content,
    anchor: Option<String>,
    line: u64,
    size: Size,
}

/// Use one for a whole file. After an error it is of no more use.
#[derive(Default)]
pub struct Builder {
    open: Vec<Open>,
    anchors: HashMap<String, (Node, Size)>,
    items: Vec<Item>,
    root: Option<(Json, u64)>,
    /// In the document so far, or since its last item.
    values: usize,
    /// By anchors and aliases, in the whole file.
    copied: Size,
}

impl Builder {
    pub fn scalar(&mut self, scalar: Scalar, anchor: Option<String>, at: Position) -> Result<(), Cause> {
        let bytes = if let Scalar::Text(text) = &scalar { text.len() } else { 0 };
        self.count(1, 0)?;
        self.add(Node::Scalar(scalar), Size { values: 1, bytes, levels: 0 }, anchor, at.line)
    }

    pub fn start_map(&mut self, anchor: Option<String>, at: Position) -> Result<(), Cause> {
        self.start(Content::Map(Map::new(), None), anchor, at)
    }

    pub fn start_list(&mut self, anchor: Option<String>, at: Position) -> Result<(), Cause> {
        let is_items = matches!(
            &self.open[..],
            [Open { content: Content::Map(_, Some(Key::Name(key))), .. }] if key == "items" && anchor.is_none()
        );
        self.start(if is_items { Content::Items(Vec::new()) } else { Content::List(Vec::new()) }, anchor, at)
    }

    pub fn end(&mut self) -> Result<(), Cause> {
        let Some(Open { content, anchor, line, mut size }) = self.open.pop() else { return Ok(()) };
        size.levels += 1;
        match content {
            Content::Map(map, _) => self.add(Node::Collection(map.into()), size, anchor, line),
            Content::List(list) => self.add(Node::Collection(list.into()), size, anchor, line),
            Content::Items(items) => {
                self.add(Node::Collection(Json::Array(Vec::new())), size, anchor, line)?;
                self.items = items;
                Ok(())
            }
        }
    }

    pub fn alias(&mut self, anchor: &str, at: Position) -> Result<(), Cause> {
        let unknown = "this alias has no anchor that ends above it in the same document; if it is text, put it in quotes";
        let size = self.anchors.get(anchor).ok_or(Cause::Invalid(unknown))?.1;
        self.count_copy(size)?;
        self.count(size.values, size.levels)?;
        self.add(self.anchors[anchor].0.clone(), size, None, at.line)
    }

    /// Gives the document that has just ended.
    pub fn finish(&mut self) -> Option<Tree> {
        self.anchors = HashMap::new();
        self.values = 0;
        self.root.take().map(|(root, line)| Tree { root, line, items: std::mem::take(&mut self.items) })
    }

    fn start(&mut self, content: Content, anchor: Option<String>, at: Position) -> Result<(), Cause> {
        self.count(1, 1)?;
        // From here on the name means this collection, which can't hold itself.
        if let Some(anchor) = &anchor {
            self.anchors.remove(anchor);
        }
        self.open.push(Open { content, anchor, line: at.line, size: Size { values: 1, ..Size::default() } });
        Ok(())
    }

    /// Puts a finished node in the collection that is open.
    fn add(&mut self, node: Node, size: Size, anchor: Option<String>, line: u64) -> Result<(), Cause> {
        // If a node inside this one took the same name, that later anchor stands.
        if let Some(anchor) = anchor.filter(|name| size.levels == 0 || !self.anchors.contains_key(name)) {
            self.count_copy(size)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        let is_in_root = self.open.len() == 1;
        let Some(parent) = self.open.last_mut() else {
            self.root = Some((node.into_value()?, line));
            return Ok(());
        };
        parent.size.values += size.values;
        parent.size.bytes += size.bytes;
        parent.size.levels = parent.size.levels.max(size.levels);
        match &mut parent.content {
            Content::List(list) => list.push(node.into_value()?),
            Content::Items(items) => {
                items.push(Item { json: node.into_value()?.to_string().into(), line });
                self.values = 0;
                crate::check_count(items.len()).map_err(|error| Cause::Limit(error.message))?;
            }
            Content::Map(map, key) => {
                // The later of two equal keys wins, even if a merge brings it.
                let mut set = |name: String, value| {
                    if is_in_root && name == "items" {
                        self.items.clear();
                    }
                    map.insert(name, value);
                };
                match key.take() {
                    None => *key = Some(node.into_key()?),
                    Some(Key::Name(name)) => set(name, node.into_value()?),
                    Some(Key::Merge) => {
                        node.into_merged()?.into_iter().flatten().for_each(|(name, value)| set(name, value));
                    }
                }
            }
        }
        Ok(())
    }

    fn count(&mut self, values: usize, levels: usize) -> Result<(), Cause> {
        self.values += values;
        if self.values > MOST_VALUES {
            return Err(Cause::Limit(format!(
                "an object is over the limit of {MOST_VALUES} keys and values, counting what aliases copy"
            )));
        }
        if self.open.len() + levels > MOST_LEVELS {
            return Err(Cause::Limit(format!(
                "maps and lists are nested past the limit of {MOST_LEVELS} levels"
            )));
        }
        Ok(())
    }

    fn count_copy(&mut self, size: Size) -> Result<(), Cause> {
        self.copied.values += size.values;
        self.copied.bytes += size.bytes;
        if self.copied.values > MOST_COPIED_VALUES || self.copied.bytes > MOST_COPIED_BYTES {
            return Err(Cause::Limit(format!(
                "anchors and aliases copy more than the limit of {MOST_COPIED_VALUES} values or {} MiB for one file",
                MOST_COPIED_BYTES >> 20
            )));
        }
        Ok(())
    }
}

impl Node {
    fn into_value(self) -> Result<Json, Cause> {
        match self {
            Self::Scalar(scalar) => scalar.into_value(),
            Self::Collection(value) => Ok(value),
        }
    }

    fn into_key(self) -> Result<Key, Cause> {
        match self {
            Self::Scalar(Scalar::Merge) => Ok(Key::Merge),
            Self::Scalar(scalar) => scalar.into_key().map(Key::Name),
            Self::Collection(_) => Err(Cause::Invalid(
                "a map or a list is used as a key; if this is a template's placeholder, fill it in or put it in quotes",
            )),
        }
    }

    /// The maps that a merge key brings, the one that wins last.
    fn into_merged(self) -> Result<Vec<Map<String, Json>>, Cause> {
        let values = match self.into_value()? {
            Json::Array(values) => values,
            value => vec![value],
        };
        let as_map = |value| match value {
            Json::Object(map) => Ok(map),
            _ => Err(Cause::Invalid("a merge key takes a map, or a list of maps")),
        };
        values.into_iter().rev().map(as_map).collect()
    }
}
