//! A scenario's environment.
//!
//! It is made from a fixed list of the scenario's keys, so it can name no inventory, program, key,
//! kubeconfig or real secret, and is then checked as any other.

use std::path::Path;
use std::sync::Arc;

use garboard_effect::Result;
use garboard_environment::{Entry, Environment, Map, ModuleSource, Tree, Workflow};

use crate::Scenario;
use crate::format::{NODE_KEYS, WORKFLOW_KEYS, refuse};

pub struct Site {
    pub scenario: Arc<Scenario>,
    pub environment: Environment,
}

impl Site {
    pub fn new(scenario: Scenario) -> Result<Self> {
        let (tree, at) = (&scenario.tree, &scenario.tree.at);
        let mut root = only(tree, &["groups", "disruption"]);
        let secrets =
            section(tree, "secrets", |it| Tree::map_of(&it.at, [("env", Tree::text(&it.at, "UNUSED"))]));
        let nodes = section(tree, "nodes", |node| match node.as_map() {
            Some(_) => Tree::map(&node.at, only(node, NODE_KEYS)),
            None => node.clone(),
        });
        let own = Tree::map(at, only(tree, WORKFLOW_KEYS));
        let workflows = tree.get("workflows").unwrap_or(&own).items().iter();
        let workflows = workflows.map(|it| workflow(it, &scenario.folder)).collect::<Result<_>>()?;
        let (name, workflows) = (Tree::text(at, "scenario"), Tree::list(at, workflows));
        let made = [("name", name), ("secrets", secrets), ("nodes", nodes), ("workflows", workflows)];
        root.extend(made.map(|(key, value)| (key.to_owned(), value.into())));

        let mut environment = Environment::from_tree(Tree::map(at, root))?;
        environment.file = scenario.file.clone();
        Ok(Self { scenario: Arc::new(scenario), environment })
    }

    /// Puts another module in the place of the workflow with this id, or else of the first.
    pub fn replace_module(&mut self, id: Option<&str>, source: ModuleSource) -> bool {
        let mut workflows = self.environment.workflows.iter_mut();
        let has_id = |workflow: &Workflow| match (&workflow.id, &workflow.source) {
            (Some(own), _) | (None, ModuleSource::Builtin(own)) => Some(own.as_str()) == id,
            _ => false,
        };
        let Some(workflow) = workflows.find(|workflow| id.is_none() || has_id(workflow)) else {
            return false;
        };
        workflow.id = id.map(str::to_owned).or(workflow.id.take());
        (workflow.source, workflow.sha256) = (source, None);
        true
    }
}

fn only(tree: &Tree, keys: &[&str]) -> Map {
    let kept = tree.entries().filter(|(key, _)| keys.contains(&key.as_str()));
    kept.map(|(key, entry)| (key.clone(), entry.clone())).collect()
}

/// The map under a key, with each of its values replaced.
fn section(tree: &Tree, key: &str, replace: impl Fn(&Tree) -> Tree) -> Tree {
    let mut map = tree.get(key).and_then(Tree::as_map).cloned().unwrap_or_default();
    map.values_mut().for_each(|Entry { value, .. }| *value = replace(value));
    Tree::map(&tree.at, map)
}

fn workflow(written: &Tree, folder: &Path) -> Result<Tree> {
    let (Some(module), Some(mut keys)) = (written.get("use"), written.as_map().cloned()) else {
        return refuse(&written.at, "this workflow needs `use`");
    };
    keys.insert("use".into(), Tree::text(&module.at, &source(module, folder)?).into());
    keys.entry("allow".into()).or_insert(Tree::text(&written.at, "requested").into());
    Ok(Tree::map(&written.at, keys))
}

/// Fetching a module would make a connection, and building one would run its author's code.
fn source(module: &Tree, folder: &Path) -> Result<String> {
    match module.as_str() {
        Some(name) if name.starts_with("builtin:") => Ok(name.to_owned()),
        Some(path) if path.ends_with(".wasm") && !path.contains("://") && !folder.join(path).is_dir() => {
            Ok(folder.join(path).to_string_lossy().into_owned())
        }
        _ => refuse(
            &module.at,
            "a scenario builds and fetches nothing, so `use` is builtin:NAME or a .wasm file; give any other module by --module",
        ),
    }
}
