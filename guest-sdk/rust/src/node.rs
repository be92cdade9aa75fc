//! A node, and the way to its commands, files and follow-ups.

use std::collections::BTreeMap;

use garboard_calls::{Intent, Place};
use serde::{Deserialize, Serialize};

use crate::{Command, File, Json, Result, sys};

/// How the host gets to a node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reach {
    /// By SSH.
    #[default]
    Ssh,
    /// It is the operator's machine.
    Local,
    /// It has only an API.
    #[serde(other)]
    None,
}

/// A machine of the inventory.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Node {
    /// Its name in the inventory.
    pub name: String,
    /// What the host calls it.
    pub address: String,
    /// What the other nodes call it; `address` unless set.
    pub cluster_address: String,
    /// Such as `control-plane` and `worker`.
    pub groups: Vec<String>,
    /// Its Kubernetes labels.
    pub labels: BTreeMap<String, String>,
    /// Each is `key=value:Effect` or `key:Effect`.
    pub taints: Vec<String>,
    /// Whatever else the inventory says of it.
    pub vars: serde_json::Map<String, Json>,
    /// How the host gets to it.
    pub reach: Reach,
}

impl Node {
    /// A selector is a node's name, a group's, or `all`.
    pub fn matches(&self, selector: &str) -> bool {
        selector == "all" || selector == self.name || self.groups.iter().any(|group| group == selector)
    }

    /// By its group. A node in neither `control-plane` nor `worker` is one if its name starts with `cp-` or
    /// holds `-cp-`.
    pub fn is_control_plane(&self) -> bool {
        let is_in = |group: &str| self.groups.iter().any(|its| its == group);
        let name = self.name.to_lowercase();
        is_in("control-plane") || !is_in("worker") && (name.starts_with("cp-") || name.contains("-cp-"))
    }

    /// The name of its Node object.
    pub fn kubernetes_name(&self) -> String {
        self.name.to_lowercase()
    }

    /// One of `vars`, as a type of your own.
    pub fn var<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.vars.get(name).map(crate::settings::parse).transpose();
        parsed.map_err(|error| error.context(format_args!("the var `{name}` of {}", self.name)))
    }

    /// A command that only looks, and so runs in a plan too. No shell stands before `argv`.
    pub fn observe(&self, argv: impl IntoIterator<Item: AsRef<str>>) -> Command {
        Command::new(Place::Node(self.name.clone()), sys::ON_NODE, Intent::Observe).args(argv)
    }

    /// A command that changes something. A plan withholds it.
    pub fn change(&self, argv: impl IntoIterator<Item: AsRef<str>>) -> Command {
        Command::new(Place::Node(self.name.clone()), sys::ON_NODE, Intent::Change).args(argv)
    }

    /// A POSIX shell script that only looks. Pass data by `arg`, as `$1` and so on, or by `env`.
    pub fn observe_sh(&self, script: &str) -> Command {
        self.observe(["sh", "-c", script, "sh"])
    }

    /// A POSIX shell script that changes something. Pass data by `arg`, as `$1` and so on, or by `env`.
    pub fn change_sh(&self, script: &str) -> Command {
        self.change(["sh", "-c", script, "sh"])
    }

    /// A path on this node. A relative one starts in the login user's home.
    pub fn file(&self, path: impl Into<String>) -> File {
        File::new(Some(self.name.clone()), path.into())
    }

    /// Whether a change of this workflow, in any run, left this follow-up owed.
    pub fn is_owed(&self, follow_up: &str) -> Result<bool> {
        sys::is_owed(&self.name, follow_up)
    }

    /// Notes on the node that a follow-up is owed, before a change that can't: a program's, a request's or
    /// the cluster's.
    pub fn owe(&self, follow_up: &str) -> Result<()> {
        sys::owe(&self.name, follow_up)
    }

    /// Clears a follow-up, once it has succeeded.
    pub fn settle(&self, follow_up: &str) -> Result<()> {
        sys::settle(&self.name, follow_up)
    }

    /// Does a follow-up if it is owed, clears it, and returns whether it was.
    ///
    /// A run that is cut off before the clearing does the work again.
    pub fn if_owed<T>(&self, follow_up: &str, work: impl FnOnce() -> Result<T>) -> Result<bool> {
        let owed = self.is_owed(follow_up)?;
        if owed {
            work()?;
            self.settle(follow_up)?;
        }
        Ok(owed)
    }

    /// Like `if_owed` for one changing command on this node, which then succeeds exactly once.
    pub fn run_if_owed(&self, follow_up: &str, command: Command) -> Result<bool> {
        let owed = self.is_owed(follow_up)?;
        if owed {
            command.settles(follow_up).run()?;
        }
        Ok(owed)
    }
}
