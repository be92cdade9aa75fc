//! Turns the steps of one action into stages.

use std::time::Duration;

use garboard_sdk::prelude::*;

use crate::{
    probe,
    settings::{Settings, Step, Work},
};

/// What a stage may take beyond its commands or its wait, whose own timeouts give the better message.
const SLACK: Duration = mins(1);

pub fn stages(settings: &Settings) -> Result<Vec<Stage>> {
    let action = run::action();
    let steps =
        settings.steps.iter().enumerate().filter(|(_, step)| step.actions().contains(&action.as_str()));
    let nodes = inventory::nodes("all")?;
    for (_, step) in steps.clone().filter(|_| !run::nodes_are_pending()) {
        // These always exist, and may be empty.
        let is_unknown = |name: &&String| {
            !["all", "control-plane", "worker"].contains(&name.as_str())
                && !nodes.iter().any(|node| node.matches(name))
        };
        for name in step.nodes.iter().flatten().filter(is_unknown) {
            report::warn(format!(
                "the step `{}` is for `{name}`, which is none of this workflow's nodes or groups",
                step.name
            ));
        }
    }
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
    if let Some(timeout) = timeout(step) {
        stage = stage.timeout(timeout);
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
