//! The `expect` section.

use garboard_effect::{Code, Result};
use garboard_environment::Tree;
use garboard_sim::{Exemptions, Made, OPERATOR};
use serde_json::Value as Json;

use super::Names;
use super::place::{Fields, entries, text};
use super::things::{EXPECTED_ONLY, FileSpec, Files, Which, object};

/// Where changes are made that are on no node.
pub const PLACES: &[&str] = &[Made::CLUSTER, Made::HTTP, OPERATOR];

#[derive(Debug, Clone, Default)]
pub struct Expect {
    /// Patterns for summaries, by selector or place.
    pub changes: Option<Vec<(String, Vec<String>)>>,
    pub files: Vec<(String, Files)>,
    pub objects: Vec<Json>,
    pub absent: Vec<Which>,
    pub failure: Option<Failure>,
    /// Patterns for lines such as `note: …`.
    pub reports: Vec<String>,
    pub exemptions: Exemptions,
    pub skips_sweep: bool,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub code: Option<Code>,
    pub saying: Option<String>,
    pub stage: Option<String>,
    pub node: Option<String>,
}

impl Expect {
    pub fn read(tree: &Tree, names: &Names) -> Result<Self> {
        let outcomes = ["changes", "files", "objects", "absent", "reports", "failure"];
        let fields = Fields::of(
            tree,
            "`expect`",
            &[&outcomes, &["every_run", "repeatable", "optional", "varies", "recurring", "sweep"]],
        )?;
        let changes = fields.map("changes", |place, entry| {
            names.selector(place, &entry.key_at, PLACES)?;
            entry.value.items().iter().map(|summary| text(summary, "a change")).collect()
        })?;
        Ok(Self {
            changes: tree.entries().any(|(key, _)| key == "changes").then_some(changes),
            files: fields.map("files", |place, entry| {
                names.selector(place, &entry.key_at, &[OPERATOR])?;
                let files = entries(&entry.value, "a node's files")?;
                files
                    .map(|(path, file)| Ok((path.clone(), FileSpec::read(&file.value, EXPECTED_ONLY)?)))
                    .collect()
            })?,
            objects: fields.list("objects", |tree| object(tree, &[]))?,
            absent: Which::read_all(fields, "absent")?,
            failure: fields.get("failure").map(Failure::read).transpose()?,
            reports: fields.texts("reports")?,
            exemptions: Exemptions {
                every_run: fields.texts("every_run")?,
                repeatable: fields.texts("repeatable")?,
                optional: fields.texts("optional")?,
                varies: fields.texts("varies")?,
                is_recurring: fields.flag("recurring")?.unwrap_or(false),
            },
            skips_sweep: fields.flag("sweep")? == Some(false),
        })
    }

    pub fn is_empty(&self) -> bool {
        let things = self.files.len() + self.objects.len() + self.absent.len() + self.reports.len();
        things == 0 && self.changes.is_none() && self.failure.is_none()
    }
}

impl Failure {
    fn read(tree: &Tree) -> Result<Self> {
        let fields = Fields::of(tree, "`failure`", &[&["code", "saying", "stage", "node"]])?;
        let code = |text: &str| Some(Code::parse(text)).filter(|code| code.to_string() == text);
        Ok(Self {
            code: fields.parsed(
                "code",
                "an error's code, such as exited, denied, invalid or timeout",
                code,
            )?,
            saying: fields.text("saying")?,
            stage: fields.text("stage")?,
            node: fields.text("node")?,
        })
    }
}
