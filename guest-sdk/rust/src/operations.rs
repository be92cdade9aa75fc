//! Operations: calling another module's, and offering your own.
//!
//! ```no_run
//! # use garboard_sdk::{operations::Call, prelude::*};
//! # fn stage(node: &Node) -> Result<()> {
//! Call::on(node).sudo().notify("reload").run("acme/site", json!({ "name": "shop" }))?;
//! # Ok(()) }
//! ```

use std::cell::RefCell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Code, Command, Context, File, Json, Node, Result, ensure, inventory, json, settings, sys};

/// Where and how an operation runs, apart from its own arguments.
#[derive(Debug, Clone, Default)]
#[must_use = "a call does nothing until it is run"]
pub struct Call {
    /// `None` for an operation on the cluster.
    pub node: Option<Node>,
    /// Acts as root.
    pub sudo: bool,
    /// Follow-ups that are noted on the node before each change, and so survive a kill.
    pub notify: Vec<String>,
    /// Makes it a handler: it runs only if this follow-up is owed, and then clears it.
    pub handles: Option<String>,
    /// For templates. A secret stands in them as a handle.
    pub vars: serde_json::Map<String, Json>,
}

thread_local! {
    /// The follow-up of the handler that is running.
    static HANDLING: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Puts back what [`HANDLING`] was.
struct Handling(Option<String>);

impl Drop for Handling {
    fn drop(&mut self) {
        HANDLING.set(self.0.take());
    }
}

/// A call as it crosses the WIT.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Input {
    node: Option<String>,
    sudo: bool,
    notify: Vec<String>,
    handles: Option<String>,
    vars: serde_json::Map<String, Json>,
    with: Json,
}

impl Call {
    /// For an operation on this node.
    pub fn on(node: &Node) -> Self {
        Self { node: Some(node.clone()), ..Self::default() }
    }

    /// For an operation on the cluster.
    pub fn once() -> Self {
        Self::default()
    }

    /// Acts as root.
    pub fn sudo(mut self) -> Self {
        self.sudo = true;
        self
    }

    /// Notes on the node, before any change, that this follow-up is owed.
    pub fn notify(mut self, follow_up: impl Into<String>) -> Self {
        self.notify.push(follow_up.into());
        self
    }

    /// Runs the operation only if this follow-up is owed, and then clears it.
    pub fn handles(mut self, follow_up: impl Into<String>) -> Self {
        self.handles = Some(follow_up.into());
        self
    }

    /// Gives templates a variable.
    pub fn var(mut self, name: impl Into<String>, value: impl Serialize) -> Self {
        self.vars.insert(name.into(), json!(value));
        self
    }

    /// Runs `builtin:MODULE/OPERATION` or `ID/OPERATION`, under this workflow's grants.
    pub fn run(&self, operation: &str, arguments: impl Serialize) -> Result<Json> {
        let Self { node, sudo, notify, handles, vars } = self.clone();
        // A handler may pass its call on, and its follow-up is cleared only at its own end.
        let handles = handles.filter(|name| HANDLING.with_borrow(|outer| outer.as_ref() != Some(name)));
        let (node, with) = (node.map(|node| node.name), serde_json::to_value(arguments)?);
        let input = serde_json::to_string(&Input { node, sudo, notify, handles, vars, with })?;
        Ok(serde_json::from_slice(sys::call_operation(operation, &input)?.as_bytes())?)
    }

    /// The node, for an operation that has one.
    pub fn node(&self) -> Result<&Node> {
        self.node.as_ref().ok_or_else(|| Code::Invalid.with("this operation needs a node"))
    }

    /// A path on the node, with this call's `sudo` and `notify`.
    pub fn file(&self, path: impl Into<String>) -> Result<File> {
        Ok(self.notify.iter().fold(self.node()?.file(path).sudo_if(self.sudo), File::owes))
    }

    /// A command that only looks, with this call's `sudo`.
    pub fn observe(&self, argv: impl IntoIterator<Item: AsRef<str>>) -> Result<Command> {
        Ok(self.node()?.observe(argv).sudo_if(self.sudo))
    }

    /// A command that changes something, with this call's `sudo` and `notify`.
    pub fn change(&self, argv: impl IntoIterator<Item: AsRef<str>>) -> Result<Command> {
        Ok(self.notify.iter().fold(self.node()?.change(argv).sudo_if(self.sudo), Command::owes))
    }
}

/// Another module's operation, as [`Operation::describe`] gives it there.
pub fn describe(operation: &str) -> Result<Json> {
    Ok(serde_json::from_slice(sys::call_operation(operation, "null")?.as_bytes())?)
}

