//! The gate's files import one way, and so do its folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// The names that lead from the crate's root to a module.
type Module = Vec<String>;
type Sources = BTreeMap<Module, String>;
type Graph = BTreeMap<String, BTreeSet<String>>;

fn read(folder: &Path, parent: &[String], sources: &mut Sources) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = [parent, &[name.to_owned()]].concat();
        if path.is_dir() {
            read(&path, &module, sources);
        } else if path.extension().is_some_and(|it| it == "rs") && name != "tests" {
            let module = if matches!(name, "mod" | "lib") { parent.to_vec() } else { module };
            sources.insert(module, fs::read_to_string(&path).unwrap());
        }
    }
}

/// Each path with a `::` in it, in a `use` or in code, but not in comments or unit tests.
fn paths(source: &str) -> Vec<Vec<&str>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//.*|::|[[:word:]]+|[[:punct:]]").unwrap());
    let code = source.split("mod tests {").next().unwrap();
    let tokens: Vec<_> = TOKEN.find_iter(code).map(|found| found.as_str()).collect();
    let (mut paths, mut groups, mut path) = (Vec::new(), Vec::<Vec<&str>>::new(), Vec::new());
    for window in tokens.windows(3) {
        match *window {
            ["::", "{", _] => groups.push(path.clone()),
            [_, "}", _] => drop(groups.pop()),
            [_, "::", _] => {}
            [before, word, after] => {
                if before != "::" {
                    path = groups.last().cloned().unwrap_or_default();
                }
                path.push(word);
                let is_whole = after != "::" && !matches!(word, "," | "as") && before != "as";
                paths.extend((is_whole && path.len() > 1).then(|| path.clone()));
            }
            _ => unreachable!(),
        }
    }
    paths
}

/// The last module on the path. For a path into another crate that is `from` itself.
fn target(from: &Module, path: &[&str], sources: &Sources) -> Module {
    let mut module = from.clone();
    for &step in path {
        let child = [&module[..], &[step.to_owned()]].concat();
        match step {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ if sources.contains_key(&child) => module = child,
            _ => break,
        }
    }
    module
}

/// An import counts between the two entries of the folder in which its ends part. So a cycle of
/// files shows, and so does one of folders.
fn graph(sources: &Sources) -> Graph {
    let mut graph = Graph::new();
    for (from, source) in sources {
        for to in paths(source).iter().map(|path| target(from, path, sources)).filter(|to| to != from) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let entry = |module: &Module| match module.get(..=shared) {
                Some(names) => names.join("/"),
                None => format!("{}/mod", module.join("/")),
            };
            graph.entry(entry(from)).or_default().insert(entry(&to));
        }
    }
    graph
}

/// The imports that lie on a cycle.
fn circular_imports(sources: &Sources) -> Vec<String> {
    let graph = graph(sources);
    let leads_to = |start: &String, goal: &String| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
        while let Some(entry) = next.pop() {
            next.extend(graph.get(entry).into_iter().flatten().filter(|it| seen.insert(*it)));
        }
        seen.contains(goal)
    };
    let imports = graph.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    imports.filter(|(from, to)| leads_to(to, from)).map(|(from, to)| format!("{from} -> {to}")).collect()
}

fn sources() -> Sources {
    let mut sources = Sources::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut sources);
    sources
}

#[test]
fn no_import_lies_on_a_cycle() {
    let circular = circular_imports(&sources());
    assert!(circular.is_empty(), "these imports lie on a cycle:\n{}", circular.join("\n"));
}

#[test]
fn an_import_that_leads_back_up_is_found_in_any_spelling() {
    for (line, import) in [
        ("use crate::RunGate;", "instance -> /mod"),
        ("use super::{text, run::{self, Mode}};", "instance -> run"),
        ("fn f() { crate::capability::files::look() }", "instance -> capability"),
    ] {
        let mut sources = sources();
        sources.get_mut(&vec!["instance".to_owned()]).unwrap().insert_str(0, &format!("\nmod a;\n{line}\n"));
        assert!(circular_imports(&sources).iter().any(|found| found == import), "{line}");
    }
}
