//! Declaring a workflow, and answering the host's three calls.

mod action;
mod stage;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

pub use self::{action::Action, stage::Stage};
use crate::{ANY, Code, Json, Node, Permission, Result, ensure, json, operations::Operation, run, settings};

/// The `format` of the documents that the host and a module exchange.
const FORMAT: u32 = 1;

/// A module's name, permissions and actions. `S` is its settings: their schema is derived from the
/// type, with its doc comments, and refuses unknown keys.
#[must_use]
pub struct Workflow<S> {
    name: &'static str,
    version: &'static str,
    summary: &'static str,
    wants: Vec<(Permission, Json)>,
    checks: Vec<fn(&S) -> Result<()>>,
    actions: Vec<Action<S>>,
    operations: Vec<Operation>,
}

impl<S: DeserializeOwned + JsonSchema> Workflow<S> {
    /// A workflow with no actions or permissions yet.
    pub fn new(name: &'static str, version: &'static str) -> Self {
        let (wants, checks, actions, operations) = Default::default();
        Self { name, version, summary: "", wants, checks, actions, operations }
    }

    /// One line for `inspect`.
    pub fn summary(mut self, summary: &'static str) -> Self {
        self.summary = summary;
        self
    }

    /// Asks for these entries under a permission.
    pub fn wants(mut self, permission: Permission, entries: impl IntoIterator<Item = &'static str>) -> Self {
        self.wants.extend(entries.into_iter().map(|entry| (permission, entry.into())));
        self
    }

    /// Asks for whatever the operator wrote at this JSON pointer of the settings. A `*` step is any
    /// key or index.
    pub fn wants_setting(mut self, permission: Permission, pointer: &'static str) -> Self {
        self.wants.push((permission, json!({ "setting": pointer })));
        self
    }

    /// Checks the settings before any action, when nothing has connected yet. It may use the
    /// inventory. See [`Error::in_settings`](crate::Error::in_settings).
    pub fn check(mut self, check: fn(&S) -> Result<()>) -> Self {
        self.checks.push(check);
        self
    }

    /// Adds an action.
    pub fn action(mut self, action: Action<S>) -> Self {
        self.actions.push(action);
        self
    }

    /// Offers operations to steps and to other modules. They run under the caller's permissions.
    pub fn operations(mut self, operations: impl IntoIterator<Item = Operation>) -> Self {
        self.operations.extend(operations);
        self
    }

    /// The document that the host gets from `describe`.
    pub fn describe(&self) -> Json {
        let mut permissions = BTreeMap::<_, Vec<_>>::new();
        for (permission, want) in &self.wants {
            permissions.entry(permission.to_string()).or_default().push(want);
        }
        let mut description = json!({
            "format": FORMAT,
            "name": self.name,
            "version": self.version,
            "summary": self.summary,
            "settings": settings::schema::<S>(),
            "actions": self.actions.iter().map(Action::describe).collect::<Vec<_>>(),
            "permissions": permissions,
        });
        if !self.operations.is_empty() {
            description["operations"] = self.operations.iter().map(Operation::describe).collect();
        }
        description
    }

    #[doc(hidden)]
    pub fn answer_stages(&self, request: &str) -> Result<Json> {
        let settings: S = settings::parse(&begin(request)?.0)?;
        self.checks.iter().try_for_each(|check| check(&settings))?;
        self.current_action()?.list(&settings)
    }

    #[doc(hidden)]
    pub fn answer_run(&self, request: &str) -> Result<()> {
        let (settings, node) = begin(request)?;
        if let Json::String(name) = run::field("operation") {
            let offered = self.operations.iter().find(|operation| operation.name() == name);
            let missing = || Code::Invalid.with(format!("{} has no operation `{name}`", self.name));
            let operation = offered.ok_or_else(missing)?;
            return (operation.entry)(operation, &run::field("input"), run::field("check_only") == true);
        }
        self.current_action()?.run(&run::stage(), node.as_ref(), &settings)
    }

    fn current_action(&self) -> Result<&Action<S>> {
        let name = run::action();
        let named = |name: &str| self.actions.iter().find(|action| action.name == name);
        let missing = || Code::Invalid.with(format!("{} has no action `{name}`", self.name));
        named(&name).or_else(|| named(ANY)).ok_or_else(missing)
    }
}

/// Takes the settings and the node out of a request, and keeps the rest for [`run`].
fn begin(request: &str) -> Result<(Json, Option<Node>)> {
    let mut request: Json = serde_json::from_slice(request.as_bytes())?;
    let format = &request["format"];
    ensure!(
        format == FORMAT,
        Code::Invalid,
        "the host speaks format {format} and this module {FORMAT}; rebuild it"
    );
    let node = Deserialize::deserialize(&request["node"].take())?;
    let settings = match request["settings"].take() {
        Json::Null => json!({}),
        settings => settings,
    };
    run::begin(request);
    Ok((settings, node))
}
