//! Joins a file with those that it `extends`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::problems::{Problem, Problems};
use crate::source::{Source, resolve_as_typed};
use crate::vars::Vars;
use crate::yaml::{self, Dialect};
use crate::{Entry, Kind, Map, Tree, nodes, workflow};

const MAX_FILES: usize = 16;
const MAX_MEBIBYTES: usize = 8;

/// One map, with its vars put in and its `nodes` by name; and the files that it extends.
pub(crate) fn resolve(path: &Path, problems: &mut Problems) -> Result<(Tree, Vec<PathBuf>), Problem> {
    let (layers, bases) = read_chain(path, problems)?;
    Ok((join(&layers, problems)?, bases))
}

/// The first layer lies over the others.
pub(crate) fn join(layers: &[Tree], problems: &mut Problems) -> Result<Tree, Problem> {
    let written = merged_vars(layers);
    let mut vars = Vars::new(&written, problems);
    // Vars go in before the files merge, so that a map from a var merges like any other.
    let layers = layers.iter().rev().map(|layer| vars.substitute(layer)).collect::<Result<Vec<_>, _>>()?;

    let mut merged = Tree::map(&written.at, Map::new());
    for mut layer in layers {
        let (Some(below), Some(over)) = (merged.as_map_mut(), layer.as_map_mut()) else { continue };
        over.shift_remove("extends");
        if let Some(Entry { value, .. }) = over.get_mut("nodes") {
            *value = nodes::by_name(value, problems);
        }
        if let (Some(below), Some(over)) = (below.get("workflows"), over.get_mut("workflows")) {
            over.value = merge_workflows(&below.value, &over.value);
        }
        // A secret has one source, so two of them don't merge.
        if let (Some(below), Some(over)) = (below.get_mut("secrets"), over.get("secrets"))
            && let Some(below) = below.value.as_map_mut()
        {
            below.retain(|name, _| over.value.get(name).is_none());
        }
        merged.merge(&layer);
    }
    Ok(merged)
}

/// The file itself, then its base, and so on.
fn read_chain(path: &Path, problems: &mut Problems) -> Result<(Vec<Tree>, Vec<PathBuf>), Problem> {
    let mut layers = vec![read_layer(&Source::read(path, None)?, problems)?];
    let mut chain: Vec<PathBuf> = vec![path.to_owned()];
    while let Some(extends) = layers.last().and_then(|layer| layer.get("extends")) {
        let named = Vars::new(&merged_vars(&layers), problems).substitute(extends)?;
        let text = named.as_str().ok_or_else(|| extends.at.problem("`extends` must be one file's path"))?;
        let base = resolve_as_typed(text, &named.at)?;
        let source = Source::read(&base, Some(&extends.at))?;
        let identity = base.canonicalize().ok();
        let repeated = identity.is_some() && chain.iter().any(|seen| seen.canonicalize().ok() == identity);
        chain.push(base);
        if repeated {
            let cycle: Vec<_> = chain.iter().map(|file| file.to_string_lossy()).collect();
            let message = format!("`extends` forms a cycle: {}; remove one link", cycle.join(" → "));
            return Err(extends.at.problem(message));
        }
        if chain.len() > MAX_FILES {
            return Err(extends.at.problem(format!("`extends` joins over {MAX_FILES} files; merge some")));
        }
        layers.push(read_layer(&source, problems)?);
    }
    Ok((layers, chain.iter().skip(1).map(|base| crate::source::absolute(base)).collect()))
}

fn read_layer(source: &Source, problems: &mut Problems) -> Result<Tree, Problem> {
    let tree = yaml::parse(source.within(MAX_MEBIBYTES)?, Dialect::Garboard, problems)?;
    match tree.kind {
        Kind::Null => Ok(Tree::map(&tree.at, Map::new())),
        Kind::Map(_) if tree.reference("var").is_none() => Ok(tree),
        _ => Err(tree.at.problem(
            "an environment file is a map with keys such as `name`, `nodes` and `workflows`; \
             an inventory's path goes under `inventory`",
        )),
    }
}

fn merged_vars(layers: &[Tree]) -> Tree {
    let at = layers.first().map(|layer| layer.at.clone()).unwrap_or_default();
    let mut merged = Tree::map(&at, Map::new());
    for vars in layers.iter().rev().filter_map(|layer| layer.get("vars")) {
        merged.merge(vars);
    }
    merged
}

/// An entry changes the base's entry with the same id, in its place. The others follow the base's.
fn merge_workflows(below: &Tree, over: &Tree) -> Tree {
    let mut merged = below.items().to_vec();
    let mut places: HashMap<_, _> = merged
        .iter()
        .enumerate()
        .filter_map(|(index, entry)| Some((workflow::identity(entry)?, index)))
        .collect();
    for entry in over.items() {
        match workflow::identity(entry).and_then(|id| places.remove(&id)) {
            Some(index) => merge_workflow(&mut merged[index], entry),
            None => merged.push(entry.clone()),
        }
    }
    Tree::list(&over.at, merged)
}

/// Where it swaps the module, a null setting goes altogether, since the new module may not know its key.
fn merge_workflow(below: &mut Tree, over: &Tree) {
    let module = |entry: &Tree| entry.get("use")?.as_str().map(str::to_owned);
    let is_swapped = module(over).is_some_and(|new| Some(new) != module(below));
    below.merge(over);
    let settings = below.as_map_mut().and_then(|entry| entry.get_mut("with")?.value.as_map_mut());
    if let (true, Some(settings), Some(own)) = (is_swapped, settings, over.get("with").and_then(Tree::as_map))
    {
        settings.retain(|key, _| !own.get(key).is_some_and(|entry| entry.value.is_null()));
    }
}