/// The result of an operation that has nothing more to tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    /// Whether anything differed.
    pub changed: bool,
}

impl From<bool> for Changed {
    fn from(changed: bool) -> Self {
        Self { changed }
    }
}

type Body = Box<dyn Fn(&Call, &Json) -> Result<Json>>;
type Check = Box<dyn Fn(&Json) -> Result<()>>;

/// Something that a module offers to steps and to other modules. Like a stage, it looks before it changes.
#[must_use]
pub struct Operation {
    name: &'static str,
    summary: &'static str,
    needs_node: bool,
    schemas: [fn() -> Json; 2],
    check: Check,
    body: Body,
    /// [`Self::answer`]. As a field, it leaves a module with no operations without their imports.
    pub(crate) entry: fn(&Self, &Json, bool) -> Result<()>,
}

impl Operation {
    /// An operation on one node. Its schemas are derived from the function's types.
    pub fn on_node<T, R>(name: &'static str, summary: &'static str, run: fn(&Call, &T) -> Result<R>) -> Self
    where
        T: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema + 'static,
    {
        Self { needs_node: true, ..Self::once(name, summary, run) }
    }

    /// An operation that needs no node, such as one on the cluster.
    pub fn once<T, R>(name: &'static str, summary: &'static str, run: fn(&Call, &T) -> Result<R>) -> Self
    where
        T: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema + 'static,
    {
        Self {
            name,
            summary,
            needs_node: false,
            schemas: [settings::schema::<T>, settings::schema::<R>],
            entry: Self::answer,
            check: Box::new(|written| arguments::<T>(written).map(drop)),
            body: Box::new(move |call, written| Ok(serde_json::to_value(run(call, &arguments(written)?)?)?)),
        }
    }

    /// Refuses arguments that make no sense. It comes before each run, and for a step also before anything
    /// connects. A pointer of [`Error::in_settings`](crate::Error::in_settings) starts at the arguments.
    pub fn check<T: DeserializeOwned + 'static>(mut self, check: fn(&T) -> Result<()>) -> Self {
        self.check = Box::new(move |written| check(&arguments(written)?));
        self
    }

    /// Its name, without the module's.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it runs on a node.
    pub fn needs_node(&self) -> bool {
        self.needs_node
    }

    /// The JSON Schema of its arguments.
    pub fn arguments(&self) -> Json {
        self.schemas[0]()
    }

    /// Its entry in the module's description.
    pub fn describe(&self) -> Json {
        let Self { name, summary, needs_node, schemas: [arguments, result], .. } = self;
        json!({
            "name": name, "summary": summary, "needs_node": needs_node,
            "arguments": arguments(), "result": result(),
        })
    }

    /// Checks a call, and touches nothing.
    pub fn verify(&self, call: &Call, arguments: &Json) -> Result<()> {
        let name = self.name;
        ensure!(!self.needs_node || call.node.is_some(), Code::Invalid, "`{name}` needs a node");
        let has_follow_ups = !call.notify.is_empty() || call.handles.is_some() && call.node.is_none();
        ensure!(
            self.needs_node || !has_follow_ups,
            Code::Invalid,
            "`{name}` changes no node, and follow-ups are kept on nodes"
        );
        (self.check)(arguments)
    }

    /// Checks a call, and runs it.
    pub fn perform(&self, call: &Call, arguments: &Json) -> Result<Json> {
        self.verify(call, arguments)?;
        let Some(follow_up) = &call.handles else { return (self.body)(call, arguments) };
        let mut result = json!({ "changed": false });
        let _handling = Handling(HANDLING.replace(Some(follow_up.clone())));
        call.node()?.if_owed(follow_up, || (self.body)(call, arguments).map(|made| result = made))?;
        Ok(result)
    }

    /// Answers the host's request.
    fn answer(&self, input: &Json, only_checks: bool) -> Result<()> {
        let Input { node, sudo, notify, handles, vars, mut with } = arguments(input)?;
        let named = |name: String| {
            let found = inventory::nodes(&name)?.into_iter().find(|node| node.name == name);
            found.with_context(|| format!("`{name}` is none of this workflow's nodes"))
        };
        let call = Call { node: node.map(named).transpose()?, sudo, notify, handles, vars };
        if with.is_null() {
            with = json!({});
        }
        if only_checks {
            return self.verify(&call, &with);
        }
        sys::answer_operation(&self.perform(&call, &with)?.to_string());
        Ok(())
    }
}

fn arguments<T: DeserializeOwned>(written: &Json) -> Result<T> {
    T::deserialize(written).map_err(|cause| Code::Invalid.with(format!("bad arguments: {cause}")))
}
