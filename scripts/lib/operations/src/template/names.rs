//! What each name in a template stands for. Nothing is fetched or rendered until it is used.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use garboard_sdk::{Json, Node, inventory, json, operations::Call, run};
use minijinja::{ErrorKind, Value};

use super::errors::{Result, carried, explain, innermost, mistake, not_known};
use super::objects::{Lazy, Missing, Unknown};
use super::source::Source;
use super::{RESERVED, data, engine, facts, guards, limits, operators, results};

const NODE_FIELDS: [&str; 7] = ["name", "address", "cluster_address", "groups", "labels", "taints", "vars"];
/// Ansible's names for what the inventory says of a node.
const HOST_NAMES: [&str; 4] =
    ["inventory_hostname", "inventory_hostname_short", "group_names", "ansible_host"];

pub struct Names {
    node: Option<Arc<Node>>,
    vars: serde_json::Map<String, Json>,
    /// Only in a rehearsal.
    unknown: Option<BTreeSet<String>>,
    inventory: OnceLock<garboard_sdk::Result<Vec<Arc<Node>>>>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// By the node that sees them, and their kind and name.
    values: BTreeMap<Key, Value>,
    /// The vars that are being rendered, outermost first.
    rendering: Vec<Key>,
    /// By node. Those that all see are under the empty name.
    result_names: BTreeMap<String, Vec<String>>,
}

type Key = (String, Kind, String);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    CallVar,
    NodeVar,
    Result,
    BuiltIn,
}

/// The names as one node sees them.
#[derive(Clone)]
struct View {
    names: Arc<Names>,
    node: Option<Arc<Node>>,
}

impl Names {
    pub fn new(call: &Call, unknown: Option<BTreeSet<String>>) -> Arc<Self> {
        Arc::new(Self {
            node: call.node.clone().map(Arc::new),
            vars: call.vars.clone(),
            unknown,
            inventory: OnceLock::new(),
            memory: Mutex::default(),
        })
    }

    pub fn node_name(&self) -> Option<&str> {
        self.node.as_ref().map(|node| node.name.as_str())
    }

    pub fn root(self: &Arc<Self>) -> Value {
        View { names: self.clone(), node: self.node.clone() }.root()
    }

    /// The values refer back to the names, which would otherwise never be freed.
    pub fn forget(&self) {
        self.memory().values.clear();
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn inventory(&self) -> Result<&[Arc<Node>]> {
        let nodes =
            self.inventory.get_or_init(|| Ok(inventory::nodes("all")?.into_iter().map(Arc::new).collect()));
        nodes.as_deref().map_err(|error| carried(error.clone()))
    }

    fn result_names(&self, node: Option<&str>) -> Result<Vec<String>> {
        if let Some(unknown) = &self.unknown {
            return Ok(unknown.iter().cloned().collect());
        }
        let owner = node.unwrap_or_default();
        if let Some(names) = self.memory().result_names.get(owner) {
            return Ok(names.clone());
        }
        let names = results::names(node).map_err(carried)?;
        self.memory().result_names.insert(owner.into(), names.clone());
        Ok(names)
    }
}

impl View {
    fn of(&self, node: &Arc<Node>) -> Self {
        Self { names: self.names.clone(), node: Some(node.clone()) }
    }

    fn node_name(&self) -> Option<&str> {
        self.node.as_ref().map(|node| node.name.as_str())
    }

    fn key(&self, kind: Kind, name: &str) -> Key {
        (self.node_name().unwrap_or_default().into(), kind, name.into())
    }

    fn remember(&self, kind: Kind, name: &str, make: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let key = self.key(kind, name);
        if let Some(value) = self.names.memory().values.get(&key) {
            return Ok(value.clone());
        }
        let value = make()?;
        self.names.memory().values.insert(key, value.clone());
        Ok(value)
    }

    fn root(&self) -> Value {
        let (view, lister) = (self.clone(), self.clone());
        Lazy::with_keys(
            move || {
                let built_in =
                    RESERVED.iter().chain(&["ansible_managed", "ansible_facts"]).map(|name| (*name).into());
                let facts = facts::NAMES.iter().map(|fact| format!("ansible_{fact}"));
                let vars = lister.names.vars.keys().cloned();
                vars.chain(lister.host_keys().unwrap_or_default()).chain(built_in).chain(facts).collect()
            },
            move |name| match view.lookup(name)? {
                None if !operators::FUNCTIONS.contains(&name) => Ok(Some(view.missing(name))),
                found => Ok(found),
            },
        )
    }

    fn missing(&self, name: &str) -> Value {
        let is_of_node = ["node", "facts", "ansible_facts"].contains(&name) || HOST_NAMES.contains(&name);
        let why = match name {
            _ if is_of_node => "this runs on no node; use `hostvars` or `nodes`",
            "item" => "there is no `for_each`",
            "lookup" | "query" | "q" => "there are no lookups; use a `read` step, a secret or `include`",
            "omit" => "an argument can't be left out this way; give its default",
            _ => return Missing::within(&self.root(), name, name),
        };
        Missing::because(format!("`{name}` is not defined, since {why}"))
    }

