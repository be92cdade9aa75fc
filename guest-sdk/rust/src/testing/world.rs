//! Everything that a workflow can change.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use sha2::{Digest, Sha256};

use super::Cluster;
use crate::{FileKind, Json, Node};

/// The nodes, the cluster and the state stores. Handlers keep their state here, never in captured
/// variables, so that a sweep can copy and compare it.
#[derive(Debug, Clone, Default)]
pub struct World {
    /// By name.
    pub nodes: BTreeMap<String, FakeNode>,
    /// The operator's machine.
    pub operator: FakeNode,
    /// The Kubernetes API.
    pub cluster: Cluster,
    /// Whatever else handlers share, such as etcd's members.
    pub facts: BTreeMap<String, Json>,
    /// The workflow's durable keys.
    pub durable: BTreeMap<String, Stored>,
    /// The workflow's outputs.
    pub outputs: BTreeMap<String, Stored>,
    /// Other workflows' outputs, by their id.
    pub outputs_of: BTreeMap<String, BTreeMap<String, Stored>>,
    /// The virtual clock. Waits and slow replies advance it.
    pub now: Duration,
    /// Texts that differ from run to run, and so are left out of comparisons.
    pub(super) randoms: Vec<String>,
}

/// A state key's value.
#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    /// Its bytes.
    pub content: Vec<u8>,
    /// Whether the workflow gets it as a handle.
    pub is_secret: bool,
}

/// A file, folder or symlink.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FakeFile {
    /// What it is.
    pub kind: FileKind,
    /// A file's bytes, or a symlink's target.
    pub content: Vec<u8>,
    /// Permission bits.
    pub mode: u32,
    /// `root`, or `ops` for the login user.
    pub owner: String,
    /// Likewise.
    pub group: String,
}

impl FakeFile {
    pub(super) fn new(kind: FileKind, content: Vec<u8>, mode: u32, owner: &str) -> Self {
        Self { kind, content, mode, owner: owner.into(), group: owner.into() }
    }
}

/// One machine. Paths are kept as written, less `.` steps; folders above a file exist by themselves.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct FakeNode {
    /// What the inventory says of it.
    pub info: Node,
    /// By path.
    pub files: BTreeMap<String, FakeFile>,
    /// Whatever handlers keep, such as installed packages and running units.
    pub facts: BTreeMap<String, Json>,
    /// The follow-ups that are owed.
    pub owed: BTreeSet<String>,
    /// Nothing starts on it.
    pub unreachable: bool,
}

pub(super) fn clean(path: &str) -> String {
    let steps: Vec<_> = path.split('/').filter(|step| !matches!(*step, "" | ".")).collect();
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, steps.join("/"))
}

impl FakeNode {
    /// Writes a file: 0644, and root's if its path is absolute.
    pub fn write(&mut self, path: &str, content: impl Into<Vec<u8>>) -> &mut FakeFile {
        let owner = if path.starts_with('/') { "root" } else { "ops" };
        let file = FakeFile::new(FileKind::File, content.into(), 0o644, owner);
        self.files.entry(clean(path)).insert_entry(file).into_mut()
    }

    /// A file's content.
    pub fn text(&self, path: &str) -> Option<String> {
        self.files.get(&self.follow(path)).map(|file| String::from_utf8_lossy(&file.content).into_owned())
    }

    /// Whether anything stands at the path.
    pub fn exists(&self, path: &str) -> bool {
        self.files.contains_key(&clean(path)) || !self.entries(path).is_empty()
    }

