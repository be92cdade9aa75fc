//! A scenario's environment, in a temporary folder.
//!
//! It is written from a fixed list of the scenario's keys, so it can name no inventory, program, key,
//! kubeconfig or real secret, and is then loaded as any other.

use std::path::Path;
use std::sync::Arc;

use garboard_effect::{Code, Error, OrCode, Result};
use garboard_environment::{Entry, Environment, Kind, Location, ModuleSource, Tree, Workflow};
use tempfile::TempDir;

use crate::Scenario;
use crate::format::{NODE_KEYS, WORKFLOW_KEYS, refuse};
use crate::text::quoted;

pub struct Site {
    pub scenario: Arc<Scenario>,
    pub environment: Environment,
    /// Where the scenario has what each line of the environment file holds.
    origins: Vec<Location>,
    written: String,
    _folder: TempDir,
}

impl Site {
    pub fn new(scenario: Scenario) -> Result<Self> {
        let folder = tempfile::tempdir();
        let folder = folder.or_code(Code::Failed, "making a temporary folder")?;
        let root = folder.path().canonicalize().or_code(Code::Failed, "making a temporary folder")?;

        let (tree, mut yaml) = (&scenario.tree, Yaml::default());
        yaml.line(&tree.at, "{ name: scenario, secrets: {");
        for name in scenario.secrets.keys() {
            yaml.line(
                &tree.locate(&format!("/secrets/{name}")),
                &format!("{}: {{ env: UNUSED }},", quoted(name)),
            );
        }
        yaml.line(&tree.at, "},");
        yaml.entries(tree, &["groups", "disruption"]);
        yaml.nodes(tree);
        yaml.workflows(&scenario)?;
        yaml.line(&tree.at, "}");

        let path = root.join("garboard.yaml");
        std::fs::write(&path, &yaml.text).or_code(Code::Failed, path.display())?;
        let written = format!("{}:", path.display());
        let mut environment =
            Environment::load(&path).map_err(|error| relocate(error, &written, &yaml.origins))?;
        environment.file = scenario.file.clone();
        Ok(Self {
            scenario: Arc::new(scenario),
            environment,
            origins: yaml.origins,
            written,
            _folder: folder,
        })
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

    /// Makes an error about the environment name the scenario's own lines.
    pub fn locate(&self, error: Error) -> Error {
        relocate(error, &self.written, &self.origins)
    }
}

fn relocate(error: Error, written: &str, origins: &[Location]) -> Error {
    let mut parts = error.message.split(written);
    let mut message = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (line, rest) = part.split_once(':').unwrap_or_default();
        match line.parse().ok().and_then(|line: usize| origins.get(line.checked_sub(1)?)) {
            Some(at) => message += &format!("{at}{}", rest.trim_start_matches(|c: char| c.is_ascii_digit())),
            None => message += &format!("{written}{part}"),
        }
    }
    Error { message, ..error }
}

/// YAML in brackets, with each key and each value on a line of its own.
#[derive(Default)]
struct Yaml {
    text: String,
    origins: Vec<Location>,
}

impl Yaml {
    fn line(&mut self, at: &Location, text: &str) {
        self.text.extend([" ", text, "\n"]);
        self.origins.push(at.clone());
    }

    fn value(&mut self, tree: &Tree) {
        let is_word =
            |text: &str| text != "-" && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        match &tree.kind {
            Kind::Null | Kind::Broken => self.line(&tree.at, "null,"),
            Kind::Plain(text) if is_word(text) => self.line(&tree.at, &format!("{text},")),
            Kind::Plain(text) | Kind::Text(text) => self.line(&tree.at, &format!("{},", quoted(text))),
            Kind::List(items) => {
                self.line(&tree.at, "[");
                items.iter().for_each(|item| self.value(item));
                self.line(&tree.at, "],");
            }
            Kind::Map(map) => {
                self.line(&tree.at, "{");
                map.iter().for_each(|(key, entry)| self.entry(key, entry));
                self.line(&tree.at, "},");
            }
        }
    }

    fn entry(&mut self, key: &str, entry: &Entry) {
        self.line(&entry.key_at, &format!("{}:", quoted(key)));
        if entry.value.is_blank { self.line(&entry.key_at, ",") } else { self.value(&entry.value) }
    }

    fn entries(&mut self, tree: &Tree, keys: &[&str]) {
        tree.entries()
            .filter(|(key, _)| keys.contains(&key.as_str()))
            .for_each(|(key, entry)| self.entry(key, entry));
    }

    fn nodes(&mut self, tree: &Tree) {
        self.line(&tree.at, "nodes: {");
        for (name, node) in tree.get("nodes").into_iter().flat_map(Tree::entries) {
            if node.value.as_map().is_none() {
                self.entry(name, node);
                continue;
            }
            self.line(&node.key_at, &format!("{}: {{", quoted(name)));
            self.entries(&node.value, NODE_KEYS);
            self.line(&node.key_at, "},");
        }
        self.line(&tree.at, "},");
    }

    fn workflows(&mut self, scenario: &Scenario) -> Result<()> {
        let (tree, listed) = (&scenario.tree, scenario.tree.get("workflows"));
        self.line(&tree.at, "workflows: [");
        for workflow in listed.unwrap_or(tree).items() {
            let Some(module) = workflow.get("use") else {
                return refuse(&workflow.at, "this workflow needs `use`");
            };
            self.line(&workflow.at, "{ use:");
            self.line(&module.at, &format!("{},", quoted(&source(module, &scenario.folder)?)));
            if !workflow.entries().any(|(key, _)| key == "allow") {
                self.line(&workflow.at, "allow: requested,");
            }
            let is_passed_on = |key: &str| key != "use" && (listed.is_some() || WORKFLOW_KEYS.contains(&key));
            workflow
                .entries()
                .filter(|(key, _)| is_passed_on(key))
                .for_each(|(key, entry)| self.entry(key, entry));
            self.line(&workflow.at, "},");
        }
        self.line(&tree.at, "]");
        Ok(())
    }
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
