//! A scenario file.

mod answer;
mod expect;
mod names;
mod place;
mod things;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use answer::{Answer, Condition, Effects};
pub(crate) use expect::{Expect, Failure};
use garboard_effect::{APPLY, Code, OrCode, Result};
use garboard_engine::Selection;
use garboard_environment::{Entry, Tree};
use garboard_sim::OPERATOR;
use names::Names;
pub(crate) use names::is_path;
pub(crate) use place::refuse;
use place::{Fields, text};
use serde_json::Value as Json;
use tempfile::TempDir;
pub(crate) use things::{FileSpec, Files, Which};

/// These mean what they do in an environment file.
pub(crate) const WORKFLOW_KEYS: &[&str] = &["use", "id", "with", "overrides", "skip", "allow", "limits"];
pub(crate) const NODE_KEYS: &[&str] = &["address", "cluster_address", "groups", "labels", "taints", "vars"];

const RUN_KEYS: &[&str] = &[
    "format",
    "name",
    "workflows",
    "disruption",
    "action",
    "chosen",
    "only",
    "skip_unreachable",
    "consent",
    "setup",
];
const WORLD_KEYS: &[&str] = &[
    "nodes",
    "groups",
    "secrets",
    "files",
    "commands",
    "operator",
    "http",
    "kubernetes",
    "state",
    "outputs",
    "expect",
];
const MACHINE_KEYS: &[&str] = &["files", "facts", "commands"];
const MOST_MEBIBYTES: usize = 4;
const MOST_NODES: usize = 1000;
const MOST_FILE_BYTES: usize = 64 << 20;

type Keys = Vec<(String, Vec<(String, String)>)>;

pub struct Scenario {
    /// As the user typed it.
    pub(crate) file: PathBuf,
    pub name: Option<String>,
    /// Absolute.
    pub(crate) folder: PathBuf,
    pub(crate) tree: Tree,
    /// An empty folder, in which the relative paths of `tree` start, so that they name nothing real.
    _empty_folder: TempDir,
    pub(crate) action: String,
    pub(crate) selection: Selection,
    /// Actions that set the scene.
    pub(crate) setup: Vec<String>,
    pub(crate) has_consent: bool,
    pub(crate) secrets: BTreeMap<String, String>,
    /// What is stored at the start, by workflow and key.
    pub(crate) state: Keys,
    pub(crate) outputs: Keys,
    /// What every node has, below its own.
    pub(crate) files: Files,
    pub(crate) commands: Vec<Answer>,
    /// The nodes, and [`OPERATOR`].
    pub(crate) machines: BTreeMap<String, Machine>,
    pub(crate) http: Vec<Answer>,
    pub(crate) kubernetes: Kubernetes,
    pub(crate) expect: Expect,
}

#[derive(Default)]
pub(crate) struct Machine {
    pub user: Option<String>,
    pub files: Files,
    pub facts: Vec<String>,
    pub commands: Vec<Answer>,
    pub is_unreachable: bool,
}

#[derive(Default)]
pub(crate) struct Kubernetes {
    /// For the API server to answer.
    pub condition: Condition,
    pub version: Option<String>,
    pub objects: Vec<Json>,
    /// What controllers would report.
    pub statuses: Vec<(Which, Condition, Json)>,
    /// By `NAMESPACE/POD`.
    pub logs: Vec<(String, String)>,
    pub commands: Vec<Answer>,
}

