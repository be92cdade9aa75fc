//! Turns the steps of one action, and the handlers that they notify, into stages.

use std::{collections::BTreeSet, time::Duration};

use garboard_operations::probe;
use garboard_sdk::prelude::*;

use crate::{
    check, rehearse, render,
    settings::{Settings, Step},
    work::Work,
};

/// What a stage may take beyond its commands or its wait, whose own timeouts give the better message.
const SLACK: Duration = mins(1);
/// Stands for no timeout: it is the longest that the host lets a stage have.
const LONGEST: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What a stage's instances need to know of the whole list.
#[derive(Default, Serialize, Deserialize)]
pub struct Role {
    pub is_handler: bool,
    /// The workflow's.
    pub sudo: bool,
    /// It runs for one node, so all nodes see its result.
    pub shares_result: bool,
    /// For a step that applies manifests: the operations and arguments of those that follow.
    pub later: Vec<(String, Json)>,
}

/// A step or a handler in its place.
pub struct Listed<'a> {
    pub step: &'a Step,
    pub work: Work,
    /// Where it stands in the settings.
    pub pointer: String,
    /// Selectors; `None` if it runs once.
    pub nodes: Option<Vec<String>>,
}

pub fn stages(settings: &Settings) -> Result<Vec<Stage>> {
    let (action, following) = (run::action(), run::following());
    let is_listed = |step: &Step| match following.as_deref() {
        None => step.actions().contains(&action.as_str()),
        // Only a step that names no action follows its target. Those that name this one show the order.
        Some(into) => {
            let names_it = |step: &Step| into != action && step.actions().contains(&into);
            let has_own_form =
                || settings.steps.iter().any(|other| other.name == step.name && names_it(other));
            names_it(step) || step.action.is_none() && !has_own_form()
        }
    };
    let mut listed = Vec::new();
    for (index, step) in settings.steps.iter().enumerate().filter(|(_, step)| is_listed(step)) {
        let work = Work::of(step)?;
        let nodes = step.nodes.as_deref().map(Vec::from).or(work.needs_node.then(|| vec!["all".into()]));
        listed.push(Listed { step, work, pointer: format!("/steps/{index}"), nodes });
    }
    for (index, handler) in settings.handlers.iter().enumerate() {
        add_handler(&mut listed, handler, format!("/handlers/{index}"))?;
    }
    let mut rendered_paths = rehearse::all(settings, &listed)?;
    let each = listed.iter().enumerate().map(|(index, one)| {
        let paths = rendered_paths.remove(&one.pointer).unwrap_or_default();
        stage(settings, one, &listed[index + 1..], paths)
    });
    each.collect()
}

/// It is for the nodes of those that notify it, and stands last, or last in its group.
fn add_handler<'a>(listed: &mut Vec<Listed<'a>>, handler: &'a Step, pointer: String) -> Result<()> {
    let notifies = |one: &Listed| one.step.handlers().contains(&handler.name);
    let Some(last) = listed.iter().rposition(notifies) else { return Ok(()) };
    let nodes = listed.iter().filter(|one| notifies(one)).flat_map(|one| one.nodes.iter().flatten().cloned());
    let nodes = Some(Vec::from_iter(BTreeSet::from_iter(nodes)));
    let is_in_group = |one: &Listed| handler.group.is_some() && one.step.group == handler.group;
    let place = listed.iter().rposition(is_in_group).map_or(listed.len(), |end| end + 1);
    if place <= last {
        let (name, late) = (&handler.name, &listed[last].step.name);
        let why = format!("the handler `{name}` runs at the end of its group, before `{late}` notifies it");
        return Err(Error::in_settings(format!("{pointer}/group"), why));
    }
    listed.insert(place, Listed { step: handler, work: Work::of(handler)?, pointer, nodes });
    Ok(())
}

