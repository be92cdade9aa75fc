//! A loaded environment.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use garboard_effect::{Code, Limits, Node, Result};

use crate::inventory::{self, Inventory, Origin};
use crate::names::{DECLARE, NodeNames, Scope, SecretNames, no_selector};
use crate::problems::Problems;
use crate::reader::each;
use crate::{
    Disruption, Kind, LateInventory, Location, SecretSource, Ssh, Tree, Workflow, layers, limits, nodes,
    secrets, source, suggest, workflow,
};

#[derive(Debug, Clone)]
pub struct Environment {
    /// Safe as a folder's name.
    pub name: String,
    /// As the user typed it.
    pub file: PathBuf,
    /// The file's folder; absolute.
    pub folder: PathBuf,
    /// The files that it `extends`; absolute.
    pub bases: Vec<PathBuf>,
    /// In natural order: wk-2 before wk-10.
    pub nodes: Vec<Node>,
    pub secrets: BTreeMap<String, SecretSource>,
    pub kubernetes: Kubernetes,
    pub state: StateLocation,
    /// A secret's name.
    pub state_key: Option<String>,
    pub disruption: Disruption,
    pub workflows: Vec<Workflow>,
    /// An inventory that has not been read yet, since a stage has to make its machines.
    pub late_inventory: Option<LateInventory>,
    /// Input that was read but is doubtful or left out. Each is one line that starts with its place.
    pub warnings: Vec<String>,
    /// The names of all nodes and groups, empty groups too, once they are all known.
    selectors: Option<BTreeSet<String>>,
    ssh: Ssh,
    own_ssh: HashMap<String, Ssh>,
    resolved: Tree,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Kubernetes {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// A node's name.
    pub via: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum StateLocation {
    #[default]
    Local,
    Node {
        node: String,
        sudo: bool,
    },
}

pub(crate) const KEYS: [&str; 14] = [
    "name",
    "extends",
    "vars",
    "inventory",
    "nodes",
    "groups",
    "ssh",
    "secrets",
    "kubernetes",
    "state",
    "state_key",
    "disruption",
    "limits",
    "workflows",
];

impl Environment {
    /// One with no file, nodes or workflows, in the current folder.
    pub fn empty(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            file: PathBuf::new(),
            bases: Vec::new(),
            folder: source::absolute(Path::new(".")),
            nodes: Vec::new(),
            secrets: BTreeMap::new(),
            kubernetes: Kubernetes::default(),
            state: StateLocation::Local,
            state_key: None,
            disruption: Disruption::default(),
            workflows: Vec::new(),
            late_inventory: None,
            warnings: Vec::new(),
            selectors: None,
            ssh: Ssh::default(),
            own_ssh: HashMap::new(),
            resolved: Tree::new(&Location::command_line(), Kind::Null),
        }
    }

    /// Every error has the code `invalid`, and one line for each problem.
    ///
    /// It connects to nothing and reads no secret. It runs an inventory's `command`, unless that has an `after`.
    pub fn load(path: &Path) -> Result<Self> {
        Self::load_from(path, None)
    }

    /// Takes `nodes` in place of the inventory, so that no program runs: for a plan against a recording.
    pub fn load_with_nodes(path: &Path, nodes: &[Node]) -> Result<Self> {
        Self::load_from(path, Some(nodes))
    }

    /// From values that were read already, in the folder where their relative paths start. It follows no
    /// `extends` or `inventory`.
    pub fn from_tree(tree: Tree) -> Result<Self> {
        let (mut problems, at) = (Problems::default(), tree.at.clone());
        let root = layers::join(&[tree], &mut problems)?;
        Self::build(&at.folder().join("garboard.yaml"), root, Some(Inventory::empty(&at)), None, problems)
    }

    /// Runs the late inventory's command, and gives this environment with its nodes, or `None` if it has
    /// no late inventory. It blocks.
    ///
    /// References to nodes and groups are checked now. The environment file is not read again.
    pub fn with_late_inventory(&self) -> Result<Option<Self>> {
        let Some(late) = &self.late_inventory else { return Ok(None) };
        let mut problems = Problems::default();
        let inventory = late.read(&mut problems);
        let built = Self::build(&self.file, self.resolved.clone(), inventory, None, problems)?;
        Ok(Some(Self { bases: self.bases.clone(), ..built }))
    }

    /// The error is `invalid`, and suggests a name.
    pub fn node(&self, name: &str) -> Result<&Node> {
        self.nodes.iter().find(|node| node.name == name).ok_or_else(|| {
            let hint = match suggest(name, self.nodes.iter().map(|node| &node.name)) {
                Some(similar) => format!("did you mean `{similar}`?"),
                None => "`garboard inventory` lists them".to_owned(),
            };
            Code::Invalid.with(format!("there is no node `{name}`; {hint}"))
        })
    }

    /// Refuses, as `not-found`, a name that is no node's or group's. Any passes until a late inventory is read.
    pub fn check_selector(&self, name: &str) -> Result<()> {
        let Some(known) = self.selectors.as_ref().filter(|known| !known.contains(name)) else {
            return Ok(());
        };
        let hint = suggest(name, known).map_or(DECLARE.into(), |near| format!("did you mean `{near}`?"));
        Err(Code::NotFound.with(no_selector(name, &hint)))
    }

    /// The top level's `ssh`, with the node's own over it.
    pub fn ssh(&self, node: &str) -> Ssh {
        self.own_ssh.get(node).cloned().unwrap_or_default().over(self.ssh.clone())
    }

    /// The file after `extends`, `vars` and the inventory, with the place of each value.
    pub fn resolved(&self) -> &Tree {
        &self.resolved
    }

    /// What of that holds for one node: its own entry, its `ssh`, and its workflows with their `overrides`.
    pub fn resolved_for(&self, node: &Node) -> Tree {
        let mut tree = self.resolved.clone();
        let own = self.resolved.get("nodes").and_then(|nodes| Some(&nodes.as_map()?.get(&node.name)?.value));
        let (Some(root), Some(mut own)) = (tree.as_map_mut(), own.cloned()) else { return tree };
        if own.get("ssh").is_some_and(|ssh| ssh.as_map().is_some())
            && let Some(ssh) = own.as_map_mut().and_then(|own| own.shift_remove("ssh"))
        {
            root.entry("ssh".into()).and_modify(|top| top.value.merge(&ssh.value)).or_insert(ssh);
        }
        let at = own.at.clone();
        root.insert("nodes".into(), Tree::map_of(&at, [(node.name.as_str(), own)]).into());
        if let Some(workflows) = root.get_mut("workflows") {
            let ours = self.workflows.iter().filter(|workflow| node.matches_any(&workflow.nodes));
            workflows.value = Tree::list(&workflows.value.at, ours.map(|it| it.resolved_for(node)).collect());
        }
        tree
    }

    /// Where the value at a JSON pointer, such as `/state/node`, was written, or else its nearest parent.
    pub fn locate(&self, pointer: &str) -> Location {
        self.resolved.locate(pointer)
    }

    fn load_from(path: &Path, recorded: Option<&[Node]>) -> Result<Self> {
        let mut problems = Problems::default();
        let (root, bases) = match layers::resolve(path, &mut problems) {
            Ok(resolved) => resolved,
            Err(problem) => return Err(problems.end_with(problem)),
        };
        let origin = root.get("inventory").map(|tree| (tree, Origin::read(tree, &mut problems)));
        let (inventory, late) = match (origin, recorded) {
            (None, _) => (Some(Inventory::empty(&root.at)), None),
            (Some((tree, origin)), Some(nodes)) => {
                let mut inventory = Inventory::of(nodes, &tree.at);
                // A recording has no empty groups, but a file can be asked for them.
                let file = origin.filter(|origin| matches!(origin, Origin::File(..)));
                let listed = file.and_then(|file| file.load(&mut Problems::default()));
                inventory.groups = listed.map(|listed| listed.groups).unwrap_or_default();
                (Some(inventory), None)
            }
            (Some((_, Some(Origin::Late(late)))), None) => (None, Some(late)),
            (Some((_, origin)), None) => (origin.and_then(|origin| origin.load(&mut problems)), None),
        };
        Ok(Self { bases, ..Self::build(path, root, inventory, late, problems)? })
    }

    /// `inventory` is `None` if it is yet to come, or couldn't be read.
    fn build(
        file: &Path,
        mut root: Tree,
        inventory: Option<Inventory>,
        late_inventory: Option<LateInventory>,
        mut found: Problems,
    ) -> Result<Self> {
        let problems = &mut found;
        problems.keys(&root, "the environment", &KEYS);
        problems.not_blank(&root, &["inventory"]);
        if let Some(inventory) = &inventory {
            inventory.add_to(&mut root);
        }
        if let Some(sections) = root.as_map_mut() {
            sections.sort_by_cached_key(|key, _| KEYS.iter().position(|known| known == key));
        }
        let absent = Tree::new(&root.at, Kind::Null);
        let section = |key| root.get(key).unwrap_or(&absent);
        let folder = source::absolute(file).parent().map(Path::to_owned).unwrap_or_default();

        let name = match root.get("name") {
            Some(name) => problems.name(name, "`name`"),
            None if root.entries().any(|(key, _)| key != "name" && suggest(key, &KEYS) == Some("name")) => {
                None
            }
            None => problems.refuse(&root.at, "the environment has no `name`; add one, such as `name: prod`"),
        };
        problems.entries(section("vars"), "`vars`");
        let secret_names = SecretNames::of(&root);
        let (nodes, own_ssh) = nodes::read(section("nodes"), &secret_names, problems);
        nodes::warn_of_near_roles(&nodes, section("nodes"), problems);
        if let Some(inventory) = &inventory {
            inventory::warn_of_shared_addresses(inventory, &nodes, &own_ssh, problems);
        }
        let mut groups = each(&root, "groups", |name| nodes::group(name, problems));
        groups.extend(inventory.iter().flat_map(|inventory| inventory.groups.clone()));
        let node_names = NodeNames::new(&nodes, &groups, inventory.is_some());
        let limits = limits::read(section("limits"), Limits::default(), problems);
        let scope = Scope { nodes: &node_names, secrets: &secret_names, folder: &folder, limits };
        let state_key = root.get("state_key");

        let environment = Self {
            name: name.unwrap_or_default(),
            file: file.to_owned(),
            bases: Vec::new(),
            workflows: workflow::read_all(section("workflows"), &scope, problems),
            secrets: secrets::read(section("secrets"), problems),
            kubernetes: kubernetes(section("kubernetes"), &node_names, problems),
            state: state(section("state"), &node_names, problems).unwrap_or_default(),
            state_key: state_key.and_then(|key| secret_names.reference(key, "`state_key`", problems)),
            disruption: Disruption::read(section("disruption"), problems),
            ssh: Ssh::read(section("ssh"), &secret_names, problems),
            warnings: Vec::new(),
            selectors: node_names.all_selectors(),
            resolved: root.clone(),
            late_inventory,
            folder,
            nodes,
            own_ssh,
        };
        if let (Some(_), StateLocation::Node { node, .. }) = (&environment.late_inventory, &environment.state)
            && !environment.nodes.iter().any(|known| known.name == *node)
        {
            let message =
                "state is needed before the inventory is read; keep it on a node listed under `nodes`";
            problems.add(&root.locate("/state/node"), message);
        }
        Ok(Self { warnings: found.finish()?, ..environment })
    }
}

fn kubernetes(tree: &Tree, nodes: &NodeNames, problems: &mut Problems) -> Kubernetes {
    problems.keys(tree, "`kubernetes`", &["kubeconfig", "context", "via"]);
    problems.not_blank(tree, &["kubeconfig", "context", "via"]);
    Kubernetes {
        kubeconfig: tree.get("kubeconfig").and_then(|path| problems.path(path, "`kubeconfig`")),
        context: tree.get("context").and_then(|name| problems.argument(name, "`context`")),
        via: tree.get("via").and_then(|node| nodes.reachable(node, "`via`", problems)),
    }
}

fn state(tree: &Tree, nodes: &NodeNames, problems: &mut Problems) -> Option<StateLocation> {
    if tree.is_null() || tree.as_str() == Some("local") {
        return Some(StateLocation::Local);
    }
    if tree.as_map().is_some() {
        problems.keys(tree, "`state`", &["node", "sudo"]);
    }
    let Some(node) = tree.get("node") else {
        return problems.expected(tree, "`state`", "`local` or `{ node: NAME }`");
    };
    let sudo = tree.get("sudo").and_then(|sudo| problems.boolean(sudo, "`sudo`")).unwrap_or(false);
    Some(StateLocation::Node { node: nodes.reachable(node, "the state's `node`", problems)?, sudo })
}
