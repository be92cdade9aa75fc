//! A module's actions, with the stages that it lists for an example of an environment.

use std::sync::Arc;

use garboard_effect::{
    ALL, Action, Admission, Error, Gate, Host, Limits, MODULE_FORMAT, Module, Result, Stage, StagesRequest,
    WORKER,
};
use garboard_gate::Mode;
use serde::Serialize;
use serde_json::Value as Json;

use super::example;
use crate::{
    commands::stages::runs_on,
    fleet::quiet_fleet,
    view::{Page, Tone},
};

#[derive(Serialize)]
pub struct Listed<'a> {
    #[serde(flatten)]
    action: &'a Action,
    stages: Option<Vec<ListedStage>>,
    /// Why the stages can't be listed without real settings or nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

#[derive(Serialize)]
struct ListedStage {
    name: String,
    summary: String,
    group: Option<String>,
    nodes: Option<Vec<String>>,
    picked_at_run_time: bool,
    disruptive: bool,
    destructive: bool,
}

/// The module is granted nothing.
pub async fn list(module: &dyn Module) -> Result<Vec<Listed<'_>>> {
    let (description, mut actions) = (module.description(), Vec::new());
    let settings = example::settings(description.settings.as_ref().unwrap_or(&Json::Null));
    let gate = quiet_fleet(Arc::new(example::environment())).gate(Mode::Plan, Vec::new());
    let seeing = |nodes| {
        gate.admit(Admission { id: description.name.clone(), nodes, ..Admission::default() })?;
        gate.listing_host(&description.name)
    };
    for action in &description.actions {
        let mut listed = ask(module, action, &settings, seeing(vec![ALL.into()])?).await;
        // It may need more of a node than the example has, and yet do without any.
        if listed.error.is_some() {
            listed = ask(module, action, &settings, seeing(Vec::new())?).await;
        }
        actions.push(listed);
    }
    Ok(actions)
}

async fn ask<'a>(
    module: &dyn Module,
    action: &'a Action,
    settings: &Json,
    host: Arc<dyn Host>,
) -> Listed<'a> {
    let chosen = [WORKER.to_owned()];
    let request = StagesRequest {
        format: MODULE_FORMAT,
        environment: example::NAME,
        action: &action.name,
        settings,
        chosen: action.needs_nodes.then_some(&chosen),
        nodes_pending: true,
        following: None,
        overridden: Default::default(),
    };
    let describe = |stage: Stage| ListedStage {
        picked_at_run_time: stage.nodes_from.is_some(),
        name: stage.name,
        summary: stage.summary,
        group: stage.group,
        nodes: stage.nodes,
        disruptive: stage.disruptive,
        destructive: stage.destructive,
    };
    match module.stages(&request, host, Limits::default()).await {
        Ok(list) => {
            Listed { action, stages: Some(list.stages.into_iter().map(describe).collect()), error: None }
        }
        Err(error) => Listed { action, stages: None, error: Some(error) },
    }
}

pub fn write(page: &mut Page, listed: &Listed) {
    let needs = if listed.action.needs_nodes { " (needs --nodes)" } else { "" };
    page.led(
        2,
        (Tone::Info, &format!("{}{needs}  ", listed.action.name)),
        Tone::Plain,
        &listed.action.summary,
    );
    let row = |stage: &ListedStage| {
        let marks = [(stage.disruptive, "[disruptive] "), (stage.destructive, "[destructive] ")];
        let marks: String = marks.iter().filter_map(|(is_set, mark)| is_set.then_some(*mark)).collect();
        let nodes = match stage.nodes.as_deref() {
            Some([]) => "(by the environment)".into(),
            nodes => runs_on(nodes, stage.picked_at_run_time),
        };
        vec![stage.name.clone(), nodes, marks + &stage.summary]
    };
    match (&listed.stages, &listed.error) {
        (Some(stages), _) if !stages.is_empty() => {
            page.table(4, &[""], &stages.iter().map(row).collect::<Vec<_>>())
        }
        (_, Some(error)) => {
            page.line(
                4,
                Tone::Faint,
                "its stages need a real environment, in which `garboard stages` lists them:",
            );
            page.line(6, Tone::Faint, &error.message);
        }
        _ => page.line(
            4,
            Tone::Faint,
            "no stages with these settings; in an environment, `garboard stages` lists them",
        ),
    }
}
