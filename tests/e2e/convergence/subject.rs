//! One object under test, and all that has been done to it.

use std::fmt::Write;

use serde_json::Value as Json;

use super::{
    choices::{Choices, below},
    judge::{difference, yaml},
    kinds::{KINDS, Kind},
};

pub const NAMESPACE: &str = "convergence";
/// It stays empty, so a dry run there shows what a fresh apply gives.
pub const EMPTY_NAMESPACE: &str = "convergence-fresh";

pub struct Subject {
    pub number: usize,
    pub name: String,
    kind: &'static Kind,
    seed: u64,
    edition: usize,
    /// Who did what, with the edition of that time.
    history: Vec<(String, usize)>,
}

impl Subject {
    pub fn new(seed: u64, number: usize) -> Self {
        let kind = &KINDS[number % KINDS.len()];
        let name = format!("{}-{number:05}", kind.name.to_lowercase());
        Self {
            number,
            name,
            kind,
            seed: below((seed, number), usize::MAX) as u64,
            edition: 0,
            history: Vec::new(),
        }
    }

    /// A choice of what happens to it in a round.
    pub fn draw(&self, round: usize, what: &str, bound: usize) -> usize {
        below((self.seed, round, what), bound)
    }

    pub fn edit(&mut self) {
        self.edition += 1;
    }

    pub fn note(&mut self, what: String) {
        self.history.push((what, self.edition));
    }

    pub fn manifest(&self) -> Json {
        self.manifest_of(self.edition)
    }

    /// The same manifest, for an object that doesn't exist.
    pub fn twin(&self) -> Json {
        self.written(EMPTY_NAMESPACE, &self.twins_name(), self.edition)
    }

    pub fn twins_name(&self) -> String {
        format!("{}-fresh", self.name)
    }

    /// Each step, with how its manifest differs from the one before.
    pub fn history(&self) -> String {
        let (mut text, mut last) = (String::new(), String::new());
        for (what, edition) in &self.history {
            let manifest = yaml(&self.manifest_of(*edition));
            write!(text, "* {what}\n{}", difference(&last, &manifest)).unwrap();
            last = manifest;
        }
        text
    }

    fn manifest_of(&self, edition: usize) -> Json {
        self.written(NAMESPACE, &self.name, edition)
    }

    /// Whether its workflow had another id. That is told from another environment by a field in common.
    pub fn has_older_manager(&self) -> bool {
        self.number % 5 == 3
    }

    fn written(&self, namespace: &str, name: &str, edition: usize) -> Json {
        let mut manifest = self.kind.manifest(namespace, name, &Choices::new(self.seed, edition));
        if self.has_older_manager() {
            manifest["metadata"]["labels"]["in-common"] = "kept".into();
        }
        manifest
    }
}
