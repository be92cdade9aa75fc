//! The names of nodes, groups and facts, so that a slip in one is an error and not an answer that never fits.

use std::cell::RefCell;
use std::collections::BTreeSet;

use garboard_effect::{ALL, Result};
use garboard_environment::{Location, Tree, suggest};

use super::place::{Fields, one_of, refuse, text};

pub struct Names {
    nodes: BTreeSet<String>,
    selectors: BTreeSet<String>,
    set: RefCell<BTreeSet<String>>,
    used: RefCell<Vec<(String, Location)>>,
}

pub fn is_path(condition: &str) -> bool {
    condition.starts_with('/') || condition.starts_with("./")
}

impl Names {
    pub fn new(nodes: Option<&Tree>, empty_groups: Option<&Tree>) -> Self {
        let all = || nodes.into_iter().flat_map(Tree::entries);
        let groups =
            all().filter_map(|(_, node)| node.value.get("groups")).chain(empty_groups).flat_map(Tree::items);
        let nodes: BTreeSet<_> = all().map(|(name, _)| name.clone()).collect();
        let selectors =
            groups.filter_map(Tree::as_str).chain([ALL]).map(str::to_owned).chain(nodes.clone()).collect();
        Self { nodes, selectors, set: RefCell::default(), used: RefCell::default() }
    }

    pub fn selector(&self, name: &str, at: &Location, others: &[&str]) -> Result<String> {
        if !self.selectors.contains(name) {
            let known: Vec<_> =
                self.selectors.iter().map(String::as_str).chain(others.iter().copied()).collect();
            one_of(name, at, "node or group", &known)?;
        }
        Ok(name.to_owned())
    }

    /// Without the node that it may start with.
    fn fact(&self, fact: &str, at: &Location) -> Result<String> {
        match fact.split_once('/') {
            None => Ok(fact.to_owned()),
            Some((node, name)) if self.nodes.contains(node) => Ok(name.to_owned()),
            Some(_) => refuse(
                at,
                format!("`{fact}` is no fact; write NAME or NODE/NAME, or in a condition /PATH or ./PATH"),
            ),
        }
    }

    pub fn facts_set(&self, fields: Fields, key: &str) -> Result<Vec<String>> {
        fields.list(key, |tree| {
            let fact = text(tree, "a fact")?;
            self.set.borrow_mut().insert(self.fact(&fact, &tree.at)?);
            Ok(fact)
        })
    }

    pub fn facts_used(&self, fields: Fields, key: &str) -> Result<Vec<String>> {
        fields.list(key, |tree| {
            let fact = text(tree, "a fact")?;
            if key == "clears" || !is_path(&fact) {
                self.used.borrow_mut().push((self.fact(&fact, &tree.at)?, tree.at.clone()));
            }
            Ok(fact)
        })
    }

    pub fn check_facts(self) -> Result<()> {
        let set = self.set.into_inner();
        let Some((fact, at)) = self.used.into_inner().into_iter().find(|(fact, _)| !set.contains(fact))
        else {
            return Ok(());
        };
        let hint = match suggest(&fact, &set) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "add it to a node's `facts` or an answer's `sets`".to_owned(),
        };
        refuse(&at, format!("nothing sets the fact `{fact}`; {hint}"))
    }
}
