//! Jinja templates and expressions, as Ansible reads them.
//!
//! minijinja runs them, but it can't tell when a value is compared or tested. So each template is first
//! rewritten to pass its values through guards, which catch what is undefined, secret or not known yet.
//!
//! | modules | job |
//! |---|---|
//! | `names`, `facts`, `results` | what a template sees |
//! | `engine`, `source`, `rewrite` | reading, rewriting and running a template, within `limits` |
//! | `operators`, `methods`, `filters` | what a rewritten template calls |
//! | `guards`, `print`, `data` | checking a value before its use; a value as text; as JSON |
//! | `sealed`, `objects`, `errors` | secrets inside text; the values that minijinja lacks; mistakes |

mod data;
mod engine;
mod errors;
mod facts;
mod filters;
mod guards;
mod limits;
mod methods;
mod names;
mod objects;
mod operators;
mod print;
pub mod results;
mod rewrite;
mod sealed;
mod source;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::{names::Names, sealed::Opener, source::Source};
use crate::prelude::*;

/// The names that every template sees, which no var or result may have.
pub const RESERVED: &[&str] = &["node", "nodes", "facts", "item", "inventory_hostname", "groups", "hostvars"];

/// What a call's templates see: its `vars`, then results, then the node's vars, and the names of [`RESERVED`].
///
/// A mistake is `Invalid`, and names the file, line and node. A result that a plan withheld is `Withheld`.
pub struct Scope {
    names: Arc<Names>,
    opener: Opener,
}

impl Scope {
    pub fn of(call: &Call) -> Self {
        Self { names: Names::new(call, None), opener: Opener::new(true) }
    }

    /// For checks before anything connects, where facts, results and the `unknown` names have no value yet. An
    /// answer that depends on one is `Withheld`; a mistake that doesn't is still found. Text that is joined
    /// with a secret is `Withheld` too.
    pub fn rehearsing(call: &Call, unknown: &BTreeSet<String>) -> Self {
        Self { names: Names::new(call, Some(unknown.clone())), opener: Opener::new(false) }
    }

    /// A local template. It is a secret if it prints one.
    pub fn render_file(&self, path: &str) -> Result<Value> {
        self.text(Source::File { path, text: &read_existing(path)? })
    }

    /// The text of a `{ render: TEXT }`. It is a secret if it prints one.
    pub fn render(&self, text: &str) -> Result<Value> {
        self.text(Source::Text(text))
    }

    /// The same, but a text that is one `{{ expression }}` keeps its type. A secret is its handle.
    pub fn render_json(&self, text: &str) -> Result<Json> {
        self.json(Source::Typed(text))
    }

    /// A bare expression, as in `for_each`.
    pub fn evaluate(&self, expression: &str) -> Result<Json> {
        self.json(Source::Expression(expression))
    }

    /// A bare condition, as in `when`.
    pub fn holds(&self, condition: &str) -> Result<bool> {
        self.run(Source::Condition(condition), |value| Ok(value.is_true()))
    }

    fn text(&self, source: Source) -> Result<Value> {
        self.run(source, |value| self.opener.open(value.as_str().unwrap_or_default()))
    }

    fn json(&self, source: Source) -> Result<Json> {
        self.run(source, |value| data::to_json(value, &self.opener))
    }

    fn run<T>(&self, source: Source, finish: impl FnOnce(&minijinja::Value) -> Result<T>) -> Result<T> {
        let on = self.names.node_name().map(|node| format!(", on {node}")).unwrap_or_default();
        let value = engine::run(source, self.names.root())
            .map_err(|failure| errors::explain(&failure.error).context(format!("{}{on}", failure.place)))?;
        finish(&value).with_context(|| format!("{}{on}", source.place(None)))
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.names.forget();
    }
}

/// Refuses a template's text, or with `is_expression` a bare expression, that can't be parsed.
pub fn check_syntax(text: &str, is_expression: bool) -> Result<()> {
    check(if is_expression { Source::Expression(text) } else { Source::Text(text) })
}

/// Refuses a local template that can't be parsed.
pub fn check_file(path: &str) -> Result<()> {
    check(Source::File { path, text: &read_existing(path)? })
}

fn check(source: Source) -> Result<()> {
    source.rewritten().map(drop).map_err(|error| source.refusal(&error))
}

fn read_existing(path: &str) -> Result<String> {
    let missing =
        || Code::Invalid.with(format!("{path} does not exist; paths start at the environment file"));
    source::read(path)?.ok_or_else(missing)
}
