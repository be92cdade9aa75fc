//! The `secrets` section. Nothing is read or run here.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::problems::Problems;
use crate::{Entry, Kind, Tree};

/// Where a secret comes from. Paths are absolute.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SecretSource {
    Env(String),
    File(PathBuf),
    Sops {
        file: PathBuf,
        key: Option<String>,
    },
    /// An argv, never empty, to run in the environment's folder.
    Command(Vec<String>),
}

pub(crate) const KEYS: [&str; 5] = ["env", "file", "sops", "command", "key"];
const SOURCES: [&str; 4] = ["env", "file", "sops", "command"];

/// What `reveal` calls the secrets that have no name of their own.
pub(crate) const MADE_IN_A_RUN: [&str; 3] = ["captured", "generated", "kubernetes"];

pub(crate) fn read(tree: &Tree, problems: &mut Problems) -> BTreeMap<String, SecretSource> {
    let entries = problems.entries(tree, "`secrets`");
    let secret = |(name, entry): (&String, &Entry)| {
        let name = problems.name(&Tree::text(&entry.key_at, name), "a secret's name")?;
        if MADE_IN_A_RUN.contains(&name.as_str()) {
            let message = format!("`{name}` stands for a kind of secret under `reveal`; choose another name");
            return problems.refuse(&entry.key_at, message);
        }
        let source = source(&name, entry, problems)?;
        Some((name, source))
    };
    entries.into_iter().filter_map(secret).collect()
}

/// Text in place of a source may be the secret itself, so messages don't quote it.
fn source(name: &str, entry: &Entry, problems: &mut Problems) -> Option<SecretSource> {
    let tree = &entry.value;
    let before = problems.count();
    if tree.as_map().is_some() {
        problems.keys(tree, &format!("secret `{name}`"), &KEYS);
    }
    if problems.count() > before || matches!(tree.kind, Kind::Broken) {
        return None;
    }
    let given: Vec<_> = SOURCES.into_iter().filter_map(|kind| Some((kind, tree.get(kind)?))).collect();
    let [(kind, value)] = given[..] else {
        let message = format!(
            "secret `{name}` needs exactly one of {}, as in `{{ env: TOKEN }}`; its text doesn't go in this file",
            SOURCES.join(", ")
        );
        return problems.refuse(&entry.key_at, message);
    };
    if let Some(key) = tree.get("key").filter(|_| kind != "sops") {
        return problems.refuse(&key.at, "`key` picks a value from a `sops` file; remove it here");
    }
    match kind {
        "env" => {
            let valid = |text: &&str| !text.is_empty() && !text.contains(['=', '$', ' ', '\0']);
            let variable = value.as_str().filter(valid).map(|text| SecretSource::Env(text.to_owned()));
            variable.or_else(|| problems.refuse(&value.at, "`env` must be a variable's name, with no `$`"))
        }
        "file" => problems.path(value, "`file`").map(SecretSource::File),
        "command" => problems.argv(value, "`command`").map(SecretSource::Command),
        _ => {
            let key = tree.get("key").and_then(|key| problems.argument(key, "`key`"));
            Some(SecretSource::Sops { file: problems.path(value, "`sops`")?, key })
        }
    }
}
