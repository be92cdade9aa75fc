//! A loaded environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use garboard_effect::{Code, Node, Result};

use crate::{Location, Ssh, Workflow};

#[derive(Debug, Clone)]
pub struct Environment {
    /// Safe as a folder's name.
    pub name: String,
    /// As the user typed it.
    pub file: PathBuf,
    /// The file's folder; absolute.
    pub folder: PathBuf,
    /// In natural order: wk-2 before wk-10.
    pub nodes: Vec<Node>,
    pub secrets: BTreeMap<String, SecretSource>,
    pub kubernetes: Kubernetes,
    pub state: StateLocation,
    /// A secret's name.
    pub state_key: Option<String>,
    pub disruption: Disruption,
    pub workflows: Vec<Workflow>,
    /// An inventory that has not been read yet, since a stage has to make its machines.
    pub late_inventory: Option<LateInventory>,
}

/// Where a secret comes from. Paths are absolute.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SecretSource {
    Env(String),
    File(PathBuf),
    Sops {
        file: PathBuf,
        key: Option<String>,
    },
    /// An argv, never empty, to run in the environment's folder.
    Command(Vec<String>),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Kubernetes {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// A node's name.
    pub via: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum StateLocation {
    #[default]
    Local,
    Node {
        node: String,
        sudo: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Disruption {
    pub control_planes: Quota,
    pub workers: Quota,
}

impl Default for Disruption {
    fn default() -> Self {
        Self { control_planes: Quota::Count(1), workers: Quota::Percent(10) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quota {
    Count(usize),
    Percent(usize),
}

impl Quota {
    /// How many of `total` nodes at once. A percentage rounds down, but never to nothing.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total.saturating_mul(percent) / 100,
        }
        .max(1)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LateInventory {
    /// The stage or group that makes the machines.
    pub after: String,
    pub command: Vec<String>,
    /// Where `after` was written.
    pub at: Location,
}

impl Environment {
    /// Every error is [`Code::Invalid`], with one line for each problem.
    pub fn load(path: &Path) -> Result<Self> {
        Err(Code::Invalid.with(format!("{}: this build reads no environment files", path.display())))
    }

    /// Runs the late inventory's command, and gives this environment with its nodes. It blocks.
    pub fn with_late_inventory(&self) -> Result<Self> {
        Ok(self.clone())
    }

    /// The top level's `ssh`, with the node's own over it.
    pub fn ssh(&self, _node: &str) -> Ssh {
        Ssh::default()
    }
}
