//! One entry of `workflows`.

use std::collections::HashMap;
use std::path::PathBuf;

use garboard_effect::{ALL, Allow, Limits, Node};
use serde_json::Value;

use crate::names::Scope;
use crate::problems::{Problems, quoted};
use crate::reader::each;
use crate::{Entry, Location, Tree, limits, permissions, source};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ModuleSource {
    /// The name after `builtin:`.
    Builtin(String),
    /// A .wasm file or a source folder; absolute, and not yet known to exist.
    Path(PathBuf),
    /// The whole reference, `oci://` included.
    Oci(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Replaces,
    Before,
    After,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placement {
    /// One of the workflow's own groups or stages; `None` is the whole workflow.
    pub part: Option<String>,
    pub relation: Relation,
    pub target: String,
}

#[derive(Debug, Clone)]
pub struct Workflow {
    pub source: ModuleSource,
    /// 64 lower-case hexadecimal digits.
    pub sha256: Option<String>,
    pub id: Option<String>,
    /// `with`, always an object. Each `{"secret": NAME}` in it names a secret that exists.
    pub settings: Value,
    /// Selectors and their settings, in file order.
    pub overrides: Vec<(String, Value)>,
    /// Selectors; `["all"]` unless narrowed.
    pub nodes: Vec<String>,
    pub placement: Vec<Placement>,
    pub skip: Vec<String>,
    pub allow: Allow,
    pub limits: Limits,
    tree: Tree,
}

impl Workflow {
    /// An entry that no file holds, with every default.
    pub fn new(source: ModuleSource) -> Self {
        Self {
            source,
            sha256: None,
            id: None,
            settings: Value::Object(serde_json::Map::new()),
            overrides: Vec::new(),
            nodes: vec![ALL.to_owned()],
            placement: Vec::new(),
            skip: Vec::new(),
            allow: Allow::default(),
            limits: Limits::default(),
            tree: Tree::new(&Location::command_line(), crate::Kind::Null),
        }
    }

    /// Where the value at a JSON pointer below this entry was written, or else its nearest parent.
    pub fn locate(&self, pointer: &str) -> Location {
        self.tree.locate(pointer)
    }

    /// Where its settings have this text, or else where the entry is.
    pub fn locate_text(&self, text: &str) -> Location {
        self.tree.get("with").and_then(|with| with.find_text(text)).unwrap_or(&self.tree.at).clone()
    }

    /// Whether the key at a JSON pointer below this entry has nothing after it, not even `null`.
    pub fn is_blank(&self, pointer: &str) -> bool {
        self.tree.nearest(pointer).0.is_blank
    }

    /// The indexes of the `overrides` that apply: its groups' in file order, then the node's own.
    pub fn overrides_for(&self, node: &Node) -> Vec<usize> {
        let selectors = self.overrides.iter().map(|(selector, _)| selector).enumerate();
        let (own, groups): (Vec<_>, Vec<_>) = selectors
            .filter(|(_, selector)| node.matches(selector))
            .partition(|(_, selector)| **selector == node.name);
        groups.into_iter().chain(own).map(|(index, _)| index).collect()
    }

    /// `settings` with those overrides merged in.
    pub fn settings_for(&self, node: &Node) -> Value {
        let mut settings = self.settings.clone();
        for index in self.overrides_for(node) {
            merge(&mut settings, &self.overrides[index].1, true);
        }
        settings
    }

    /// The entry as written, with those overrides merged into `with`.
    pub(crate) fn resolved_for(&self, node: &Node) -> Tree {
        let mut tree = self.tree.clone();
        let overrides = tree.as_map_mut().and_then(|entry| entry.shift_remove("overrides"));
        for index in self.overrides_for(node) {
            let over = overrides.as_ref().and_then(|all| all.value.get(&self.overrides[index].0));
            tree.merge(&Tree::map_of(&self.tree.at, over.map(|over| ("with", over.clone()))));
        }
        tree
    }
}

/// By the rules of [`Tree::merge`]. The top level is a map of settings, even if its one key is `secret`.
fn merge(below: &mut Value, over: &Value, top: bool) {
    let mergeable = |map: &serde_json::Map<_, Value>| {
        top || map.len() != 1 || !map.get("secret").is_some_and(Value::is_string)
    };
    match (below, over) {
        (Value::Object(below), Value::Null) if mergeable(below) => {}
        (Value::Object(below), Value::Object(over)) if mergeable(below) && mergeable(over) => {
            for (key, value) in over {
                merge(below.entry(key).or_insert(Value::Null), value, false);
            }
        }
        (below, over) => *below = over.clone(),
    }
}

pub(crate) const KEYS: [&str; 12] = [
    "use",
    "sha256",
    "id",
    "with",
    "overrides",
    "nodes",
    "replaces",
    "before",
    "after",
    "skip",
    "allow",
    "limits",
];

/// What tells entries apart before any module is loaded: the id, a bundled module's name, or the source.
pub(crate) fn identity(entry: &Tree) -> Option<String> {
    if let Some(id) = entry.get("id") {
        return id.as_str().map(str::to_owned);
    }
    let module = entry.get("use")?;
    match module.as_str()? {
        text if text.starts_with("oci://") => Some(text.to_owned()),
        text => match text.strip_prefix("builtin:") {
            Some(name) => Some(name.to_owned()),
            None => {
                let path = source::resolve(text, &module.at).ok()?;
                Some(path.canonicalize().unwrap_or(path).to_string_lossy().into_owned())
            }
        },
    }
}

pub(crate) fn read_all(tree: &Tree, scope: &Scope, problems: &mut Problems) -> Vec<Workflow> {
    let mut seen = HashMap::new();
    let mut workflows = Vec::new();
    for entry in tree.items() {
        if let Some(id) = identity(entry)
            && let Some(first) = seen.insert(id.clone(), &entry.at)
        {
            let message = format!("{} is also the workflow at {first}; give each its own `id`", quoted(&id));
            problems.add(&entry.at, message);
        }
        workflows.extend(read(entry, scope, problems));
    }
    workflows
}

fn read(tree: &Tree, scope: &Scope, problems: &mut Problems) -> Option<Workflow> {
    let Some(map) = tree.as_map() else {
        return problems.expected(tree, "a workflow", "a map such as `use: builtin:steps`");
    };
    let before = problems.count();
    problems.keys(tree, "a workflow", &KEYS);
    problems.not_blank(tree, &["nodes", "sha256", "replaces", "before", "after"]);
    let source = match tree.get("use") {
        Some(module) => module_source(module, problems),
        None if problems.count() > before => None,
        None => problems.refuse(
            &tree.at,
            "this workflow needs `use`; to change one of a base file, give both the same `id`",
        ),
    };
    let overrides = tree.get("overrides").map(|it| problems.entries(it, "`overrides`")).unwrap_or_default();
    let overrides = overrides.into_iter().filter_map(|(selector, Entry { key_at, value })| {
        let settings = settings(Some(value), "an override", scope, problems);
        Some((scope.nodes.selector(selector, key_at, problems)?, settings))
    });
    let overrides = overrides.collect();
    let selector =
        |tree: &Tree| scope.nodes.selector(problems.text(tree, "a node or group")?, &tree.at, problems);
    let nodes = if map.contains_key("nodes") { each(tree, "nodes", selector) } else { vec![ALL.to_owned()] };
    Some(Workflow {
        sha256: tree.get("sha256").and_then(|digest| sha256(digest, problems)),
        id: tree.get("id").and_then(|id| problems.name(id, "`id`")),
        settings: settings(tree.get("with"), "`with`", scope, problems),
        overrides,
        nodes,
        placement: placement(tree, problems),
        skip: each(tree, "skip", |stage| problems.text(stage, "a stage to skip").map(str::to_owned)),
        allow: tree.get("allow").map(|it| permissions::allow(it, scope, problems)).unwrap_or_default(),
        limits: tree.get("limits").map_or(scope.limits, |it| limits::read(it, scope.limits, problems)),
        tree: tree.clone(),
        source: source?,
    })
}

fn module_source(tree: &Tree, problems: &mut Problems) -> Option<ModuleSource> {
    let text = problems.text(tree, "`use`")?;
    if let Some(name) = text.strip_prefix("builtin:") {
        return problems
            .name(&Tree::text(&tree.at, name), "the name after `builtin:`")
            .map(ModuleSource::Builtin);
    }
    if text.strip_prefix("oci://").is_some_and(|reference| !reference.is_empty()) {
        return Some(ModuleSource::Oci(text.to_owned()));
    }
    if text.split_once(':').is_some_and(|(scheme, _)| !scheme.contains(['/', '.'])) {
        return problems.expected(tree, "`use`", "builtin:NAME, oci://REFERENCE or a path");
    }
    problems.path(tree, "`use`").map(ModuleSource::Path)
}

fn sha256(tree: &Tree, problems: &mut Problems) -> Option<String> {
    problems.parsed(tree, "`sha256`", "64 hexadecimal digits", |text| {
        let digits = text.strip_prefix("sha256:").unwrap_or(text);
        (digits.len() == 64 && digits.chars().all(|c| c.is_ascii_hexdigit()))
            .then(|| digits.to_ascii_lowercase())
    })
}

fn settings(tree: Option<&Tree>, what: &str, scope: &Scope, problems: &mut Problems) -> Value {
    let Some(tree) = tree else { return Value::Object(serde_json::Map::new()) };
    scope.secrets.check_all(tree, problems);
    problems
        .entries(tree, what)
        .into_iter()
        .map(|(key, entry)| (key.clone(), entry.value.to_json()))
        .collect()
}

/// In file order.
fn placement(tree: &Tree, problems: &mut Problems) -> Vec<Placement> {
    let mut placed = HashMap::new();
    let mut placements = Vec::new();
    for (key, entry) in tree.entries().filter(|(_, entry)| !entry.value.is_null()) {
        let relation = match key.as_str() {
            "replaces" => Relation::Replaces,
            "before" => Relation::Before,
            "after" => Relation::After,
            _ => continue,
        };
        let parts = match entry.value.as_map() {
            Some(parts) => parts.iter().map(|(part, entry)| (Some(part), entry)).collect(),
            None => vec![(None, entry)],
        };
        for (part, Entry { key_at, value }) in parts {
            if let Some(part) = part.filter(|_| value.is_null()) {
                problems.not_blank(&entry.value, &[part]);
                continue;
            }
            if let Some(first) = placed.insert(part, key) {
                let subject = part.map_or_else(|| "this workflow".to_owned(), |part| quoted(part));
                problems.add(key_at, format!("{subject} is placed by both `{first}` and `{key}`; keep one"));
            }
            let expected =
                "a stage or group such as kubeadm/cni, or a map from this workflow's groups to those";
            let word = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            let target = problems.parsed(value, &format!("`{key}`"), expected, word);
            placements.extend(target.map(|target| Placement { part: part.cloned(), relation, target }));
        }
    }
    placements
}