impl Scenario {
    /// Reads this one file, and runs nothing. Every mistake in it is `invalid`.
    pub fn load(file: &Path) -> Result<Self> {
        let empty = tempfile::tempdir().or_code(Code::Failed, "making a temporary folder")?;
        let real_path = empty.path().canonicalize().or_code(Code::Failed, "making a temporary folder")?;
        let tree = Tree::load(file, MOST_MEBIBYTES, &real_path)?;
        if tree.is_null() {
            return refuse(&tree.at, "the scenario is empty; start with `use: MODULE`");
        }
        let fields = Fields::of(&tree, "a scenario", &[WORKFLOW_KEYS, RUN_KEYS, WORLD_KEYS])?;
        fields.parsed("format", "1 for this Garboard; upgrade it", |text| (text == "1").then_some(()))?;
        fields.either(&["use", "workflows"])?;
        for key in WORKFLOW_KEYS.iter().filter(|key| fields.get(key).is_some()) {
            fields.either(&[key, "workflows"])?;
        }
        let names = Names::new(fields.get("nodes"), fields.get("groups"));
        fields.not_blank(&["chosen", "only", "action"])?;
        let mut machines =
            BTreeMap::from_iter(fields.map("nodes", |name, node| Machine::node(name, node, &names))?);
        if let Some(nodes) = fields.get("nodes").filter(|_| machines.len() > MOST_NODES) {
            return refuse(&nodes.at, format!("a scenario has at most {MOST_NODES} nodes; remove some"));
        }
        let operator = |tree| Machine::read(Fields::of(tree, "`operator`", &[MACHINE_KEYS])?, &names);
        machines
            .insert(OPERATOR.into(), fields.get("operator").map(operator).transpose()?.unwrap_or_default());

        let keys = |store| {
            fields.map(store, |_, entry| {
                let keys = place::entries(&entry.value, "a workflow's keys")?;
                keys.map(|(key, entry)| Ok((key.clone(), text(&entry.value, "a stored value")?))).collect()
            })
        };
        let absolute = std::path::absolute(file).or_code(Code::Invalid, file.display())?;
        let scenario = Self {
            file: file.to_owned(),
            name: fields.text("name")?,
            folder: absolute.parent().unwrap_or(&absolute).to_owned(),
            action: fields.text("action")?.unwrap_or_else(|| APPLY.into()),
            selection: Selection {
                nodes: fields.list("chosen", |tree| names.selector(&text(tree, "a node")?, &tree.at, &[]))?,
                only: fields.texts("only")?,
                skip_unreachable: fields.flag("skip_unreachable")?.unwrap_or(false),
                ..Selection::default()
            },
            setup: fields.texts("setup")?,
            has_consent: fields.flag("consent")?.unwrap_or(true),
            state: keys("state")?,
            outputs: keys("outputs")?,
            secrets: fields
                .map("secrets", |_, entry| match entry.value.as_str() {
                    Some(text) => Ok(text.to_owned()),
                    None => refuse(
                        &entry.key_at,
                        "a scenario reads no real secret; give made-up text, as in `token: s3cr3t-t0ken`",
                    ),
                })?
                .into_iter()
                .collect(),
            files: FileSpec::read_all(fields, "files")?,
            commands: fields.list("commands", |tree| Answer::command(tree, &names))?,
            machines,
            http: fields.list("http", |tree| Answer::http(tree, &names))?,
            kubernetes: fields
                .get("kubernetes")
                .map(|tree| Kubernetes::read(tree, &names))
                .transpose()?
                .unwrap_or_default(),
            expect: fields
                .get("expect")
                .map(|tree| Expect::read(tree, &names))
                .transpose()?
                .unwrap_or_default(),
            tree: tree.clone(),
            _empty_folder: empty,
        };
        scenario.check_size()?;
        names.check_facts().map(|()| scenario)
    }

    /// Every node gets its own copy of the shared files.
    fn check_size(&self) -> Result<()> {
        let shared = things::size(&self.files).saturating_mul(self.machines.len());
        let own: usize = self.machines.values().map(|machine| things::size(&machine.files)).sum();
        if shared.saturating_add(own) > MOST_FILE_BYTES {
            let message =
                format!("the nodes' files come to over {} MiB in all; shorten them", MOST_FILE_BYTES >> 20);
            return refuse(&self.tree.locate("/files"), message);
        }
        Ok(())
    }
}

impl Machine {
    fn node(name: &str, Entry { key_at, value }: &Entry, names: &Names) -> Result<Self> {
        if expect::PLACES.contains(&name) {
            return refuse(
                key_at,
                format!("`{name}` has a meaning of its own under `expect`; rename the node"),
            );
        }
        if value.as_str().is_some() {
            return Ok(Self::default());
        }
        Self::read(Fields::of(value, "a node", &[NODE_KEYS, MACHINE_KEYS, &["user", "unreachable"]])?, names)
    }

    fn read(fields: Fields, names: &Names) -> Result<Self> {
        Ok(Self {
            user: fields.text("user")?,
            files: FileSpec::read_all(fields, "files")?,
            facts: names.facts_set(fields, "facts")?,
            commands: fields.list("commands", |tree| Answer::command(tree, names))?,
            is_unreachable: fields.flag("unreachable")?.unwrap_or(false),
        })
    }
}

impl Kubernetes {
    fn read(tree: &Tree, names: &Names) -> Result<Self> {
        let own = ["version", "objects", "statuses", "logs", "commands"];
        let fields = Fields::of(tree, "`kubernetes`", &[&own, Condition::KEYS])?;
        Ok(Self {
            condition: Condition::read(fields, names)?,
            version: fields.text("version")?,
            objects: things::objects(fields, "objects")?,
            statuses: fields.list("statuses", |tree| {
                let fields =
                    Fields::of(tree, "each of `statuses`", &[Which::KEYS, Condition::KEYS, &["status"]])?;
                Ok((
                    Which::read(fields)?,
                    Condition::read(fields, names)?,
                    fields.either(&["status"])?.1.to_json(),
                ))
            })?,
            logs: fields.map("logs", |_, entry| text(&entry.value, "a log"))?,
            commands: fields.list("commands", |tree| Answer::command(tree, names))?,
        })
    }
}
