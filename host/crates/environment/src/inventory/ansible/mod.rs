//! Ansible's inventories: groups and hosts as any of its formats give them.

mod arguments;
mod folders;
mod ini;
mod node;
mod pattern;
mod precedence;
mod structured;

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;

use super::Inventory;
use crate::budget::Budget;
use crate::nodes::MAX_NODES;
use crate::problems::{Problem, Problems, quoted};
use crate::source::Source;
use crate::{Entry, Location, Map, Tree};

pub(super) const VAULT_HEADER: &str = "$ANSIBLE_VAULT;";

/// Hosts in groups, and variables on hosts, counted after ranges and inheritance.
const MAX_VALUES: usize = 3_000_000;
const ALL: usize = 0;
const UNGROUPED: usize = 1;

/// `folder` is where `group_vars` and `host_vars` are.
pub(super) fn read_ini(
    source: &Source,
    folder: Option<&Path>,
    problems: &mut Problems,
) -> Result<Inventory, Problem> {
    let mut hosts = Hosts::new(&source.whole, problems);
    ini::read(source, &mut hosts)?;
    precedence::resolve(hosts, folder)
}

pub(super) fn read_tree(
    tree: &Tree,
    folder: Option<&Path>,
    problems: &mut Problems,
) -> Result<Inventory, Problem> {
    let mut hosts = Hosts::new(&tree.at, problems);
    structured::read(tree, &mut hosts)?;
    precedence::resolve(hosts, folder)
}

struct Hosts<'a> {
    at: Location,
    groups: IndexMap<String, Member>,
    hosts: IndexMap<String, Member>,
    budget: Budget,
    problems: &'a mut Problems,
}

/// A host or a group.
struct Member {
    at: Location,
    /// Indexes of the groups that list it, and where they do.
    parents: BTreeMap<usize, Location>,
    vars: Map,
}

impl Member {
    fn new(at: &Location) -> Self {
        Self { at: at.clone(), parents: BTreeMap::new(), vars: Map::new() }
    }

    /// As in Ansible the later value wins, except where that would decide which machine is changed.
    fn set(&mut self, owner: &str, key: &str, entry: &Entry, problems: &mut Problems) {
        let Some(first) = self.vars.insert(key.to_owned(), entry.clone()) else { return };
        let same_text = first.value.as_str().is_some() && first.value.as_str() == entry.value.as_str();
        if same_text || first.value.to_json() == entry.value.to_json() {
            return;
        }
        let (key_name, owner, line) = (quoted(key), quoted(owner), first.key_at.line);
        let message = format!("{key_name} of {owner} has another value on line {line}; keep one");
        if node::picks_the_machine(key) {
            problems.add(&entry.key_at, message);
        } else {
            problems.warn(&entry.key_at, message);
        }
    }
}

impl<'a> Hosts<'a> {
    fn new(at: &Location, problems: &'a mut Problems) -> Self {
        let groups = ["all", "ungrouped"].map(|name| (name.to_owned(), Member::new(at))).into();
        let budget = Budget::new(MAX_VALUES, "hosts, groups and their variables");
        Self { at: at.clone(), groups, hosts: IndexMap::new(), budget, problems }
    }

    fn group(&mut self, name: &str, at: &Location) -> usize {
        let known = self.groups.get_index_of(name);
        known.unwrap_or_else(|| self.groups.insert_full(name.to_owned(), Member::new(at)).0)
    }

    fn add_child(&mut self, parent: usize, name: &str, at: &Location) -> usize {
        let child = self.group(name, at);
        self.groups[child].parents.insert(parent, at.clone());
        child
    }

    fn set_group_var(&mut self, group: usize, key: &str, entry: &Entry) {
        if let Some((name, group)) = self.groups.get_index_mut(group) {
            group.set(name, key, entry, self.problems);
        }
    }

    /// `pattern` may have ranges and a port.
    fn add_hosts(&mut self, group: usize, pattern: &str, at: &Location, vars: &Map) -> Result<(), Problem> {
        let (names, port) = pattern::expand(pattern).map_err(|cause| at.problem(cause))?;
        // A mention costs far more work than a value.
        self.budget.spend(names.len().saturating_mul(10 + vars.len()), at)?;
        let port = port.map(|port| Entry::from(Tree::plain(at, port)));
        for name in names {
            let host = self.hosts.entry(name.clone()).or_insert_with(|| Member::new(at));
            if let Some(first) = host.parents.insert(group, at.clone()).filter(|first| first != at) {
                let message = format!("{} is already in this group, on line {}", quoted(&name), first.line);
                self.problems.warn(at, message);
            }
            if let Some(port) = port.as_ref().filter(|_| !vars.contains_key("ansible_port")) {
                host.set(&name, "ansible_port", port, self.problems);
            }
            for (key, entry) in vars {
                host.set(&name, key, entry, self.problems);
            }
        }
        if self.hosts.len() > MAX_NODES {
            return Err(at.problem(format!("there are over {MAX_NODES} hosts; check the ranges")));
        }
        Ok(())
    }
}
