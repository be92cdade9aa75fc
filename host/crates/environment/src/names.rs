//! Checks references to nodes, groups and secrets.

use std::collections::BTreeSet;
use std::path::Path;

use garboard_effect::{ALL, CONTROL_PLANE, Limits, Node, Reach, SECRET_KEY, WORKER};

use crate::problems::{Problems, quoted};
use crate::{Location, Tree};

/// What a workflow's entry may refer to.
pub(crate) struct Scope<'a> {
    pub nodes: &'a NodeNames<'a>,
    pub secrets: &'a SecretNames<'a>,
    pub folder: &'a Path,
    pub limits: Limits,
}

/// The names under `secrets`, whether or not their sources are valid.
#[derive(Default)]
pub(crate) struct SecretNames<'a>(BTreeSet<&'a str>);

impl<'a> SecretNames<'a> {
    pub fn of(root: &'a Tree) -> Self {
        Self(root.get("secrets").into_iter().flat_map(Tree::entries).map(|(name, _)| name.as_str()).collect())
    }

    pub fn check(&self, name: &str, at: &Location, problems: &mut Problems) -> Option<String> {
        if self.0.contains(name) {
            return Some(name.to_owned());
        }
        let hint = problems.hint(name, &self.0, "add it under `secrets`");
        problems.refuse(at, format!("there is no secret {}; {hint}", quoted(name)))
    }

    /// The message never quotes the value, which may be a password.
    pub fn reference(&self, tree: &Tree, what: &str, problems: &mut Problems) -> Option<String> {
        match tree.reference("secret") {
            Some(name) => self.check(name, &tree.at, problems),
            None if matches!(tree.kind, crate::Kind::Broken) => None,
            None => problems.refuse(
                &tree.at,
                format!("{what} must be `{{ secret: NAME }}`, with its source under `secrets`"),
            ),
        }
    }

    /// Checks every reference in a workflow's settings.
    pub fn check_all(&self, tree: &Tree, problems: &mut Problems) {
        if let Some(name) = tree.reference("secret") {
            self.check(name, &tree.at, problems);
        }
        for item in tree.as_list().unwrap_or_default() {
            self.check_all(item, problems);
        }
        for (key, entry) in tree.entries() {
            if key == SECRET_KEY {
                problems.add(&entry.key_at, format!("`{key}` is reserved; write `{{ secret: NAME }}`"));
            }
            self.check_all(&entry.value, problems);
        }
    }
}

pub(crate) const DECLARE: &str =
    "if it is a group that is empty on purpose, list it under the top level's `groups`";

pub(crate) fn no_selector(name: &str, hint: &str) -> String {
    format!("there is no node or group {}; {hint}", quoted(name))
}

pub(crate) struct NodeNames<'a> {
    nodes: &'a [Node],
    selectors: BTreeSet<&'a str>,
    /// Without the inventory's nodes, any name may yet turn out right.
    complete: bool,
}

impl<'a> NodeNames<'a> {
    /// `groups` may have no nodes.
    pub fn new(nodes: &'a [Node], groups: &'a [String], complete: bool) -> Self {
        let mut selectors = BTreeSet::from([ALL, CONTROL_PLANE, WORKER]);
        let of_nodes = nodes.iter().flat_map(|node| node.groups.iter().chain([&node.name]));
        selectors.extend(of_nodes.chain(groups).map(String::as_str));
        Self { nodes, selectors, complete }
    }

    pub fn selector(&self, name: &str, at: &Location, problems: &mut Problems) -> Option<String> {
        if !self.complete || self.selectors.contains(name) {
            return Some(name.to_owned());
        }
        problems.refuse(at, no_selector(name, &problems.hint(name, &self.selectors, DECLARE)))
    }

    /// `None` while any name may yet turn out right.
    pub fn all_selectors(&self) -> Option<BTreeSet<String>> {
        self.complete.then(|| self.selectors.iter().map(|&name| name.to_owned()).collect())
    }

    /// A node that has a shell.
    pub fn reachable(&self, tree: &Tree, what: &str, problems: &mut Problems) -> Option<String> {
        let name = problems.text(tree, what)?;
        let message = match self.nodes.iter().find(|node| node.name == name) {
            Some(node) if node.reach == Reach::None => {
                format!("{what} is `{name}`, which has `ssh: false`; choose a node that can be logged in to")
            }
            None if self.complete => {
                let hint =
                    problems.hint(name, self.nodes.iter().map(|node| &node.name), "give one node's name");
                format!("there is no node {}; {hint}", quoted(name))
            }
            _ => return Some(name.to_owned()),
        };
        problems.refuse(&tree.at, message)
    }
}
