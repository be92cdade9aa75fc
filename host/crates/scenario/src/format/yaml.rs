//! A scenario file as a tree whose values know their lines.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use garboard_effect::{Code, OrCode, Result};
use garboard_environment::{Entry, Kind, Location, Map, Tree};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::place::refuse;

const LARGEST_FILE: usize = 4 << 20;
/// Of the text that the file stands for, with its aliases written out and 16 bytes for each value.
const LARGEST_EXPANDED: usize = 16 << 20;
const DEEPEST: usize = 48;

pub fn read(path: &Path) -> Result<Tree> {
    let mut whole = Location::default();
    whole.file = path.to_string_lossy().into();
    if !path.is_file() {
        return refuse(&whole, "there is no such file; check the path");
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes))
        .or_code(Code::Invalid, &whole)?;
    if bytes.len() > LARGEST_FILE {
        return refuse(&whole, format!("a scenario is at most {} MiB; split it", LARGEST_FILE >> 20));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return refuse(&whole, "this is not UTF-8 text; save the file as UTF-8");
    }
    if let Some(line) = text.lines().position(|line| line.split_once(':').is_some_and(has_hard_space)) {
        whole.line = line + 1;
        whole.column = 1;
        return refuse(&whole, "a no-break space follows this line's `:`; type a plain space");
    }
    Reader { events: Parser::new_from_str(&text), whole, anchors: HashMap::new(), size: 0 }.document()
}

/// As a key has that was pasted from a web page.
fn has_hard_space((key, rest): (&str, &str)) -> bool {
    let is_key = key.trim_start_matches([' ', '-']).chars().all(|c| c.is_ascii_lowercase() || c == '_');
    is_key && rest.starts_with('\u{a0}')
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    whole: Location,
    anchors: HashMap<usize, Tree>,
    size: usize,
}

impl<'a> Reader<'a> {
    fn at(&self, line: usize, column: usize) -> Location {
        let mut at = self.whole.clone();
        (at.line, at.column) = (line, column + 1);
        at
    }

    fn next(&mut self) -> Result<Option<(Event<'a>, Location)>> {
        match self.events.next() {
            None => Ok(None),
            Some(Ok((event, span))) => Ok(Some((event, self.at(span.start.line(), span.start.col())))),
            Some(Err(error)) => {
                let at = self.at(error.marker().line(), error.marker().col());
                refuse(&at, format!("this is not valid YAML: {}", error.info()))
            }
        }
    }

    fn document(mut self) -> Result<Tree> {
        let mut document = None;
        while let Some((event, at)) = self.next()? {
            if matches!(event, Event::DocumentStart { .. })
                && let Some(tree) = self.value(0)?.filter(|tree| !tree.is_null())
                && document.replace(tree).is_some()
            {
                return refuse(&at, "a second YAML document starts here; keep one scenario in each file");
            }
        }
        document.map_or_else(|| refuse(&self.whole, "the scenario is empty; start with `use: MODULE`"), Ok)
    }

    /// `None` at the end of a list or map.
    fn value(&mut self, depth: usize) -> Result<Option<Tree>> {
        let (event, at) = loop {
            match self.next()? {
                None | Some((Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _)) => return Ok(None),
                Some((event, at)) if event.is_node() => break (event, at),
                Some(_) => {}
            }
        };
        if event.tag().is_some_and(|tag| tag.core_suffix() != Some("str")) {
            return refuse(&at, "this is a YAML tag; quote text that starts with `!`");
        }
        self.grow(0, depth, &at)?;
        let kind = match &event {
            Event::Alias { anchor_id, .. } => {
                let Some(tree) = self.anchors.get(anchor_id).cloned() else {
                    return refuse(&at, "this alias is inside its own anchor; move it out");
                };
                self.count_copy(&tree, depth, &at)?;
                return Ok(Some(tree));
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. } => match &**value {
                "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
                text => Kind::Plain(text.into()),
            },
            Event::Scalar { value, .. } => Kind::Text((**value).into()),
            Event::SequenceStart { .. } => {
                let items = std::iter::from_fn(|| self.value(depth + 1).transpose());
                Kind::List(Arc::new(items.collect::<Result<_>>()?))
            }
            _ => Kind::Map(Arc::new(self.map(depth + 1)?)),
        };
        let tree = Tree { at, kind };
        self.anchors.extend(event.anchor_id().map(|anchor| (anchor, tree.clone())));
        Ok(Some(tree))
    }

    fn map(&mut self, depth: usize) -> Result<Map> {
        let (mut map, mut merged) = (Map::default(), Vec::new());
        while let Some(key) = self.value(depth)? {
            let (Some(name), Some(value)) = (key.as_str(), self.value(depth)?) else {
                return refuse(&key.at, "a key must be text; quote text that holds `{`");
            };
            if name == "<<" && value.items().iter().all(|item| item.as_map().is_some()) {
                merged.extend_from_slice(value.items());
            } else if let Some(first) = map.insert(name.into(), Entry { key_at: key.at.clone(), value }) {
                let line = first.key_at.line;
                return refuse(&key.at, format!("duplicate key `{name}`, first on line {line}; keep one"));
            }
        }
        for (key, entry) in merged.iter().flat_map(Tree::entries) {
            map.entry(key.clone()).or_insert_with(|| entry.clone());
        }
        Ok(map)
    }

    fn count_copy(&mut self, tree: &Tree, depth: usize, at: &Location) -> Result<()> {
        let keys: usize = tree.entries().map(|(key, _)| key.len()).sum();
        self.grow(keys + tree.as_str().map_or(0, str::len), depth, at)?;
        let inner = tree.as_list().into_iter().flatten().chain(tree.entries().map(|(_, entry)| &entry.value));
        inner.into_iter().try_for_each(|inner| self.count_copy(inner, depth + 1, at))
    }

    fn grow(&mut self, bytes: usize, depth: usize, at: &Location) -> Result<()> {
        self.size += bytes + 16;
        if depth > DEEPEST {
            return refuse(at, format!("values are nested over {DEEPEST} levels deep; flatten them"));
        }
        if self.size > LARGEST_EXPANDED {
            return refuse(at, format!("this expands to over {} MiB; repeat less", LARGEST_EXPANDED >> 20));
        }
        Ok(())
    }
}