    fn lookup(&self, name: &str) -> Result<Option<Value>> {
        if self.names.unknown.as_ref().is_some_and(|unknown| unknown.contains(name)) {
            return Ok(Some(Unknown::named(name)));
        } else if let Some(var) = self.names.vars.get(name) {
            return Ok(Some(match name {
                // An item may come from a node's output, so nothing in it is a template.
                "item" => self.remember(Kind::CallVar, name, || data::from_json(var, Some(name)))?,
                _ => self.var(Kind::CallVar, name, var)?,
            }));
        }
        let is_pending = self.names.unknown.is_some() && run::nodes_are_pending();
        let make = match name {
            "nodes" | "groups" | "hostvars" if is_pending => return Ok(Some(Unknown::named(name))),
            "nodes" => Self::nodes,
            "groups" => Self::groups,
            "hostvars" => Self::hostvars,
            _ => {
                let may_come = is_pending && !operators::FUNCTIONS.contains(&name);
                let found = self
                    .host_value(name)?
                    .or_else(|| (name == "ansible_managed").then(|| "Ansible managed".into()));
                return Ok(found.or_else(|| may_come.then(|| Unknown::named(name))));
            }
        };
        self.remember(Kind::BuiltIn, name, || make(self)).map(Some)
    }

    /// What `hostvars` has for the node.
    fn host_value(&self, name: &str) -> Result<Option<Value>> {
        if !RESERVED.contains(&name)
            && let Some(result) = self.result(name)?
        {
            return Ok(Some(result));
        }
        let Some(node) = &self.node else { return Ok(None) };
        if let Some(var) = node.vars.get(name).filter(|_| !RESERVED.contains(&name)) {
            return self.var(Kind::NodeVar, name, var).map(Some);
        }
        let json = match name {
            "node" => return Ok(Some(self.node_map(node))),
            "facts" | "ansible_facts" => return Ok(Some(self.facts_map())),
            "inventory_hostname" => json!(node.name),
            "inventory_hostname_short" if node.name.parse::<IpAddr>().is_ok() => json!(node.name),
            "inventory_hostname_short" => json!(node.name.split('.').next()),
            "group_names" => json!(groups_of(node)),
            "ansible_host" => json!(node.address),
            _ => return name.strip_prefix("ansible_").map_or(Ok(None), |fact| self.fact(fact)),
        };
        data::from_json(&json, None).map(Some)
    }

    /// Facts are left out, so that printing a node's vars costs no round trip.
    fn host_keys(&self) -> Result<Vec<String>> {
        let mut keys = BTreeSet::from_iter(self.names.result_names(None)?);
        if let Some(node) = &self.node {
            keys.extend(self.names.result_names(Some(&node.name))?);
            keys.extend(node.vars.keys().cloned().chain(HOST_NAMES.map(String::from)));
        }
        Ok(keys.into_iter().collect())
    }

    fn result(&self, name: &str) -> Result<Option<Value>> {
        if let Some(unknown) = &self.names.unknown {
            return Ok(unknown.contains(name).then(|| Unknown::named(name)));
        }
        for owner in [self.node_name(), None] {
            if self.names.result_names(owner)?.iter().any(|known| known == name) {
                let load = || data::from_json(&results::load(owner, name).map_err(carried)?, Some(name));
                return self.remember(Kind::Result, name, load).map(Some);
            }
        }
        Ok(None)
    }

    /// A var, or a part of one. A map's parts are rendered one by one, so that they can use each other.
    fn var(&self, kind: Kind, path: &str, json: &Json) -> Result<Value> {
        self.remember(kind, path, || match (data::template_of(json), json) {
            (Some(template), _) => self.render(self.key(kind, path), template),
            (_, Json::Array(items)) if data::holds_template(json) => {
                let item = |(place, item)| self.var(kind, &format!("{path}[{place}]"), item);
                items.iter().enumerate().map(item).collect()
            }
            (_, Json::Object(fields)) if data::holds_template(json) => {
                Ok(self.vars_map(kind, format!("{path}."), fields.clone()))
            }
            _ => data::from_json(json, Some(path)),
        })
    }

    fn vars_map(&self, kind: Kind, prefix: String, fields: serde_json::Map<String, Json>) -> Value {
        let (view, keys) = (self.clone(), Vec::from_iter(fields.keys().cloned()));
        Lazy::with_keys(
            move || keys.clone(),
            move |key| {
                // A dot in a key must not pass for a step of a path.
                let path = format!("{prefix}{}", key.replace('.', "\\."));
                fields.get(key).map(|json| view.var(kind, &path, json)).transpose()
            },
        )
    }

