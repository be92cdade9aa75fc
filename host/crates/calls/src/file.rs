//! Files, as wit/files.wit documents them.

use serde::{Deserialize, Serialize};

use crate::{Command, Value};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct File {
    /// `None` is the operator's machine.
    pub node: Option<String>,
    pub path: String,
    pub sudo: bool,
    pub attributes: Attributes,
    pub owes: Vec<String>,
    pub hide_diff: bool,
    pub show_diff: bool,
    /// What its uploads and downloads pass through.
    pub filter: Option<Box<Command>>,
}

/// What isn't set is left as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Attributes {
    pub mode: Option<u32>,
    pub owner: Option<String>,
    pub group: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum FileChange {
    Write(Value),
    Upload { local_path: String },
    Download { local_path: String },
    MakeDirectory,
    Link { target: String },
    Remove { recursive: bool },
}

/// What stands at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileKind {
    File,
    Directory,
    Symlink,
    /// A device, socket or pipe.
    Other,
}

impl std::fmt::Display for FileKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metadata {
    pub kind: FileKind,
    pub size: u64,
    pub mode: u32,
    pub owner: String,
    pub group: String,
    pub uid: u32,
    pub gid: u32,
    pub target: Option<String>,
}

impl Metadata {
    /// The owner is left empty: it is whoever makes the change.
    pub fn new(kind: FileKind, mode: u32) -> Self {
        let (owner, group) = (String::new(), String::new());
        Self { kind, size: 0, mode, owner, group, uid: u32::MAX, gid: u32::MAX, target: None }
    }
}
