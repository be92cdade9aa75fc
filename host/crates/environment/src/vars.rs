//! Puts the value of each `{ var: NAME }` in its place.

use std::collections::HashMap;

use crate::budget::{Budget, check_depth};
use crate::problems::{Problem, Problems, quoted};
use crate::{Entry, Kind, Location, Map, Tree};

const MAX_SUBSTITUTED_VALUES: usize = 1_000_000;

pub(crate) struct Vars<'a> {
    written: &'a Tree,
    resolved: HashMap<String, Tree>,
    /// The vars that are being resolved, outermost first.
    chain: Vec<String>,
    budget: Budget,
    problems: &'a mut Problems,
}

impl<'a> Vars<'a> {
    pub fn new(written: &'a Tree, problems: &'a mut Problems) -> Self {
        let budget = Budget::new(MAX_SUBSTITUTED_VALUES, "vars");
        Self { written, resolved: HashMap::new(), chain: Vec::new(), budget, problems }
    }

    /// A substituted value keeps the place where its var was written.
    pub fn substitute(&mut self, tree: &Tree) -> Result<Tree, Problem> {
        Ok(self.changed(tree, 0)?.unwrap_or_else(|| tree.clone()))
    }

    /// `None` if there is no var in it, so that most of a large tree is never copied.
    fn changed(&mut self, tree: &Tree, depth: usize) -> Result<Option<Tree>, Problem> {
        check_depth(depth, &tree.at)?;
        if let Some(name) = tree.reference("var") {
            let value = self.value(name, &tree.at, depth)?;
            self.budget.copy(&value, depth, &tree.at)?;
            return Ok(Some(value));
        }
        match &tree.kind {
            Kind::List(items) => {
                let mut copy: Option<Vec<Tree>> = None;
                for (index, item) in items.iter().enumerate() {
                    if let Some(item) = self.changed(item, depth + 1)? {
                        copy.get_or_insert_with(|| items.to_vec())[index] = item;
                    }
                }
                Ok(copy.map(|items| Tree::list(&tree.at, items)))
            }
            Kind::Map(map) => {
                let mut copy: Option<Map> = None;
                for (index, Entry { value, .. }) in map.values().enumerate() {
                    if let Some(value) = self.changed(value, depth + 1)? {
                        copy.get_or_insert_with(|| Map::clone(map))[index].value = value;
                    }
                }
                Ok(copy.map(|map| Tree::map(&tree.at, map)))
            }
            _ => Ok(None),
        }
    }

    fn value(&mut self, name: &str, at: &Location, depth: usize) -> Result<Tree, Problem> {
        if let Some(value) = self.resolved.get(name) {
            return Ok(value.clone());
        }
        let Some(entry) = self.written.as_map().and_then(|vars| vars.get(name)) else {
            let known = self.written.entries().map(|(name, _)| name);
            let hint = self.problems.hint(name, known, "add it under `vars`");
            self.problems.add(at, format!("there is no var {}; {hint}", quoted(name)));
            return Ok(Tree::new(at, Kind::Broken));
        };
        if let Some(start) = self.chain.iter().position(|outer| outer == name) {
            let cycle = self.chain[start..].join(" → ");
            self.problems.add(at, format!("vars form a cycle: {cycle} → {name}; give one of them a value"));
            return Ok(Tree::new(at, Kind::Broken));
        }
        self.chain.push(name.to_owned());
        let value = self.changed(&entry.value, depth + 1)?.unwrap_or_else(|| entry.value.clone());
        self.chain.pop();
        self.resolved.insert(name.to_owned(), value.clone());
        Ok(value)
    }
}
