//! A workflow's `allow`.

use std::path::Path;

use garboard_effect::{ANY, Allow, Permission};

use crate::names::Scope;
use crate::problems::Problems;
use crate::reader::boolean;
use crate::secrets::MADE_IN_A_RUN;
use crate::{Kind, Tree};

pub(crate) const PERMISSIONS: [(&str, Permission); 11] = [
    ("exec", Permission::Exec),
    ("sudo", Permission::Sudo),
    ("commands", Permission::Commands),
    ("paths", Permission::Paths),
    ("kubectl", Permission::Kubectl),
    ("cluster_kinds", Permission::ClusterKinds),
    ("http", Permission::Http),
    ("process", Permission::Process),
    ("read", Permission::Read),
    ("write", Permission::Write),
    ("reveal", Permission::Reveal),
];

pub(crate) fn allow(tree: &Tree, scope: &Scope, problems: &mut Problems) -> Allow {
    if tree.as_str() == Some("requested") {
        return Allow::Requested;
    }
    // An empty list would read as "nothing", but would leave a bundled module all that it asks for.
    let Some(map) = tree.as_map() else {
        let expected = "`requested`, or a map such as { exec: [worker] }";
        return problems.expected(tree, "`allow`", expected).unwrap_or_default();
    };
    problems.keys(tree, "`allow`", &PERMISSIONS.map(|(key, _)| key));
    let granted = |(key, permission): (&str, Permission)| {
        let value = &map.get(key)?.value;
        let switch = if let Kind::Plain(text) = &value.kind { boolean(text) } else { None };
        let items = match switch {
            Some(true) => {
                problems.expected(value, &format!("`{key}`"), "a list, where \"*\" grants everything")?
            }
            Some(false) => &[],
            None => value.items(),
        };
        Some((permission, items.iter().filter_map(|item| entry(permission, item, scope, problems)).collect()))
    };
    Allow::Keys(PERMISSIONS.into_iter().filter_map(granted).collect())
}

fn entry(permission: Permission, tree: &Tree, scope: &Scope, problems: &mut Problems) -> Option<String> {
    let what = format!("an entry of `{permission}`");
    if let (Permission::Commands, Some(words)) = (permission, tree.as_list()) {
        let words: Option<Vec<_>> = words.iter().map(Tree::as_str).collect();
        let line = words.filter(|words| !words.is_empty()).and_then(|words| shlex::try_join(words).ok());
        return line.or_else(|| problems.expected(tree, &what, "the first words of a command"));
    }
    let text = problems.text(tree, &what)?;
    match permission {
        _ if text == ANY => Some(text.to_owned()),
        Permission::Exec | Permission::Sudo => scope.nodes.selector(text, &tree.at, problems),
        // With a slash, it is another workflow's output.
        Permission::Reveal if MADE_IN_A_RUN.contains(&text) || text.contains('/') => Some(text.to_owned()),
        Permission::Reveal => scope.secrets.check(text, &tree.at, problems),
        Permission::Commands if shlex::split(text).is_none_or(|words| words.is_empty()) => {
            problems.expected(tree, &what, "the first words of a command, with its quotes closed")
        }
        Permission::Read | Permission::Write if starts_elsewhere(text, tree, scope.folder) => {
            Some(problems.path(tree, &what)?.to_string_lossy().into_owned())
        }
        _ => Some(text.to_owned()),
    }
}

/// Other local paths stay as written, relative to the environment's folder.
fn starts_elsewhere(path: &str, tree: &Tree, folder: &Path) -> bool {
    path.starts_with('~') || tree.at.folder() != folder
}