fn stage(
    settings: &Settings,
    listed: &Listed,
    following: &[Listed],
    mut paths: BTreeSet<String>,
) -> Result<Stage> {
    let Listed { step, work, pointer, nodes } = listed;
    let mut stage =
        Stage::named(&step.name).summary(summary(work)).settings_at(pointer).shared_settings_at("/vars");
    if let Some(nodes) = nodes {
        stage = stage.nodes(nodes);
    }
    let is_handler = pointer.starts_with("/handlers/");
    let shares_result = step.result.is_some() && selected(nodes.as_deref().unwrap_or_default()).len() == 1;
    let applies = |work: &Work| matches!(work.name.as_str(), "apply" | "objects" | "kustomize");
    let later = following.iter().filter(|one| applies(work) && applies(&one.work));
    let later: Vec<_> = later.map(|one| (one.work.name.clone(), one.work.written.clone().into())).collect();
    if is_handler || settings.sudo || shares_result || !later.is_empty() {
        stage = stage.parameters(json!(Role { is_handler, sudo: settings.sudo, shares_result, later }));
    }
    if step.result.is_some() && work.name == "read" {
        stage = stage.ignores_chosen();
    }
    let rolls = step.group.as_ref().is_some_and(|group| settings.rolling.contains_key(group));
    let drains = work.name == "drain" && work.written.get("state").is_none_or(|state| state == "drained");
    // A drained node counts against the disruption limits only until its stage or its rolling group ends.
    if drains && !rolls && chosen_among(nodes.as_deref().unwrap_or_default()).len() > 1 {
        let why = "it would leave several nodes drained at once, whatever the disruption limits say; put it and \
                   `drain: uncordoned` in one rolling group, or choose one node";
        return Err(check::within(step, pointer)(Error::in_settings("/drain", why)));
    }
    if let Some(group) = &step.group {
        stage = stage.group(group);
        if let Some(batch) = settings.rolling.get(group) {
            stage = stage.rolling(*batch);
        }
    }
    if let Some(nodes) = step.concurrency {
        stage = stage.concurrency(nodes);
    }
    stage = stage.timeout(timeout(step, work).unwrap_or(LONGEST).min(LONGEST));
    // A step that may be left out needs no source.
    if step.key("unless").is_none() {
        if step.when.is_empty() {
            paths.extend(work.local_paths(&work.written.clone().into()));
        }
        stage = stage.reads(paths);
    }
    if step.disruptive {
        stage = stage.disruptive();
    }
    if step.destructive {
        stage = stage.destructive();
    }
    Ok(stage)
}

/// An unknown selector is left to the host, which names its line.
fn selected(selectors: &[String]) -> Vec<Node> {
    let mut seen = BTreeSet::new();
    let nodes = selectors.iter().flat_map(|selector| inventory::nodes(selector).unwrap_or_default());
    nodes.filter(|node| seen.insert(node.name.clone())).collect()
}

/// Those of them that `--nodes` leaves.
pub fn chosen_among(selectors: &[String]) -> Vec<Node> {
    let chosen = run::chosen().map(BTreeSet::from_iter);
    let is_chosen = |node: &Node| chosen.as_ref().is_none_or(|names| names.contains(&node.name));
    selected(selectors).into_iter().filter(is_chosen).collect()
}

fn timeout(step: &Step, work: &Work) -> Option<Duration> {
    let keeps_time = work.shape().has_field("timeout");
    // Each item has the whole time, and an operation's own is not known until it is rendered.
    if step.for_each.is_some() && keeps_time {
        return None;
    }
    let each = step.timeout.map(Duration::from).or((work.name == "probe").then_some(probe::PATIENCE))?;
    let parts =
        ["unless", "then"].into_iter().filter_map(|key| step.key(key)).count() as u32 + u32::from(keeps_time);
    Some(if parts == 0 { each } else { each.saturating_mul(parts).saturating_add(SLACK) })
}

fn summary(work: &Work) -> String {
    let verb = match work.name.as_str() {
        "file" if work.written.get("absent") == Some(&true.into()) => "remove",
        "file" => "write",
        name => name,
    };
    let word = |value: &Json| {
        let text = render::text_of(value).or(value.as_str()).unwrap_or_default();
        text.trim().lines().next().unwrap_or_default().to_owned()
    };
    let subject = match work.subject() {
        Some(Json::Array(all)) => all.iter().map(word).collect::<Vec<_>>().join(", "),
        one => one.map(word).unwrap_or_default(),
    };
    format!("{verb} {subject}").trim_end().to_owned()
}
