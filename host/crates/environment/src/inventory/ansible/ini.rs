//! Ansible's INI format.

use std::collections::HashSet;

use super::{ALL, Hosts, UNGROUPED};
use crate::problems::{Problem, Problems, quoted};
use crate::source::Source;
use crate::yaml::{self, Dialect};
use crate::{Entry, Kind, Location, Map, Tree};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Hosts,
    Vars,
    Children,
}

pub(super) fn read(source: &Source, hosts: &mut Hosts) -> Result<(), Problem> {
    let (mut group, mut section) = (UNGROUPED, Section::Hosts);
    let mut declared = HashSet::from([ALL, UNGROUPED]);
    for (index, raw) in source.text.lines().enumerate() {
        let line = raw.trim();
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let at = source.whole.at(index + 1, raw.chars().take_while(|c| c.is_whitespace()).count() + 1);
        if let Some((name, kind)) = header(line, &at)? {
            (group, section) = (hosts.group(name, &at), kind);
            if section != Section::Vars {
                declared.insert(group);
            }
            continue;
        }
        match section {
            Section::Hosts => host_line(line, group, &at, hosts)?,
            Section::Children => match uncommented(line) {
                name if name.contains(|c: char| c.is_whitespace() || ":]".contains(c)) => {
                    hosts.problems.add(&at, "a `:children` section takes one group's name on each line");
                }
                name => drop(hosts.add_child(group, name, &at)),
            },
            Section::Vars => match line.split_once('=') {
                Some((key, text)) => hosts.set_group_var(group, key.trim(), &value(text.trim(), &at).into()),
                None => hosts.problems.add(&at, "a `:vars` section takes NAME=VALUE on each line"),
            },
        }
    }
    for (_, (name, group)) in hosts.groups.iter().enumerate().filter(|(index, _)| !declared.contains(index)) {
        let known = declared.iter().filter_map(|index| Some(hosts.groups.get_index(*index)?.0));
        let hint = hosts.problems.hint(name, known, "add a section for it, even an empty one");
        hosts.problems.add(&group.at, format!("there is no group {}; {hint}", quoted(name)));
    }
    Ok(())
}

fn uncommented(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim_end()
}

/// `None` for a host that starts with a bracket, such as `[2001:db8::1]:2222`.
fn header<'a>(line: &'a str, at: &Location) -> Result<Option<(&'a str, Section)>, Problem> {
    let Some(rest) = line.strip_prefix('[') else { return Ok(None) };
    let (inner, after) =
        rest.split_once(']').ok_or_else(|| at.problem("this `[` is never closed; add `]`"))?;
    if !uncommented(after).is_empty() && !after.trim_start().starts_with(';') {
        return Ok(None);
    }
    let (name, kind) = inner.split_once(':').unwrap_or((inner, "hosts"));
    let section = match kind.trim().to_ascii_lowercase().as_str() {
        "hosts" => Some(Section::Hosts),
        "vars" => Some(Section::Vars),
        "children" => Some(Section::Children),
        _ => None,
    };
    match (name.trim(), section) {
        (name, Some(section)) if !name.is_empty() && !name.contains(char::is_whitespace) => {
            Ok(Some((name, section)))
        }
        _ => Err(at.problem(format!(
            "{} is not a section; write [GROUP], [GROUP:vars] or [GROUP:children]",
            quoted(line)
        ))),
    }
}

fn host_line(line: &str, group: usize, at: &Location, hosts: &mut Hosts) -> Result<(), Problem> {
    let Some(words) = shlex::split(line) else {
        hosts.problems.add(at, "a quotation on this line is never closed; close it");
        return Ok(());
    };
    let Some((pattern, words)) = words.split_first() else { return Ok(()) };
    let mut vars = Map::new();
    for word in words.iter().take_while(|word| !word.starts_with(';')) {
        // The word is not quoted: it may be the rest of a password.
        let Some((key, text)) = word.split_once('=').filter(|(key, _)| !key.is_empty()) else {
            hosts
                .problems
                .add(at, "a host takes NAME=VALUE pairs, with no spaces by `=`; quote a value with spaces");
            break;
        };
        if vars.insert(key.to_owned(), Entry::from(value(text, at))).is_some() {
            hosts.problems.add(at, format!("{} is set twice on this line; keep one", quoted(key)));
        }
    }
    hosts.add_hosts(group, pattern, at, &vars)
}

/// Ansible reads a value as a Python literal if it is one, and else as text: `True` is a boolean, `true` is not.
fn value(text: &str, at: &Location) -> Tree {
    let parsed = |text: &str| {
        let mut problems = Problems::default();
        let source = Source { text: text.to_owned(), whole: at.clone() };
        let tree = yaml::parse(&source, Dialect::Garboard, &mut problems).ok()?;
        literal(&tree, at).filter(|_| problems.count() == 0)
    };
    let tree = if text.starts_with(['[', '{', '"', '\'']) {
        parsed(text)
    } else {
        literal(&Tree::plain(at, uncommented(text)), at)
    };
    tree.unwrap_or_else(|| Tree::text(at, text))
}

fn literal(tree: &Tree, at: &Location) -> Option<Tree> {
    let kind = match &tree.kind {
        Kind::Plain(text) if &**text == "None" => Kind::Null,
        Kind::Plain(text) if ["True", "False"].contains(&&**text) || tree.to_json().is_number() => {
            tree.kind.clone()
        }
        Kind::Text(_) => tree.kind.clone(),
        Kind::List(items) => {
            Tree::list(at, items.iter().map(|it| literal(it, at)).collect::<Option<_>>()?).kind
        }
        Kind::Map(map) => {
            let entries =
                map.iter().map(|(key, entry)| Some((key.clone(), literal(&entry.value, at)?.into())));
            Tree::map(at, entries.collect::<Option<_>>()?).kind
        }
        _ => return None,
    };
    Some(Tree::new(at, kind))
}
