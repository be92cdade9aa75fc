//! What commands and HTTP requests are answered with, and what they do to the world.

use std::time::Duration;

use garboard_effect::{Code, Result};
use garboard_environment::Tree;
use serde_json::Value as Json;

use super::Names;
use super::place::{Fields, refuse, text};
use super::things::{FileSpec, Files, Which, objects};

#[derive(Debug, Clone)]
pub struct Answer {
    /// A pattern for each word of a command, or for a request's method and URL.
    pub words: Vec<String>,
    /// Further words may follow.
    pub is_prefix: bool,
    /// Patterns for a command's label, and for its input or a request's body.
    pub label: Option<String>,
    pub input: Option<String>,
    pub sudo: Option<bool>,
    pub takes: Duration,
    /// Selectors; none means any place.
    pub nodes: Vec<String>,
    pub condition: Condition,
    pub status: u16,
    /// Or a response's body.
    pub stdout: String,
    pub stderr: String,
    /// A file whose content is the output.
    pub prints: Option<String>,
    pub headers: Vec<(String, String)>,
    pub error: Option<Code>,
    pub effects: Effects,
}

/// Each entry is a fact, or a file's path if it starts with `/` or `./`.
#[derive(Debug, Clone, Default)]
pub struct Condition {
    pub when: Vec<String>,
    pub unless: Vec<String>,
    /// On the scenario's clock.
    pub since: Duration,
}

#[derive(Debug, Clone, Default)]
pub struct Effects {
    pub sets: Vec<String>,
    pub clears: Vec<String>,
    pub writes: Files,
    pub removes: Vec<String>,
    pub creates: Vec<Json>,
    pub deletes: Vec<Which>,
}

const EFFECTS: &[&str] = &["sets", "clears", "writes", "removes", "creates", "deletes"];

fn duration(fields: Fields, key: &str) -> Result<Duration> {
    let year = Duration::from_secs(365 * 86_400);
    let parse = |text: &str| humantime::parse_duration(text).ok().filter(|time| *time <= year);
    Ok(fields.parsed(key, "a time of up to a year, such as 90s or 5m", parse)?.unwrap_or_default())
}

impl Condition {
    pub const KEYS: &[&str] = &["when", "unless", "since"];

    pub fn read(fields: Fields, names: &Names) -> Result<Self> {
        let (when, unless) = (names.facts_used(fields, "when")?, names.facts_used(fields, "unless")?);
        Ok(Self { when, unless, since: duration(fields, "since")? })
    }
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        let Self { sets, clears, writes, removes, creates, deletes } = self;
        sets.len() + clears.len() + writes.len() + removes.len() + creates.len() + deletes.len() == 0
    }
}

impl Answer {
    pub fn command(tree: &Tree, names: &Names) -> Result<Self> {
        let asked = ["run", "starts", "shell", "label", "input", "sudo", "nodes"];
        let own = ["status", "stdout", "stderr", "prints", "error", "takes"];
        let fields = Fields::of(tree, "an answer", &[&asked, &own, Condition::KEYS, EFFECTS])?;
        let (key, command) = fields.either(&["run", "starts", "shell", "label"])?;
        let words = match (key, command.as_str()) {
            ("label", _) => vec!["*".into()],
            ("shell", _) => vec!["sh".into(), "-c".into(), text(command, "`shell`")?],
            (_, Some(line)) => shlex::split(line).unwrap_or_default(),
            (_, None) => fields.texts(key)?,
        };
        if words.is_empty() {
            return refuse(&command.at, format!("`{key}` must be a command's words, with its quotes closed"));
        }
        if fields.get("prints").is_some() {
            fields.either(&["prints", "stdout"])?;
        }
        let status = fields.parsed("status", "a number up to 255", |text| text.parse::<u8>().ok())?;
        Ok(Self {
            is_prefix: matches!(key, "starts" | "label"),
            label: fields.text("label")?,
            sudo: fields.flag("sudo")?,
            takes: duration(fields, "takes")?,
            status: status.unwrap_or(0).into(),
            stdout: fields.text("stdout")?.unwrap_or_default(),
            stderr: fields.text("stderr")?.unwrap_or_default(),
            prints: fields.text("prints")?,
            ..Self::shared(words, fields, names)?
        })
    }

    pub fn http(tree: &Tree, names: &Names) -> Result<Self> {
        let own = ["url", "method", "input", "nodes", "status", "body", "headers", "error"];
        let fields = Fields::of(tree, "an answer", &[&own, Condition::KEYS, EFFECTS])?;
        let method = fields.text("method")?.map_or("GET".into(), |method| method.to_ascii_uppercase());
        let url = fields.required("url")?;
        // A request's URL always has a path.
        let slash = if url.matches('/').count() == 2 && !url.ends_with('*') { "/" } else { "" };
        let in_range = |text: &str| text.parse().ok().filter(|status| (100..600).contains(status));
        let body = |tree: &Tree| tree.as_str().map_or_else(|| tree.to_json().to_string(), str::to_owned);
        Ok(Self {
            status: fields.parsed("status", "a number from 100 to 599", in_range)?.unwrap_or(200),
            stdout: fields.get("body").map(body).unwrap_or_default(),
            headers: fields.map("headers", |_, entry| text(&entry.value, "a header"))?,
            ..Self::shared(vec![method, url + slash], fields, names)?
        })
    }

    fn shared(words: Vec<String>, fields: Fields, names: &Names) -> Result<Self> {
        fields.not_blank(&["nodes"])?;
        let errors = [Code::Unreachable, Code::Timeout, Code::Unknown];
        let error = |text: &str| errors.into_iter().find(|code| code.to_string().eq_ignore_ascii_case(text));
        Ok(Self {
            words,
            is_prefix: false,
            label: None,
            input: fields.text("input")?,
            sudo: None,
            takes: Duration::ZERO,
            nodes: fields.list("nodes", |tree| names.selector(&text(tree, "a node")?, &tree.at, &[]))?,
            condition: Condition::read(fields, names)?,
            status: 0,
            stdout: String::new(),
            stderr: String::new(),
            prints: None,
            headers: Vec::new(),
            error: fields.parsed("error", "unreachable, timeout or unknown", error)?,
            effects: Effects {
                sets: names.facts_set(fields, "sets")?,
                clears: names.facts_used(fields, "clears")?,
                writes: FileSpec::read_all(fields, "writes")?,
                removes: fields.texts("removes")?,
                creates: objects(fields, "creates")?,
                deletes: Which::read_all(fields, "deletes")?,
            },
        })
    }
}
