//! Renders the listed steps for each node before anything connects, so that a mistake changes nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use garboard_operations::template;
use garboard_sdk::prelude::*;

use crate::{
    check,
    expand::{Expansion, about},
    list::{Listed, chosen_among},
    render,
    settings::Settings,
};

/// Far more than hundreds of nodes take. It keeps a huge fleet within the time that a listing has.
const PATIENCE: Duration = secs(10);

type Paths = BTreeSet<String>;

/// Gives the local paths that each step is certain to need, by its place in the settings.
pub fn all(settings: &Settings, listed: &[Listed]) -> Result<BTreeMap<String, Paths>> {
    let mut paths = BTreeMap::new();
    let (overridden, started) = (run::overridden(), Instant::now());
    let (mut results, mut by_selectors, mut turns) = (BTreeSet::new(), BTreeMap::new(), Vec::new());
    for one in listed {
        if is_dynamic(one) {
            templates_parse(one).map_err(check::within(one.step, &one.pointer))?;
            by_selectors.entry(&one.nodes).or_insert_with(|| match &one.nodes {
                None => vec![None],
                Some(selectors) => chosen_among(selectors).into_iter().map(Some).collect(),
            });
            // A handler need not suit the nodes that its steps leave out.
            let narrows = |other: &Listed| {
                !other.step.when.is_empty() && other.step.handlers().contains(&one.step.name)
            };
            if one.pointer.starts_with("/steps/") || !listed.iter().any(narrows) {
                turns.push((one, results.clone()));
            }
        }
        results.extend(one.step.result.clone());
    }
    if run::nodes_are_pending() {
        return Ok(paths);
    }
    // Each step's first node comes before any step's second.
    for index in 0..by_selectors.values().map(Vec::len).max().unwrap_or(0) {
        if started.elapsed() > PATIENCE {
            report::warn(format!(
                "templates were checked ahead for only the first {index} nodes of each step"
            ));
            break;
        }
        for (one, results) in &turns {
            let Some(node) = by_selectors[&one.nodes].get(index) else { continue };
            let own = overridden
                .iter()
                .filter(|(selector, _)| node.as_ref().is_some_and(|it| it.matches(selector)));
            let Some(unknown) = unknown_names(results, own.map(|(_, pointer)| pointer.as_str())) else {
                continue;
            };
            let expansion =
                Expansion::new(one.step, &one.work, node.as_ref(), settings.vars.clone(), settings.sudo);
            let paths = paths.entry(one.pointer.clone()).or_default();
            match step(Expansion { unknown: Some(unknown), ..expansion }, paths) {
                Err(error) if matches!(error.code, Code::Invalid | Code::Limit) => {
                    return Err(check::within(one.step, &one.pointer)(error));
                }
                // Anything else is known only once the run has begun.
                _ => {}
            }
        }
    }
    Ok(paths)
}

fn is_dynamic(Listed { step, work, .. }: &Listed) -> bool {
    step.for_each.is_some()
        || !step.when.is_empty()
        || step.rest.0.values().any(|value| !render::texts_in(value).is_empty())
        || !work.shape().locals("template", &work.written.clone().into()).is_empty()
}

/// The listing has no node's overrides, only where they are. `None` if they replace the steps themselves.
fn unknown_names<'a>(
    results: &BTreeSet<String>,
    overridden: impl Iterator<Item = &'a str>,
) -> Option<BTreeSet<String>> {
    let mut names = results.clone();
    for pointer in overridden.filter(|pointer| !pointer.starts_with("/rolling")) {
        names.insert(pointer.strip_prefix("/vars/")?.split('/').next()?.to_owned());
    }
    Some(names)
}

/// Whatever `when` says. A missing one is left to the host, which knows whether an earlier stage could make it.
fn templates_parse(Listed { work, .. }: &Listed) -> Result<()> {
    for (pointer, path) in work.shape().locals("template", &work.written.clone().into()) {
        if exists(&path) {
            template::check_file(&path).map_err(|error| work.locate(render::at(&pointer)(error)))?;
        }
    }
    Ok(())
}

fn exists(path: &str) -> bool {
    File::local(path).exists().unwrap_or(false)
}

fn step(mut expansion: Expansion, paths: &mut Paths) -> Result<()> {
    let items = match expansion.items() {
        Err(error) if error.code == Code::Withheld => {
            expansion.unknown.get_or_insert_default().insert("item".into());
            None
        }
        items => items?,
    };
    let then = || expansion.shell("then", &expansion.scope(&expansion.call)).map(drop);
    match items {
        None => turn(&expansion, None, then, paths),
        Some(items) => {
            let each = items.iter().enumerate();
            let turns = each
                .map(|(index, item)| turn(&expansion, Some(item), then, paths).map_err(about(index, item)));
            render::all(turns).map(drop)
        }
    }
}

fn turn(
    expansion: &Expansion,
    item: Option<&Json>,
    then: impl Fn() -> Result<()>,
    paths: &mut Paths,
) -> Result<()> {
    let (call, work) = (expansion.call_for(item), expansion.work);
    if !expansion.holds(&expansion.scope(&call))? {
        return Ok(());
    }
    let arguments = expansion.turn(item).map(|turn| turn.arguments);
    let known = arguments.clone().ok().flatten().unwrap_or_else(|| work.written.clone().into());
    paths.extend(work.local_paths(&known));
    let templates = work.shape().locals("template", &known).into_iter().filter(|(_, path)| exists(path));
    let rendered = templates.map(|(pointer, path)| {
        let made = expansion.scope(&call).render_file(&path);
        made.map(drop).map_err(|error| work.locate(render::at(&pointer)(error)))
    });
    render::all([arguments.map(drop), then()].into_iter().chain(rendered)).map(drop)
}
