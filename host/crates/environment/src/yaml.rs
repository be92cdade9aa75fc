//! YAML, and so JSON, to a [`Tree`]. Scalars keep their spelling.

use std::collections::HashMap;
use std::path::Path;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use crate::budget::{Budget, check_depth};
use crate::problems::{Problem, Problems, quoted};
use crate::source::Source;
use crate::{Entry, Kind, Location, Map, Tree};

const MAX_ALIASED_VALUES: usize = 1_000_000;
/// In one file. Each takes some hundred bytes of memory, however short it is.
const MAX_VALUES: usize = 500_000;
const MAX_INVENTORY_VALUES: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Garboard,
    /// `yes` and `no` are booleans, and the tags `!unsafe` and `!vault` are known.
    Ansible,
}

impl Tree {
    /// One file of at most this size, as it is, with no `extends` or vars. An empty file is null, and every error is `invalid`.
    /// Its relative paths start in the absolute `folder`.
    pub fn load(path: &Path, mebibytes: usize, folder: &Path) -> garboard_effect::Result<Self> {
        let (mut source, mut problems) = (Source::read(path, None)?, Problems::default());
        source.whole = Location::whole(&source.whole.file, folder);
        match parse(source.within(mebibytes)?, Dialect::Garboard, &mut problems) {
            Ok(tree) => problems.finish().map(|_| tree),
            Err(problem) => Err(problems.end_with(problem)),
        }
    }
}

/// An empty file is null. Problems that leave the rest readable go to `problems`.
pub(crate) fn parse(source: &Source, dialect: Dialect, problems: &mut Problems) -> Result<Tree, Problem> {
    let mut builder = Builder {
        events: Parser::new_from_str(&source.text),
        source,
        dialect,
        problems,
        anchors: HashMap::new(),
        values: 0,
        budget: Budget::new(MAX_ALIASED_VALUES, "aliases"),
    };
    let mut document = Tree::new(&source.whole.at(1, 1), Kind::Null);
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(document),
            (Event::DocumentStart { .. }, at) => match builder.value(0)? {
                Some(tree) if !tree.is_null() && document.is_null() => document = tree,
                Some(tree) if !tree.is_null() => {
                    return Err(at.problem("a second YAML document starts here; keep one in each file"));
                }
                _ => {}
            },
            _ => {}
        }
    }
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    source: &'a Source,
    dialect: Dialect,
    problems: &'a mut Problems,
    anchors: HashMap<usize, Tree>,
    values: usize,
    budget: Budget,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Location), Problem> {
        loop {
            let ended = || self.source.whole.problem("the YAML ends too early; is the file complete?");
            let next = self.events.next().ok_or_else(ended)?;
            let (event, span) = next.map_err(|error| syntax_problem(self.source, &error))?;
            let wanted = event.is_node()
                || matches!(
                    event,
                    Event::SequenceEnd { .. }
                        | Event::MappingEnd { .. }
                        | Event::DocumentStart { .. }
                        | Event::StreamEnd { .. }
                );
            if wanted {
                return Ok((event, self.source.whole.at(span.start.line(), span.start.col() + 1)));
            }
        }
    }

    /// The same as `value`, for one that counts against the file's limit: any but a key.
    fn item(&mut self, depth: usize) -> Result<Option<Tree>, Problem> {
        let Some(tree) = self.value(depth)? else { return Ok(None) };
        let limit = if self.dialect == Dialect::Ansible { MAX_INVENTORY_VALUES } else { MAX_VALUES };
        self.values += 1;
        if self.values > limit {
            let advice = "keep large data in a file of its own, for a step or module to read";
            return Err(tree.at.problem(format!("this file has over the limit of {limit} values; {advice}")));
        }
        Ok(Some(tree))
    }

    /// The next value, or `None` at the end of a list or map.
    fn value(&mut self, depth: usize) -> Result<Option<Tree>, Problem> {
        let (event, at) = self.next()?;
        check_depth(depth, &at)?;
        let mut tree = match &event {
            Event::Scalar { value, style, tag, .. } => Tree {
                kind: self.scalar(value, *style, tag.as_deref()),
                at,
                is_blank: tag.is_none() && matches!(style, ScalarStyle::Plain { implicit: true, .. }),
            },
            Event::SequenceStart { .. } => {
                let items = std::iter::from_fn(|| self.item(depth + 1).transpose());
                Tree::list(&at, items.collect::<Result<_, _>>()?)
            }
            Event::MappingStart { .. } => Tree::map(&at, self.map(depth + 1)?),
            Event::Alias { anchor_id, .. } => {
                let circular = || at.problem("this alias is inside its own anchor; move it out");
                let tree = self.anchors.get(anchor_id).ok_or_else(circular)?;
                self.budget.copy(tree, depth, &at)?;
                return Ok(Some(tree.clone()));
            }
            _ => return Ok(None),
        };
        if let Some(tag) = event.tag().filter(|tag| tag.core_suffix().is_none()) {
            match (self.dialect, tag.original().as_str()) {
                (Dialect::Ansible, "!unsafe") => {}
                (Dialect::Ansible, "!vault") => {
                    self.problems.warn(&tree.at, "this vault value is left out; use `secrets` for it");
                    tree.kind = Kind::Null;
                }
                (_, tag) => {
                    let message = format!("{} is a YAML tag; quote text that starts with `!`", quoted(tag));
                    self.problems.add(&tree.at, message);
                    tree.kind = Kind::Broken;
                }
            }
        }
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, tree.clone());
        }
        Ok(Some(tree))
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Kind {
        let plain = match tag.map(Tag::core_suffix) {
            Some(core) => core.is_some_and(|core| core != "str"),
            None => matches!(style, ScalarStyle::Plain { .. }),
        };
        match text {
            _ if !plain => Kind::Text(text.into()),
            "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
            _ => Kind::Plain(text.into()),
        }
    }

    /// A value that is not a key, so that a host called `no` keeps its name.
    fn typed(&self, mut tree: Tree) -> Tree {
        if let (Dialect::Ansible, Kind::Plain(text)) = (self.dialect, &tree.kind) {
            match &**text {
                "yes" | "Yes" | "YES" | "on" | "On" | "ON" => tree.kind = Kind::Plain("true".into()),
                "no" | "No" | "NO" | "off" | "Off" | "OFF" => tree.kind = Kind::Plain("false".into()),
                _ => {}
            }
        }
        tree
    }

    fn map(&mut self, depth: usize) -> Result<Map, Problem> {
        let mut map = Map::new();
        let mut merged = Vec::new();
        while let Some(key) = self.value(depth)? {
            let Some(value) = self.item(depth)? else { break };
            let Some(name) = key.as_str() else {
                let message = "a key must be text; quote it, and write a var as `{ var: NAME }`";
                self.problems.add(&key.at, message);
                continue;
            };
            if matches!(&key.kind, Kind::Plain(text) if &**text == "<<") {
                if value.items().iter().any(|item| item.as_map().is_none()) {
                    self.problems.add(&key.at, "`<<` merges maps; give it a map's alias, or a list of them");
                }
                merged.extend_from_slice(value.items());
            } else if let Some(first) = map.get(name) {
                let (name, line) = (quoted(name), first.key_at.line);
                self.problems.add(&key.at, format!("duplicate key {name}, first on line {line}; keep one"));
            } else {
                map.insert(name.to_owned(), Entry { key_at: key.at.clone(), value: self.typed(value) });
            }
        }
        if merged.is_empty() {
            map.shrink_to_fit();
            return Ok(map);
        }
        // Merged keys come first, since order gives precedence in `overrides`.
        let mut all = Map::new();
        for (key, entry) in merged.iter().flat_map(Tree::entries).filter(|(key, _)| !map.contains_key(*key)) {
            all.entry(key.clone()).or_insert_with(|| entry.clone());
        }
        all.extend(map);
        Ok(all)
    }
}

