//! Typed values from a tree, with errors that name their place.

use std::fmt::Display;

use garboard_effect::{Code, Result};
use garboard_environment::{Entry, Location, Tree, suggest};

pub fn refuse<T>(at: &Location, message: impl Display) -> Result<T> {
    Err(Code::Invalid.with(format!("{at}: {message}")))
}

/// Refuses a word that is none of `known`.
pub fn one_of(word: &str, at: &Location, what: &str, known: &[&str]) -> Result<()> {
    match suggest(word, known) {
        _ if known.contains(&word) => Ok(()),
        Some(near) => refuse(at, format!("unknown {what} `{word}`; did you mean `{near}`?")),
        None => refuse(at, format!("unknown {what} `{word}`; use one of: {}", known.join(", "))),
    }
}

pub fn entries<'t>(
    tree: &'t Tree,
    what: &str,
) -> Result<impl Iterator<Item = (&'t String, &'t Entry)> + use<'t>> {
    if tree.as_map().is_none() && !tree.items().is_empty() {
        return refuse(&tree.at, format!("{what} must be a map of `key: value`"));
    }
    Ok(tree.entries())
}

pub fn text(tree: &Tree, what: &str) -> Result<String> {
    match tree.as_str() {
        Some(text) => Ok(text.to_owned()),
        None => {
            refuse(&tree.at, format!("{what} must be text; quote it if it holds `: ` or starts with `{{`"))
        }
    }
}

/// A map whose keys have been checked.
#[derive(Clone, Copy)]
pub struct Fields<'t>(pub &'t Tree);

impl<'t> Fields<'t> {
    pub fn of(tree: &'t Tree, what: &str, known: &[&[&str]]) -> Result<Self> {
        let known = known.concat();
        entries(tree, what)?.try_for_each(|(key, entry)| one_of(key, &entry.key_at, "key", &known))?;
        Ok(Self(tree))
    }

    pub fn get(self, key: &str) -> Option<&'t Tree> {
        self.0.get(key)
    }

    /// For keys that mean something else when they are left out than when they are empty.
    pub fn not_blank(self, keys: &[&str]) -> Result<()> {
        keys.iter().find_map(|key| Some((key, self.0.blank_key(key)?))).map_or(Ok(()), |(key, at)| {
            refuse(at, format!("`{key}` has nothing after it; give it a value, or remove the key"))
        })
    }

    pub fn text(self, key: &str) -> Result<Option<String>> {
        self.get(key).map(|tree| text(tree, &format!("`{key}`"))).transpose()
    }

    pub fn required(self, key: &str) -> Result<String> {
        self.text(key)?.map_or_else(|| refuse(&self.0.at, format!("this needs `{key}`")), Ok)
    }

    /// One value stands for a list of one.
    pub fn list<T>(self, key: &str, read: impl FnMut(&'t Tree) -> Result<T>) -> Result<Vec<T>> {
        self.get(key).map(Tree::items).unwrap_or_default().iter().map(read).collect()
    }

    pub fn texts(self, key: &str) -> Result<Vec<String>> {
        self.list(key, |item| text(item, &format!("each of `{key}`")))
    }

    pub fn map<T>(
        self,
        key: &str,
        mut read: impl FnMut(&str, &'t Entry) -> Result<T>,
    ) -> Result<Vec<(String, T)>> {
        let Some(tree) = self.get(key) else { return Ok(Vec::new()) };
        entries(tree, &format!("`{key}`"))?
            .map(|(name, entry)| Ok((name.clone(), read(name, entry)?)))
            .collect()
    }

    pub fn parsed<T>(
        self,
        key: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let read = |tree: &Tree| match tree.as_str().and_then(&parse) {
            Some(value) => Ok(value),
            None => refuse(&tree.at, format!("`{key}` must be {expected}")),
        };
        self.get(key).map(read).transpose()
    }

    pub fn flag(self, key: &str) -> Result<Option<bool>> {
        self.parsed(key, "true or false", |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        })
    }

    /// The one of these keys that is given.
    pub fn either(self, keys: &[&'static str]) -> Result<(&'static str, &'t Tree)> {
        match keys.iter().filter_map(|key| Some((*key, self.get(key)?))).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => refuse(&self.0.at, format!("this needs exactly one of `{}`", keys.join("`, `"))),
        }
    }
}
