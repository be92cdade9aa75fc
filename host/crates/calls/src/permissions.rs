//! What a module asks for, and what the operator allows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// As a permission's entry, everything under its key. As an action's name, any action.
pub const ANY: &str = "*";

/// A key of the operator's `allow`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    /// Commands and files on these nodes or groups.
    Exec,
    /// The same as root.
    Sudo,
    /// If given, only these argv prefixes, each written as shell words.
    Commands,
    /// If given, only these folders on nodes.
    Paths,
    /// These namespaces.
    Kubectl,
    /// These kinds that have no namespace.
    ClusterKinds,
    /// These URL prefixes.
    Http,
    /// These programs on the operator's machine.
    Process,
    /// Reading these files and folders on the operator's machine.
    Read,
    /// Writing them.
    Write,
    /// The text of these secrets.
    Reveal,
}

impl std::fmt::Display for Permission {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One thing that a module asks for under a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Want {
    Entry(String),
    /// Whatever the operator wrote at this JSON pointer of the settings. A `*` step is any key or index.
    Setting {
        setting: String,
    },
}

pub type Wanted = BTreeMap<Permission, Vec<Want>>;

/// A workflow's `allow`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Allow {
    /// `allow: requested`.
    Requested,
    /// A key that is left out means "as requested" for a bundled module, and "nothing" for any other.
    Keys(BTreeMap<Permission, Vec<String>>),
}

impl Default for Allow {
    fn default() -> Self {
        Self::Keys(BTreeMap::new())
    }
}

/// What one guest instance may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub memory_bytes: usize,
    /// Time spent running guest code, not waiting for the host.
    pub cpu: std::time::Duration,
    /// One captured output, file or response; and all that an instance prints and reports.
    pub output_bytes: usize,
    /// All of a workflow's keys and values in one store.
    pub state_bytes: usize,
    /// Open resources; and secrets made.
    pub handles: usize,
}

impl Default for Limits {
    fn default() -> Self {
        const MIB: usize = 1 << 20;
        Self {
            memory_bytes: 256 * MIB,
            cpu: std::time::Duration::from_secs(30),
            output_bytes: 32 * MIB,
            state_bytes: 4 * MIB,
            handles: 10_000,
        }
    }
}
