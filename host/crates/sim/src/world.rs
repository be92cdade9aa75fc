//! All that a simulated world holds. The Rust test kit shows these types to its users.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use garboard_effect::{Code, Result};
use ring::digest::{SHA256, digest};
use serde_json::Value as Json;

use crate::values::Hidden;
use crate::{Cluster, File, Login, Stored};

/// The operator's machine, where a node's name would stand.
pub const OPERATOR: &str = "operator";

/// The nodes, the cluster and the state stores. Handlers keep their state here, never in captured
/// variables, so that a sweep can copy and compare it.
#[derive(Debug, Clone, Default)]
pub struct World<Info> {
    /// By name.
    pub nodes: BTreeMap<String, Machine<Info>>,
    /// The operator's machine.
    pub operator: Machine<Info>,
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
    pub(crate) hidden: Hidden,
    /// A real folder that shows through the operator's home, and is only read.
    pub(crate) real_folder: Option<PathBuf>,
    /// Resolved paths below which it no longer does.
    pub(crate) removed_locally: Vec<String>,
    /// Texts that differ from run to run, and so are left out of comparisons.
    pub(crate) randoms: Vec<String>,
}

/// One machine. Paths are kept as written, less `.` steps; folders above a file exist by themselves.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Machine<Info> {
    /// What the inventory says of it.
    pub info: Info,
    /// By path. A relative one starts in the login user's home.
    pub files: BTreeMap<String, File>,
    /// Whatever handlers keep, such as installed packages and running units.
    pub facts: BTreeMap<String, Json>,
    /// The follow-ups that are owed.
    pub owed: BTreeSet<String>,
    /// Nothing starts on it.
    pub unreachable: bool,
    #[doc(hidden)]
    pub login: Login,
}

impl<Info> Machine<Info> {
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
}

impl<Info> World<Info> {
    /// The node of this name. It panics if there is none.
    #[track_caller]
    pub fn node(&mut self, name: &str) -> &mut Machine<Info> {
        self.nodes.get_mut(name).unwrap_or_else(|| panic!("the bed has no node `{name}`"))
    }

    /// A node, or [`OPERATOR`].
    #[doc(hidden)]
    pub fn machine(&self, name: &str) -> Result<&Machine<Info>> {
        self.nodes.get(name).or((name == OPERATOR).then_some(&self.operator)).ok_or_else(|| no_node(name))
    }

    #[doc(hidden)]
    pub fn machine_mut(&mut self, name: &str) -> Result<&mut Machine<Info>> {
        let operator = (name == OPERATOR).then_some(&mut self.operator);
        self.nodes.get_mut(name).or(operator).ok_or_else(|| no_node(name))
    }

    /// New hex text each time, for a key or a token. A sweep compares where such texts stand, and
    /// not what they are.
    pub fn random(&mut self, letters: usize) -> String {
        let mut text = hex::encode(self.random_bytes(letters.div_ceil(2)));
        text.truncate(letters);
        self.randoms.push(text.clone());
        text
    }

    /// They depend only on how many random texts came before, so that a test goes the same way each time.
    pub(crate) fn random_bytes(&self, count: usize) -> Vec<u8> {
        let block = |index| digest(&SHA256, format!("{} {index}", self.randoms.len()).as_bytes());
        (0..).flat_map(|index: usize| block(index).as_ref().to_vec()).take(count).collect()
    }
}

fn no_node(name: &str) -> garboard_effect::Error {
    Code::Invalid.with(format!("the simulated world has no node {name}"))
}
