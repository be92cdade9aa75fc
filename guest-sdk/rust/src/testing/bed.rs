//! A workflow with its settings, its world and its handlers.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use garboard_effect::Description;
use garboard_sim::Exemptions;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    Call, FakeNode, HttpCall, HttpReply, Reply, World,
    handlers::Handlers,
    module::{Exports, Offers},
};
use crate::{Json, Node, Workflow};

/// A test's environment, named `test`. A clone has a world of its own.
#[derive(Clone)]
pub struct Bed {
    /// The fakes, to set up before a run and to look at after it.
    pub world: World,
    /// The workflow's `with`, as the operator writes it.
    pub settings: Json,
    /// Settings for some nodes, by selector: its groups' in order, and then a node's own.
    pub overrides: Vec<(String, Json)>,
    /// What `--nodes` chose.
    pub chosen: Option<Vec<String>>,
    /// The stages or groups that `--only` chose; all if it is empty.
    pub only: Vec<&'static str>,
    /// The stages or groups that `--skip` left out.
    pub skip: Vec<&'static str>,
    /// The operator doesn't consent to destruction.
    pub refuses_consent: bool,
    pub(super) exports: Arc<dyn Exports>,
    pub(super) description: Arc<Description>,
    pub(super) offers: Offers,
    pub(super) secrets: BTreeMap<String, String>,
    pub(super) handlers: Handlers,
    pub(super) exemptions: Exemptions,
}

impl Bed {
    /// A bed with no nodes, and an empty cluster that answers.
    pub fn new<S: DeserializeOwned + JsonSchema + 'static>(
        workflow: fn() -> Workflow<S>,
        settings: Json,
    ) -> Self {
        Self {
            world: World::default(),
            settings,
            overrides: Vec::new(),
            chosen: None,
            only: Vec::new(),
            skip: Vec::new(),
            refuses_consent: false,
            exports: Arc::new(workflow),
            description: description_of(workflow),
            offers: Offers::new(),
            secrets: BTreeMap::new(),
            handlers: Handlers::default(),
            exemptions: Exemptions::default(),
        }
    }

    /// Lets the workflow call another's operations as `ID/NAME`. No wasm runs here, so for `builtin:steps`
    /// give a stand-in under that id, or use `garboard test`, which runs the real ones.
    pub fn offer<S: DeserializeOwned + JsonSchema + 'static>(
        &mut self,
        id: &str,
        workflow: fn() -> Workflow<S>,
    ) {
        self.offers.insert(id.into(), (Arc::new(workflow), description_of(workflow)));
    }

    /// Adds a node with no files or facts. The first has the address 192.0.2.1, the second 192.0.2.2, and so on.
    pub fn add_node<'a>(&mut self, name: &str, groups: impl IntoIterator<Item = &'a str>) -> &mut FakeNode {
        let address = format!("192.0.2.{}", self.world.nodes.len() + 1);
        let groups = groups.into_iter().map(String::from).collect();
        let mut node = FakeNode::default();
        node.info =
            Node { name: name.into(), cluster_address: address.clone(), address, groups, ..Node::default() };
        self.world.nodes.entry(name.into()).insert_entry(node).into_mut()
    }

    /// The node of this name. It panics if there is none.
    #[track_caller]
    pub fn node(&mut self, name: &str) -> &mut FakeNode {
        self.world.node(name)
    }

    /// Gives `{ "secret": NAME }` in the settings its text.
    pub fn secret(&mut self, name: &str, text: &str) {
        self.secrets.insert(name.into(), text.into());
    }

    /// Answers the commands on nodes that start with these words. The longest prefix wins, and a
    /// second handler for one prefix replaces the first.
    pub fn on<'a>(
        &mut self,
        prefix: impl IntoIterator<Item = &'a str>,
        handler: impl Fn(&mut Call) -> Reply + 'static,
    ) {
        self.handlers.commands.insert(("on", words(prefix)), Rc::new(handler));
    }

    /// The same for programs on the operator's machine.
    pub fn on_program<'a>(
        &mut self,
        prefix: impl IntoIterator<Item = &'a str>,
        handler: impl Fn(&mut Call) -> Reply + 'static,
    ) {
        self.handlers.commands.insert(("on_program", words(prefix)), Rc::new(handler));
    }

    /// The same for commands in pods.
    pub fn on_pod<'a>(
        &mut self,
        prefix: impl IntoIterator<Item = &'a str>,
        handler: impl Fn(&mut Call) -> Reply + 'static,
    ) {
        self.handlers.commands.insert(("on_pod", words(prefix)), Rc::new(handler));
    }

    /// Answers the commands with exactly this label, which suits shell scripts. It goes before any prefix.
    pub fn on_label(&mut self, label: &str, handler: impl Fn(&mut Call) -> Reply + 'static) {
        self.handlers.labels.insert(label.into(), Rc::new(handler));
    }

    /// Answers the requests with this method whose URL starts with `prefix`.
    pub fn on_http(
        &mut self,
        method: &str,
        prefix: &str,
        handler: impl Fn(&mut HttpCall) -> HttpReply + 'static,
    ) {
        self.handlers.requests.insert((method.into(), prefix.into()), Rc::new(handler));
    }

    /// Answers the posting of this kind, such as an access review, in place of storing the object.
    pub fn on_create(&mut self, kind: &str, handler: impl Fn(&Json, &mut World) -> Json + 'static) {
        self.handlers.creates.insert(kind.into(), Rc::new(handler));
    }

    /// What happens by itself, such as a node becoming Ready. It is called after each change and
    /// each pause of a wait, but never in a plan.
    pub fn controller(&mut self, controller: impl Fn(&mut World) + 'static) {
        self.handlers.controllers.push(Rc::new(controller));
    }
}

fn description_of<S: DeserializeOwned + JsonSchema>(workflow: fn() -> Workflow<S>) -> Arc<Description> {
    Arc::new(serde_json::from_value(workflow().describe()).expect("the host reads a description"))
}

fn words<'a>(prefix: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    prefix.into_iter().map(String::from).collect()
}
