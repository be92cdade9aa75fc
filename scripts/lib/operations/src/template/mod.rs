//! Jinja templates and expressions, as Ansible reads them.

pub mod results;

use std::collections::BTreeSet;

use crate::prelude::*;

/// The names that every template sees, which no var or result may have.
pub const RESERVED: &[&str] = &["node", "nodes", "facts", "item", "inventory_hostname", "groups", "hostvars"];

/// What a call's templates see: its `vars`, then results, then the node's vars, and the names of [`RESERVED`].
///
/// A mistake is `Invalid`, and names the file, line and node. A result that a plan withheld is `Withheld`.
pub struct Scope;

impl Scope {
    pub fn of(_call: &Call) -> Self {
        Self
    }

    /// For checks before anything connects, where facts, results and the `unknown` names have no value yet. An
    /// answer that depends on one is `Withheld`; a mistake that doesn't is still found.
    pub fn rehearsing(_call: &Call, _unknown: &BTreeSet<String>) -> Self {
        Self
    }

    /// Whether anything so far has used what may differ between nodes.
    pub fn has_depended_on_node(&self) -> bool {
        true
    }

    /// A local template. It is a secret if it prints one.
    pub fn render_file(&self, _path: &str) -> Result<Value> {
        bail!("not written")
    }

    /// The text of a `{ render: TEXT }`. It is a secret if it prints one.
    pub fn render(&self, _text: &str) -> Result<Value> {
        bail!("not written")
    }

    /// The same, but a text that is one `{{ expression }}` keeps its type. A secret is its handle.
    pub fn render_json(&self, _text: &str) -> Result<Json> {
        bail!("not written")
    }

    /// A bare expression, as in `for_each`.
    pub fn evaluate(&self, _expression: &str) -> Result<Json> {
        bail!("not written")
    }

    /// A bare condition, as in `when`.
    pub fn holds(&self, _condition: &str) -> Result<bool> {
        bail!("not written")
    }
}

/// Refuses a template's text, or with `is_expression` a bare expression, that can't be parsed.
pub fn check_syntax(_text: &str, _is_expression: bool) -> Result<()> {
    bail!("not written")
}

/// Refuses a local template that can't be parsed.
pub fn check_file(path: &str) -> Result<()> {
    check_syntax(&File::local(path).read_existing_text()?, false)
}