    /// The names in a folder, sorted.
    pub fn entries(&self, path: &str) -> Vec<String> {
        let folder = clean(path);
        let prefix = if folder.is_empty() || folder == "/" { folder } else { format!("{folder}/") };
        let names = self.files.keys().filter_map(|path| path.strip_prefix(&prefix)?.split('/').next());
        names.filter(|name| !name.is_empty()).map(String::from).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Removes a path with all below it.
    pub fn remove(&mut self, path: &str) {
        let path = clean(path);
        self.files.retain(|other, _| *other != path && !other.starts_with(&format!("{path}/")));
    }

    /// A fact, or `null`.
    pub fn fact(&self, name: &str) -> &Json {
        self.facts.get(name).unwrap_or(&Json::Null)
    }

    /// Sets a fact; `null` removes it.
    pub fn set(&mut self, name: &str, value: impl Into<Json>) {
        match value.into() {
            Json::Null => self.facts.remove(name),
            value => self.facts.insert(name.into(), value),
        };
    }

    /// Where symlinks at the path's last step lead.
    pub(super) fn follow(&self, path: &str) -> String {
        (0..8).fold(clean(path), |path, _| match self.files.get(&path) {
            Some(link) if link.kind == FileKind::Symlink => {
                let target = String::from_utf8_lossy(&link.content);
                let folder = path.rsplit_once('/').filter(|_| !target.starts_with('/'));
                clean(&folder.map_or(target.to_string(), |(folder, _)| format!("{folder}/{target}")))
            }
            _ => path,
        })
    }
}

impl World {
    /// The node of this name. It panics if there is none.
    #[track_caller]
    pub fn node(&mut self, name: &str) -> &mut FakeNode {
        self.nodes.get_mut(name).unwrap_or_else(|| panic!("the bed has no node `{name}`"))
    }

    /// New hex text each time, for a key or a token. A sweep compares where such texts stand, and
    /// not what they are.
    pub fn random(&mut self, letters: usize) -> String {
        let block = |index: usize| hex::encode(Sha256::digest(format!("{} {index}", self.randoms.len())));
        let text: String =
            (0..).flat_map(|index| block(index).into_bytes()).take(letters).map(char::from).collect();
        self.randoms.push(text.clone());
        text
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.cluster.is_same_as(&other.cluster)
            && (&self.nodes, &self.operator, &self.facts, &self.durable, &self.outputs)
                == (&other.nodes, &other.operator, &other.facts, &other.durable, &other.outputs)
    }

    /// One line for each thing that differs, apart from the clock and random texts.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let (ours, theirs) = (self.snapshot(), other.snapshot());
        let keys: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
        let show = |text: Option<&String>| text.map_or("absent".into(), |text| format!("{text:?}"));
        let differing = keys.into_iter().filter(|key| ours.get(*key) != theirs.get(*key));
        differing
            .map(|key| format!("{key}: {} against {}", show(ours.get(key)), show(theirs.get(key))))
            .collect()
    }

    fn snapshot(&self) -> BTreeMap<String, String> {
        let mut all = Vec::new();
        let machines = self.nodes.iter().map(|(name, node)| (name.as_str(), node));
        for (name, node) in machines.chain([("the operator's machine", &self.operator)]) {
            for (path, FakeFile { kind, content, mode, owner, group }) in &node.files {
                let text = format!("{kind:?} {mode:o} {owner}:{group} {}", content.escape_ascii());
                all.push((format!("{path} on {name}"), text));
            }
            all.extend(
                node.facts.iter().map(|(fact, value)| (format!("fact {fact} on {name}"), value.to_string())),
            );
            all.extend(node.owed.iter().map(|owed| (format!("follow-up {owed} on {name}"), "owed".into())));
            all.push((format!("{name} is unreachable"), node.unreachable.to_string()));
        }
        all.extend(self.facts.iter().map(|(fact, value)| (format!("fact {fact}"), value.to_string())));
        for (store, keys) in [("state", &self.durable), ("output", &self.outputs)] {
            all.extend(
                keys.iter()
                    .map(|(key, kept)| (format!("{store} {key}"), kept.content.escape_ascii().to_string())),
            );
        }
        all.extend(self.cluster.snapshot());
        let mut seen = Vec::new();
        all.iter().map(|(key, text)| (self.masked(key, &mut seen), self.masked(text, &mut seen))).collect()
    }

    /// Numbers the random texts in the order in which they are seen.
    pub(super) fn masked(&self, text: &str, seen: &mut Vec<String>) -> String {
        let (mut masked, mut rest) = (String::new(), text);
        loop {
            let found = self.randoms.iter().filter(|random| random.len() >= 4);
            let found = found.filter_map(|random| Some((rest.find(random.as_str())?, random)));
            let Some((at, random)) = found.min_by_key(|(at, random)| (*at, usize::MAX - random.len())) else {
                return masked + rest;
            };
            let number = seen.iter().position(|earlier| earlier == random).unwrap_or_else(|| {
                seen.push(random.clone());
                seen.len() - 1
            });
            masked += &format!("{}<random {number}>", &rest[..at]);
            rest = &rest[at + random.len()..];
        }
    }
}