    fn render(&self, key: Key, template: &str) -> Result<Value> {
        let mut memory = self.names.memory();
        if let Some(start) = memory.rendering.iter().position(|outer| *outer == key) {
            let cycle = memory.rendering[start..].iter().chain([&key]).map(|(.., path)| path.as_str());
            return Err(mistake(format!(
                "vars use each other in a circle: {}",
                Vec::from_iter(cycle).join(" -> ")
            )));
        } else if memory.rendering.len() == limits::VAR_DEPTH {
            return Err(mistake(format!("vars use other vars more than {} deep", limits::VAR_DEPTH)));
        }
        let whose = self.node_name().filter(|node| Some(*node) != self.names.node_name());
        let subject =
            format!("the var `{}`{}", key.2, whose.map(|node| format!(" of {node}")).unwrap_or_default());
        memory.rendering.push(key);
        drop(memory);
        let rendered = engine::run(Source::Var(template), self.root());
        self.names.memory().rendering.pop();
        rendered.or_else(|failure| {
            let error = explain(&failure.error).context(subject);
            // As in Ansible, a var that uses an undefined one is undefined itself.
            let is_undefined = innermost(&failure.error).kind() == ErrorKind::UndefinedError;
            if is_undefined { Ok(Missing::because(error.message)) } else { Err(carried(error)) }
        })
    }

    fn node_map(&self, node: &Arc<Node>) -> Value {
        let (view, node) = (self.of(node), node.clone());
        Lazy::with_keys(
            || NODE_FIELDS.map(String::from).into(),
            move |field| {
                let json = match field {
                    "name" => json!(node.name),
                    "address" => json!(node.address),
                    "cluster_address" => json!(node.cluster_address),
                    "groups" => json!(node.groups),
                    "labels" => json!(node.labels),
                    "taints" => json!(node.taints),
                    "vars" => {
                        let make = || Ok(view.vars_map(Kind::NodeVar, String::new(), node.vars.clone()));
                        return view.remember(Kind::BuiltIn, "vars", make).map(Some);
                    }
                    "facts" => return Ok(Some(view.facts_map())),
                    _ => return Ok(None),
                };
                data::from_json(&json, None).map(Some)
            },
        )
    }

    fn nodes(&self) -> Result<Value> {
        Ok(self.names.inventory()?.iter().map(|node| self.node_map(node)).collect())
    }

    fn groups(&self) -> Result<Value> {
        let mut groups = BTreeMap::from([("all", Vec::new()), ("ungrouped", Vec::new())]);
        for node in self.names.inventory()? {
            for group in groups_of(node).into_iter().chain(["all"]) {
                groups.entry(group).or_default().push(&node.name);
            }
        }
        data::from_json(&json!(groups), None)
    }

    fn hostvars(&self) -> Result<Value> {
        let host = |node: &Arc<Node>| {
            let [view, lister, hinter] = [self.of(node), self.of(node), self.of(node)];
            let keys = move || match &lister.names.unknown {
                Some(unknown) if !unknown.is_empty() => Err(carried(not_known("hostvars"))),
                _ => lister.host_keys(),
            };
            let lazy = Lazy {
                get: Box::new(move |name| view.host_value(name)),
                keys: Box::new(keys),
                known: Box::new(move || hinter.host_keys().unwrap_or_default()),
            };
            (node.name.clone(), Value::from_object(lazy))
        };
        Ok(Value::from_pairs(self.names.inventory()?.iter().map(host)))
    }

    fn facts_map(&self) -> Value {
        let (view, lister) = (self.clone(), self.clone());
        let keys = move || Ok(guards::items(&lister.all_facts()?)?.iter().map(Value::to_string).collect());
        Value::from_object(Lazy {
            get: Box::new(move |name| view.fact(name)),
            keys: Box::new(keys),
            known: Box::new(|| facts::NAMES.iter().map(|name| (*name).into()).collect()),
        })
    }

    fn fact(&self, name: &str) -> Result<Option<Value>> {
        if !facts::may_exist(name) {
            return Ok(None);
        }
        Ok(Some(self.all_facts()?.get_attr(name)?).filter(|fact| !fact.is_undefined()))
    }

    fn all_facts(&self) -> Result<Value> {
        let Some(node) = self.node.as_ref().filter(|_| self.names.unknown.is_none()) else {
            return Ok(Unknown::named("facts"));
        };
        self.remember(Kind::BuiltIn, "facts", || {
            // Nodes render side by side. If each first fetches its own facts, they seldom fetch each other's.
            if let Some(own) = self.names.node.as_ref().filter(|own| own.name != node.name) {
                self.of(own).all_facts()?;
            }
            data::from_json(&facts::of(node).map_err(carried)?, None)
        })
    }
}

fn groups_of(node: &Node) -> BTreeSet<&str> {
    let groups = BTreeSet::from_iter(node.groups.iter().map(String::as_str).filter(|group| *group != "all"));
    if groups.is_empty() { ["ungrouped"].into() } else { groups }
}
