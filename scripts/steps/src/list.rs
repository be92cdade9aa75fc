//! Turns the steps of one action into stages.

use std::time::Duration;

use garboard_sdk::prelude::*;

use crate::{
    probe,
    settings::{Settings, Step, Work},
};

/// What a stage may take beyond its commands or its wait, whose own timeouts give the better message.
const SLACK: Duration = mins(1);
/// Stands for no timeout: it is the longest that the host lets a stage have.
const LONGEST: Duration = Duration::from_secs(30 * 24 * 60 * 60);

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
    let steps = settings.steps.iter().enumerate().filter(|(_, step)| is_listed(step));
    Ok(steps.map(|(index, step)| stage(settings, step).settings_at(format!("/steps/{index}"))).collect())
}

fn stage(settings: &Settings, step: &Step) -> Stage {
    let mut stage = Stage::named(&step.name).summary(summary(step));
    if let Some(nodes) = &step.nodes {
        stage = stage.nodes(nodes);
    } else if step.run.is_some() || step.file.is_some() {
        stage = stage.nodes(["all"]);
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
    stage = stage.timeout(timeout(step).unwrap_or(LONGEST).min(LONGEST));
    match step.work() {
        Some(Work::Apply(paths)) => stage = stage.reads(paths),
        // A step that `unless` leaves out needs no source.
        Some(Work::File(file)) if step.unless.is_none() => stage = stage.reads(&file.source),
        _ => {}
    }
    if step.disruptive {
        stage = stage.disruptive();
    }
    if step.destructive {
        stage = stage.destructive();
    }
    stage
}

fn timeout(step: &Step) -> Option<Duration> {
    if step.probe.is_some() {
        return Some(probe::patience(step).saturating_add(SLACK));
    }
    let each = step.timeout?.0;
    let commands = [&step.unless, &step.run, &step.then].into_iter().flatten().count() as u32;
    Some(if commands == 0 { each } else { each.saturating_mul(commands).saturating_add(SLACK) })
}

fn summary(step: &Step) -> String {
    match step.work() {
        Some(Work::Run(script)) => format!("run {}", script.trim().lines().next().unwrap_or_default()),
        Some(Work::File(file)) => format!("{} {}", if file.absent { "remove" } else { "write" }, file.path),
        Some(Work::Apply(paths)) => format!("apply {}", paths.join(", ")),
        Some(Work::Probe(url)) => format!("probe {url}"),
        None => String::new(),
    }
}