/// The parser often stops some lines away from a cause that can't be seen, so the usual ones are looked for.
fn syntax_problem(source: &Source, error: &ScanError) -> Problem {
    let (marker, cause) = (error.marker(), error.info());
    let slip = |(number, line): (usize, &str)| {
        let text = line.trim_start_matches(' ');
        let odd_space = |c: char| c.is_whitespace() && !c.is_ascii();
        let after_key = text.split_once(':').map_or("", |(_, value)| value);
        let before_the_error = number <= marker.line();
        let next = if text.starts_with('\t') && cause.contains("tab") && number >= marker.line() {
            "indent with spaces, not tabs"
        } else if before_the_error && (text.starts_with(odd_space) || after_key.starts_with(odd_space)) {
            "replace the non-breaking space on this line with an ordinary one"
        } else if line.starts_with("<<<<<<< ") {
            "finish the merge: this is a conflict marker"
        } else if line.starts_with("```") {
            "remove this Markdown fence"
        } else if before_the_error && text.starts_with("//") {
            "remove this `//` comment, or start it with `#`"
        } else {
            return None;
        };
        Some(source.whole.at(number, 1).problem(format!("this is not valid YAML; {next}")))
    };
    (1..).zip(source.text.lines()).find_map(slip).unwrap_or_else(|| {
        source.whole.at(marker.line(), marker.col() + 1).problem(format!(
            "this is not valid YAML: {cause}; check the indentation and brackets, \
             and quote text that holds `: ` or starts with a symbol"
        ))
    })
}
