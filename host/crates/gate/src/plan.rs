//! What a plan has withheld so far, so that later reads see it.

use std::collections::{BTreeMap, BTreeSet};

use garboard_effect::{FileKind, Metadata};
use garboard_shell::Seen;
use serde_json::Value as Json;

/// The cluster and the network, whose answers may depend on a change to any machine.
pub const SHARED: &str = "@shared";

/// A machine's files, as a place to look at. A plan knows what its file changes do to them, but not its commands.
pub fn files_of(machine: &str) -> String {
    format!("@files {machine}")
}

const MOST_LINKS: usize = 16;

#[derive(Default)]
pub struct Plan {
    /// The machines on which a change was withheld, and [`SHARED`] if one was withheld anywhere.
    pub behind: BTreeSet<String>,
    /// A command, a request or the rest of a stage was withheld, and might do anything to the cluster.
    pub is_incomplete: bool,
    /// By machine and absolute path. `None` is removed.
    files: BTreeMap<String, BTreeMap<String, Option<Seen>>>,
    /// Folders that were removed, by machine: what the machine has below them is gone.
    cleared: BTreeMap<String, BTreeSet<String>>,
    /// By the object's URL path. `None` is deleted.
    pub objects: BTreeMap<String, Option<Json>>,
    /// Those of the objects whose content the plan could not work out.
    pub uncertain_objects: BTreeSet<String>,
}

/// What a plan knows of a path.
pub enum Planned {
    Is(Option<Seen>),
    /// Whatever the machine has at this path, which a planned symlink may have led to.
    AsItIs(String),
}

impl Plan {
    pub fn has_withheld(&self) -> bool {
        !self.behind.is_empty()
    }

    pub fn put_file(&mut self, machine: &str, path: &str, seen: Option<Seen>) {
        let follow = seen.as_ref().is_some_and(|seen| seen.metadata.target.is_none());
        let path = &self.resolve(machine, path, follow);
        let files = self.files.entry(machine.to_owned()).or_default();
        if seen.is_none() {
            files.retain(|other, _| below(other, path).is_none());
            self.cleared.entry(machine.to_owned()).or_default().insert(path.to_owned());
        }
        files.insert(path.to_owned(), seen);
    }

    /// Where planned symlinks lead a path. Unless `follow`, one at its end stays.
    pub fn resolve(&self, machine: &str, path: &str, follow: bool) -> String {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let mut ends = path.match_indices('/').map(|(end, _)| end).chain(follow.then_some(path.len()));
            let Some(next) = ends.find_map(|end| {
                let (link, rest) = path.split_at(end);
                let target = self.files.get(machine)?.get(link)?.as_ref()?.metadata.target.as_ref()?;
                Some(absolute(&absolute(link, ".."), &format!("{target}{rest}")))
            }) else {
                break;
            };
            path = next;
        }
        path
    }

    pub fn file(&self, machine: &str, path: &str, follow: bool) -> Planned {
        let path = self.resolve(machine, path, follow);
        match self.files.get(machine).and_then(|files| files.get(&path)) {
            Some(Some(seen)) if follow && seen.metadata.target.is_some() => Planned::Is(None),
            Some(Some(seen)) => Planned::Is(Some(seen.clone())),
            None if !self.is_cleared(machine, &path) => Planned::AsItIs(path),
            _ => Planned::Is(self.has_files_below(machine, &path).then(implied_folder)),
        }
    }

    fn is_cleared(&self, machine: &str, path: &str) -> bool {
        let mut cleared = self.cleared.get(machine).into_iter().flatten();
        cleared.any(|folder| folder == path || below(path, folder).is_some())
    }

    fn files_below<'a>(&'a self, machine: &str, folder: &'a str) -> impl Iterator<Item = (&'a str, bool)> {
        let start = format!("{}/", folder.trim_end_matches('/'));
        let files = self.files.get(machine).into_iter().flat_map(move |files| files.range(start.clone()..));
        files.map_while(move |(path, seen)| Some((below(path, folder)?, seen.is_some())))
    }

    pub fn has_files_below(&self, machine: &str, folder: &str) -> bool {
        self.files_below(machine, folder).any(|(_, exists)| exists)
    }

    /// A folder's names, given those that the machine has now.
    pub fn entries(&self, machine: &str, folder: &str, now: Option<Vec<String>>) -> Option<Vec<String>> {
        let now = now.filter(|_| !self.is_cleared(machine, folder));
        let exists = now.is_some() || matches!(self.file(machine, folder, true), Planned::Is(Some(_)));
        let mut names: BTreeSet<String> = now.into_iter().flatten().collect();
        for (rest, is_there) in self.files_below(machine, folder) {
            if is_there {
                names.extend(rest.split('/').next().map(str::to_owned));
            } else {
                names.remove(rest);
            }
        }
        (exists || !names.is_empty()).then(|| names.into_iter().collect())
    }
}

/// A folder that a planned write would make on its way.
pub fn implied_folder() -> Seen {
    Seen { metadata: Metadata::new(FileKind::Directory, 0o755), sha256: None, content: None, resolved: None }
}

/// The rest of `path` after `folder`, if it lies strictly inside.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/').filter(|rest| !rest.is_empty())
}

/// One spelling for a path, by its text alone.
pub fn absolute(start: &str, path: &str) -> String {
    let mut steps = Vec::new();
    for step in if path.starts_with('/') { "" } else { start }.split('/').chain(path.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            name => steps.push(name),
        }
    }
    format!("/{}", steps.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(content: &str) -> Option<Seen> {
        Some(Seen {
            metadata: Metadata::new(FileKind::File, 0o644),
            content: Some(content.into()),
            ..implied_folder()
        })
    }

    #[test]
    fn a_removed_folder_hides_what_was_in_it_until_something_is_written_there() {
        let mut plan = Plan::default();
        plan.put_file("n", "/a/old", file("1"));
        plan.put_file("n", "/a", None);
        assert!(matches!(plan.file("n", "/a/other", true), Planned::Is(None)));
        assert!(matches!(plan.file("n", "/ab", true), Planned::AsItIs(_)));
        assert_eq!(plan.entries("n", "/a", Some(vec!["other".into()])), None);

        plan.put_file("n", "/a/b/new", file("2"));
        assert_eq!(plan.entries("n", "/a", Some(vec!["other".into()])), Some(vec!["b".into()]));
        assert!(matches!(plan.file("n", "/a/b", true), Planned::Is(Some(_))));
        assert!(matches!(plan.file("other node", "/a/b", true), Planned::AsItIs(_)));
    }

    #[test]
    fn a_planned_link_is_followed() {
        let mut plan = Plan::default();
        let metadata = Metadata { target: Some("../b/c".into()), ..Metadata::new(FileKind::Symlink, 0o777) };
        plan.put_file("n", "/a/link", Some(Seen { metadata, ..implied_folder() }));
        assert!(matches!(plan.file("n", "/a/link", true), Planned::AsItIs(path) if path == "/b/c"));
        assert!(matches!(plan.file("n", "/a/link", false), Planned::Is(Some(_))));
    }
}
