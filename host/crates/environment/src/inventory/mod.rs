//! Inventories. Each kind is translated to the tree of a `nodes` section, and checked as one.

mod ansible;
mod command;
mod dotenv;
mod shell_words;
mod terraform;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use garboard_effect::{Node, Reach, Result};
use serde_json::json;

use self::command::Command;
pub use self::dotenv::dotenv_variables;
use crate::names::SecretNames;
use crate::problems::{Problem, Problems};
use crate::source::{self, Source};
use crate::yaml::{self, Dialect};
use crate::{Entry, Location, Map, Ssh, Tree, nodes};

/// The nodes of an inventory file on its own.
pub fn inventory_nodes(path: &Path) -> Result<Vec<Node>> {
    let mut problems = Problems::default();
    match read_file(path, None, &mut problems) {
        Ok(inventory) => {
            let (nodes, _) = nodes::read(&inventory.nodes, &SecretNames::default(), &mut problems);
            problems.finish().map(|_| nodes)
        }
        Err(problem) => Err(problems.end_with(problem)),
    }
}

/// Whether an inventory is a .env file, and so may hold other settings.
pub fn is_dotenv(path: &Path) -> Result<bool> {
    Ok(matches!(Format::of(&Source::read(path, None)?.text, Some(path)), Some(Format::Dotenv)))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LateInventory {
    /// The stage or group that makes the machines.
    pub after: String,
    /// Where `after` was written.
    pub at: Location,
    run: Command,
}

impl LateInventory {
    pub(crate) fn read(&self, problems: &mut Problems) -> Option<Inventory> {
        Origin::Command(self.run.clone()).load(problems)
    }
}

/// The `inventory` key.
pub(crate) enum Origin {
    File(PathBuf, Location),
    Command(Command),
    Late(LateInventory),
}

impl Origin {
    pub fn read(tree: &Tree, problems: &mut Problems) -> Option<Self> {
        const EXPECTED: &str = "one file's path, or `{ command: [PROGRAM, …] }`";
        if tree.as_map().is_none() {
            let text = problems.parsed(tree, "`inventory`", EXPECTED, Some)?;
            return Some(Self::File(
                problems.take(source::resolve_as_typed(text, &tree.at))?,
                tree.at.clone(),
            ));
        }
        let before = problems.count();
        problems.keys(tree, "`inventory`", &["command", "after", "timeout"]);
        problems.not_blank(tree, &["after"]);
        let argv = tree.get("command").or_else(|| problems.expected(tree, "`inventory`", EXPECTED))?;
        let timeout = tree.get("timeout").and_then(|time| problems.timeout(time, "`timeout`"));
        let run = Command::new(problems.argv(argv, "`command`")?, timeout, &argv.at);
        let origin = match tree.get("after") {
            None => Self::Command(run),
            Some(after) => Self::Late(LateInventory {
                after: problems.text(after, "`after`")?.to_owned(),
                at: after.at.clone(),
                run,
            }),
        };
        // A misspelt `after` must not run the command early.
        (problems.count() == before).then_some(origin)
    }

    /// `None` if it has a problem, or is late.
    pub fn load(&self, problems: &mut Problems) -> Option<Inventory> {
        let inventory = match self {
            Self::File(path, at) => read_file(path, Some(at), problems),
            Self::Command(run) => run.output().and_then(|output| parse(&output, None, problems)),
            Self::Late(_) => return None,
        };
        problems.take(inventory)
    }
}

pub(crate) struct Inventory {
    /// A map of maps, by name.
    nodes: Tree,
    /// Groups that exist even if no node is in them.
    pub groups: Vec<String>,
}

impl Inventory {
    fn new(nodes: Tree) -> Self {
        Self { nodes, groups: Vec::new() }
    }

    pub fn empty(at: &Location) -> Self {
        Self::new(Tree::map(at, Map::new()))
    }

    pub fn of(nodes: &[Node], at: &Location) -> Self {
        let fields = |node: &Node| {
            json!({
                "address": node.address, "cluster_address": node.cluster_address, "groups": node.groups,
                "labels": node.labels, "taints": node.taints, "vars": node.vars,
                "local": node.reach == Reach::Local, "ssh": node.reach != Reach::None,
            })
        };
        Self::new(Tree::map_of(
            at,
            nodes.iter().map(|node| (&*node.name, Tree::from_json(at, &fields(node)))),
        ))
    }

    /// Puts these nodes under the environment's own.
    pub fn add_to(&self, root: &mut Tree) {
        let (Some(root), Some(_)) = (root.as_map_mut(), self.nodes.entries().next()) else { return };
        let mut nodes = self.nodes.clone();
        if let (Some(own), Some(nodes)) = (root.get("nodes"), nodes.as_map_mut()) {
            for (name, entry) in own.value.entries() {
                let merge = |listed: &mut Entry| listed.value.merge(&entry.value);
                nodes.entry(name.clone()).and_modify(merge).or_insert_with(|| entry.clone());
            }
        }
        root.insert("nodes".to_owned(), nodes.into());
    }
}

/// Two names for one login are usually a slip, but Ansible's aliases and test beds do it on purpose.
pub(crate) fn warn_of_shared_addresses(
    inventory: &Inventory,
    nodes: &[Node],
    own_ssh: &HashMap<String, Ssh>,
    problems: &mut Problems,
) {
    let Some(listed) = inventory.nodes.as_map() else { return };
    let mut seen = HashMap::new();
    for node in nodes.iter().filter(|node| node.reach != Reach::Local) {
        let Some(entry) = listed.get(&node.name) else { continue };
        let ssh = own_ssh.get(&node.name);
        let jump = ssh.map(|ssh| &ssh.jump[..]).unwrap_or_default();
        let way = (&node.address, ssh.and_then(|ssh| ssh.port), jump, ssh.and_then(Ssh::proxy_option));
        if let Some((first, at)) = seen.insert(way, (&node.name, &entry.key_at)) {
            let message =
                format!("`{}` has the same address as `{first}` at {at}; is it one machine?", node.name);
            problems.warn(&entry.key_at, message);
        }
    }
}

fn read_file(
    path: &Path,
    named_at: Option<&Location>,
    problems: &mut Problems,
) -> Result<Inventory, Problem> {
    parse(&Source::read(path, named_at)?, Some(path), problems)
}

fn parse(source: &Source, path: Option<&Path>, problems: &mut Problems) -> Result<Inventory, Problem> {
    if source.text.starts_with(ansible::VAULT_HEADER) {
        let message =
            "this inventory is encrypted; use `inventory: { command: [ansible-inventory, --list, …] }`";
        return Err(source.whole.at(1, 1).problem(message));
    }
    let folder = path.and_then(Path::parent);
    match Format::of(&source.text, path) {
        None => Err(source.whole.problem("this inventory is empty; list its nodes, or remove `inventory`")),
        Some(Format::Dotenv) => dotenv::read(source, problems),
        Some(Format::Ini) => ansible::read_ini(source, folder, problems),
        Some(Format::Structured) => {
            let tree = yaml::parse(source, Dialect::Ansible, problems)?;
            if terraform::nodes(&tree)?.is_none() {
                return ansible::read_tree(&tree, folder, problems);
            }
            // Outside Ansible `no` is text. JSON quotes its text, so it needs no second reading.
            let json = source.text.trim_start().starts_with(['{', '[']);
            let tree = if json { tree } else { yaml::parse(source, Dialect::Garboard, problems)? };
            Ok(Inventory::new(nodes::by_name(terraform::nodes(&tree)?.unwrap_or(&tree), problems)))
        }
    }
}

enum Format {
    Dotenv,
    Ini,
    /// YAML or JSON.
    Structured,
}

impl Format {
    /// By the file's name if that tells, else by the first line that isn't a comment.
    fn of(text: &str, path: Option<&Path>) -> Option<Self> {
        let line =
            text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', ';']))?;
        let name = path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().to_lowercase();
        let word = line.split_whitespace().next().unwrap_or_default();
        let assigns = line.split_once('=').is_some_and(|(name, _)| shell_words::is_name(name.trim_end()));
        let json_list = line
            .strip_prefix('[')
            .is_some_and(|rest| rest.trim_start().chars().next().is_none_or(|next| "{\"]".contains(next)));
        Some(match name.rsplit_once('.').map(|(_, extension)| extension) {
            Some("env") => Self::Dotenv,
            Some("ini") => Self::Ini,
            Some("yaml" | "yml" | "json") => Self::Structured,
            _ if assigns || ["export", "set"].contains(&word) => Self::Dotenv,
            _ if json_list || line.starts_with(['{', '-', '%']) || word.ends_with(':') => Self::Structured,
            _ => Self::Ini,
        })
    }
}
