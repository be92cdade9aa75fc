//! Holds a workflow to the permissions that it asks for.

use super::world::clean;
use crate::{ANY, Json, Permission};

#[derive(Default)]
pub struct Wanted {
    /// The description's `permissions`.
    pub wants: Json,
    /// The settings, and each override.
    pub settings: Vec<Json>,
}

impl Wanted {
    pub fn has(&self, permission: Permission, covers: impl Fn(&str) -> bool) -> bool {
        let Some(wants) = self.wants[permission.key()].as_array() else {
            return matches!(permission, Permission::Commands | Permission::Paths);
        };
        let mut entries = Vec::new();
        for want in wants {
            entries.extend(want.as_str());
            if let Some(pointer) = want["setting"].as_str() {
                let steps: Vec<_> = pointer.split('/').skip(1).collect();
                self.settings.iter().for_each(|settings| texts_at(settings, &steps, &mut entries));
            }
        }
        entries.into_iter().any(|entry| entry == ANY || covers(entry))
    }

    /// `cure` is an entry that would do.
    pub fn require(&self, permission: Permission, cure: &str, covers: impl Fn(&str) -> bool) {
        assert!(
            self.has(permission, covers),
            "the workflow uses a permission that it doesn't ask for; add .wants(Permission::{permission:?}, [{cure:?}])"
        );
    }

    pub fn require_name(&self, permission: Permission, name: &str) {
        self.require(permission, name, |entry| entry == name);
    }

    pub fn require_path(&self, permission: Permission, path: &str) {
        self.require(permission, path, |entry| is_below(path, entry));
    }

    /// An entry must also name each variable that is set: `TOKEN= ./enrol`.
    pub fn require_words(&self, permission: Permission, variables: &[String], argv: &[String]) {
        let cure: Vec<_> = variables.iter().chain(argv.first()).cloned().collect();
        self.require(permission, &cure.join(" "), |entry| {
            let words = shlex::split(entry).unwrap_or_default();
            let (named, prefix) = words.split_at(words.iter().take_while(|word| word.ends_with('=')).count());
            !prefix.is_empty()
                && argv.starts_with(prefix)
                && variables.iter().all(|name| named.contains(name))
        });
    }

    pub fn require_url(&self, url: &str) {
        self.require(Permission::Http, url, |entry| {
            let rest = url.strip_prefix(entry.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
        });
    }
}

pub fn is_below(path: &str, folder: &str) -> bool {
    let (path, folder) = (clean(path), clean(folder));
    let leaves = |rest: &std::path::Path| rest.is_absolute() || rest.iter().any(|step| step == "..");
    std::path::Path::new(&path).strip_prefix(&folder).is_ok_and(|rest| !leaves(rest))
}

fn texts_at<'a>(json: &'a Json, steps: &[&str], found: &mut Vec<&'a str>) {
    let (next, rest): (Vec<_>, _) = match (json, steps) {
        (Json::String(text), []) => return found.push(text),
        (Json::Array(items), []) => (items.iter().collect(), steps),
        (Json::Array(items), [ANY, rest @ ..]) => (items.iter().collect(), rest),
        (Json::Object(fields), [ANY, rest @ ..]) => (fields.values().collect(), rest),
        (_, [step, rest @ ..]) => (json.pointer(&format!("/{step}")).into_iter().collect(), rest),
        _ => return,
    };
    next.into_iter().for_each(|part| texts_at(part, rest, found));
}
