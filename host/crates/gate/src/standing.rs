//! Where a node stands in a run: whether it has answered, and the follow-ups that it is owed.

use std::collections::{BTreeMap, BTreeSet};

use garboard_effect::Attempts;
use garboard_shell::{Cause, torn_name};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

#[derive(Default)]
pub struct Standing {
    pub recovered: OnceCell<()>,
    pub attempts: Attempts,
    pub owed: Mutex<Owed>,
}

impl Standing {
    /// Whether the node has answered in this run.
    pub fn is_known(&self) -> bool {
        self.recovered.initialized()
    }
}

/// As the node has them, or as a plan would leave them.
#[derive(Default)]
pub struct Owed {
    pub names: BTreeSet<String>,
    /// For those that earlier runs left.
    pub causes: BTreeMap<String, Cause>,
    /// Those noted under an earlier name of the node or in another login's folder, each with that place.
    pub stranded: BTreeSet<(String, String)>,
    /// Those that a stage of this run has asked about, owed or settled.
    pub minded: BTreeSet<String>,
}

impl Owed {
    pub fn has(&mut self, name: &str) -> bool {
        if self.names.remove(&torn_name(name)) {
            self.names.insert(name.to_owned());
        }
        self.minded.insert(name.to_owned());
        self.names.contains(name)
    }

    pub fn add(&mut self, name: &str) {
        self.has(name);
        self.names.insert(name.to_owned());
    }

    pub fn remove(&mut self, name: &str) {
        self.has(name);
        self.names.remove(name);
    }
}
