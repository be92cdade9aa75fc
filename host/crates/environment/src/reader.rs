//! Reads typed values from a tree. Each method records what is wrong and gives `None`, so reading goes on.

use std::path::PathBuf;
use std::time::Duration;

use crate::problems::{Problems, quoted};
use crate::{Entry, Kind, Tree, source};

impl Problems {
    pub fn expected<T>(&mut self, tree: &Tree, what: &str, expected: &str) -> Option<T> {
        let found = match &tree.kind {
            Kind::Broken => return None,
            Kind::Null => "empty".to_owned(),
            Kind::Plain(text) | Kind::Text(text) => quoted(text),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) if tree.reference("secret").is_some() => "a secret".to_owned(),
            Kind::Map(_) => "a map".to_owned(),
        };
        self.refuse(&tree.at, format!("{what} must be {expected}, but is {found}"))
    }

    /// A map's entries. Null and `[]` are empty maps.
    pub fn entries<'t>(&mut self, tree: &'t Tree, what: &str) -> Vec<(&'t String, &'t Entry)> {
        if tree.as_map().is_none() && !tree.items().is_empty() {
            self.expected::<()>(tree, what, "a map of `key: value`");
        }
        tree.entries().collect()
    }

    /// Checks that `tree` is a map with no other keys than these.
    pub fn keys(&mut self, tree: &Tree, what: &str, known: &[&str]) {
        for (key, entry) in self.entries(tree, what) {
            if !known.contains(&key.as_str()) {
                let hint = self.hint(key, known, &format!("the keys are {}", known.join(", ")));
                self.add(&entry.key_at, format!("unknown key {} in {what}; {hint}", quoted(key)));
            }
        }
    }

    /// Refuses each of these keys that has nothing after it, since doing without it is seldom what is meant.
    pub fn not_blank(&mut self, tree: &Tree, keys: &[&str]) {
        for (key, at) in keys.iter().filter_map(|key| Some((key, tree.blank_key(key)?))) {
            self.add(at, format!("{} has nothing after it; give it a value, or remove the key", quoted(key)));
        }
    }

    /// One line that isn't empty.
    pub fn text<'t>(&mut self, tree: &'t Tree, what: &str) -> Option<&'t str> {
        self.parsed(tree, what, "one line of text", |text| {
            (!text.is_empty() && !text.contains(char::is_control)).then_some(text)
        })
    }

    pub fn parsed<'t, T>(
        &mut self,
        tree: &'t Tree,
        what: &str,
        expected: &str,
        parse: impl FnOnce(&'t str) -> Option<T>,
    ) -> Option<T> {
        tree.as_str().and_then(parse).or_else(|| self.expected(tree, what, expected))
    }

    /// Text that other programs may get as an argument.
    pub fn argument(&mut self, tree: &Tree, what: &str) -> Option<String> {
        let text = self.text(tree, what)?;
        if text.starts_with('-') {
            let message = format!("{what} is {}, which looks like an option; remove the `-`", quoted(text));
            return self.refuse(&tree.at, message);
        }
        self.untemplated(tree, what).map(str::to_owned)
    }

    fn untemplated<'t>(&mut self, tree: &'t Tree, what: &str) -> Option<&'t str> {
        let text = self.text(tree, what)?;
        if text.contains("{{") || text.contains("${") {
            let text = quoted(text);
            let message = format!(
                "{what} is the template {text}, and templates aren't expanded; \
                 write the value, or set it in the environment file, where `{{ var: NAME }}` works"
            );
            return self.refuse(&tree.at, message);
        }
        Some(text)
    }

    /// A name that is safe in a path, a command and a list with commas.
    pub fn name(&mut self, tree: &Tree, what: &str) -> Option<String> {
        let expected = "up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit first";
        self.parsed(tree, what, expected, |text| {
            let valid = text.len() <= 63
                && text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            valid.then(|| text.to_owned())
        })
    }

    pub fn boolean(&mut self, tree: &Tree, what: &str) -> Option<bool> {
        self.parsed(tree, what, "true or false", boolean)
    }

    pub fn choice<T: Copy>(&mut self, tree: &Tree, what: &str, choices: &[(&str, T)]) -> Option<T> {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("`{name}`")).collect();
        self.parsed(tree, what, &names.join(" or "), |text| {
            choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, value)| *value)
        })
    }

    /// A bare number counts seconds. The bound keeps a deadline made from it within any clock's range.
    pub fn duration(&mut self, tree: &Tree, what: &str) -> Option<Duration> {
        const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
        self.parsed(tree, what, "a time such as 30s, 5m or 1h, and under a year", |text| {
            let seconds = text.parse().ok().map(Duration::from_secs);
            seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|time| *time <= YEAR)
        })
    }

    /// A duration that is more than zero.
    pub fn timeout(&mut self, tree: &Tree, what: &str) -> Option<Duration> {
        let time = Some(self.duration(tree, what)?).filter(|time| !time.is_zero());
        time.or_else(|| self.expected(tree, what, "more than 0"))
    }

    /// Absolute, from the folder of the file that it is written in.
    pub fn path(&mut self, tree: &Tree, what: &str) -> Option<PathBuf> {
        let text = self.untemplated(tree, what)?;
        self.take(source::resolve(text, &tree.at))
    }

    /// A list of words, or one string of shell words. No shell runs it.
    pub fn argv(&mut self, tree: &Tree, what: &str) -> Option<Vec<String>> {
        let words = match tree.as_str() {
            Some(line) if line.contains(['|', '&', ';', '<', '>', '$', '`']) => {
                let message = format!("{what} is not run by a shell; for one, write [sh, -c, \"…\"]");
                return self.refuse(&tree.at, message);
            }
            Some(line) => shlex::split(line),
            None => tree.items().iter().map(|word| word.as_str().map(str::to_owned)).collect(),
        };
        let Some(mut words) = words.filter(|words| words.first().is_some_and(|first| !first.is_empty()))
        else {
            return self.expected(tree, what, "a program and its arguments, such as [pass, show, token]");
        };
        if let Some(program) = words.first_mut().filter(|program| program.contains('/')) {
            *program = self.take(source::resolve(program, &tree.at))?.to_string_lossy().into_owned();
        }
        Some(words)
    }
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Reads each item under `key`, where one value stands for a list of one.
pub(crate) fn each<T>(tree: &Tree, key: &str, read: impl FnMut(&Tree) -> Option<T>) -> Vec<T> {
    tree.get(key).map(Tree::items).unwrap_or_default().iter().filter_map(read).collect()
}
