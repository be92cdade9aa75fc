mod permissions;
mod settings;

use std::sync::Arc;

use garboard_effect::{
    Action, Admission, Gate, Host, Limits, MODULE_FORMAT, Module, Result, Stage, StagesRequest,
};
use garboard_environment::{Environment, ModuleSource};
use garboard_gate::{Mode, RunGate};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::stages::runs_on;
use crate::{
    arguments::Global,
    exit::Exit,
    modules,
    session::quiet_fleet,
    view::{self, Page, Tone, text::clean},
};

/// Show a module's actions, stages and settings, and the permissions that it asks for
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard inspect builtin:steps
  garboard inspect ./site-cni.wasm")]
pub struct Inspect {
    /// builtin:NAME, a .wasm file, a source folder, or oci://…
    module: String,
    /// Print only its settings, as a Markdown table
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    action: &'a Action,
    stages: Option<Vec<ListedStage>>,
    /// Why the stages can't be listed without settings or nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    unlisted: Option<String>,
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

impl Inspect {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let source = modules::source(&self.module);
        let bundled = matches!(source, ModuleSource::Builtin(_));
        let module = modules::runtime()?
            .load(modules::origin(&source, view::print_note).await?, None, view::print_note)
            .await;
        let module = module.map_err(modules::as_bad_input)?;
        let description = module.description();
        let schema = description.settings.as_ref().unwrap_or(&Json::Null);
        if self.markdown {
            view::print(&settings::markdown(&description.name, schema));
            return Ok(Exit::Done);
        }

        // It is granted nothing, and sees no node.
        let gate = RunGate::new(quiet_fleet(Arc::new(Environment::empty("example"))), Mode::Plan, Vec::new());
        gate.admit(Admission { id: description.name.clone(), ..Admission::default() })?;
        let mut actions = Vec::new();
        for action in &description.actions {
            actions.push(list(&*module, action, gate.listing_host(&description.name)?).await);
        }

        let warnings = permissions::warnings(&description.permissions);
        let document = json!({
            "name": description.name,
            "version": description.version,
            "summary": description.summary,
            "sha256": module.sha256(),
            "bytes": module.size(),
            "imports": module.imports(),
            "actions": actions,
            "settings": description.settings,
            "permissions": description.permissions,
            "warnings": warnings,
        });
        view::answer(global.json, &document, |page| {
            page.led(
                0,
                (Tone::Strong, "Module "),
                Tone::Strong,
                &clean(&format!("{} {}", description.name, description.version)),
            );
            if !description.summary.is_empty() {
                page.line(2, Tone::Plain, &description.summary);
            }
            page.led(2, (Tone::Faint, "sha256:  "), Tone::Plain, module.sha256());
            page.led(
                2,
                (Tone::Faint, "size:    "),
                Tone::Plain,
                &format!("{} KiB", module.size().div_ceil(1024)),
            );
            page.led(2, (Tone::Faint, "imports: "), Tone::Plain, &module.imports().join(", "));
            section(page, "Actions");
            actions.iter().for_each(|action| write_action(page, action));
            section(page, "Settings");
            settings::write(page, schema);
            section(page, "Permissions");
            permissions::write(page, &description.permissions, bundled);
            for warning in &warnings {
                page.blank();
                page.led(0, (Tone::Notice, "warning: "), Tone::Plain, warning);
            }
        });
        Ok(Exit::Done)
    }
}

async fn list<'a>(module: &dyn Module, action: &'a Action, host: Arc<dyn Host>) -> Listed<'a> {
    let example = module.description().settings.as_ref().and_then(|schema| schema.pointer("/examples/0"));
    let settings = &example.cloned().unwrap_or_else(|| json!({}));
    let request = StagesRequest {
        format: MODULE_FORMAT,
        environment: "example",
        action: &action.name,
        settings,
        chosen: action.needs_nodes.then_some(&[]),
        nodes_pending: true,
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
            Listed { action, stages: Some(list.stages.into_iter().map(describe).collect()), unlisted: None }
        }
        Err(error) => Listed { action, stages: None, unlisted: Some(error.message) },
    }
}

fn section(page: &mut Page, title: &str) {
    page.blank();
    page.line(0, Tone::Strong, title);
}

fn write_action(page: &mut Page, listed: &Listed) {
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
        vec![
            stage.name.clone(),
            runs_on(stage.nodes.as_deref(), stage.picked_at_run_time),
            marks + &stage.summary,
        ]
    };
    match (&listed.stages, &listed.unlisted) {
        (Some(stages), _) if !stages.is_empty() => {
            page.table(4, &[""], &stages.iter().map(row).collect::<Vec<_>>())
        }
        (_, Some(reason)) => {
            page.led(4, (Tone::Faint, "no stages without an environment: "), Tone::Faint, reason)
        }
        _ => page.line(4, Tone::Faint, "no stages with the default settings"),
    }
}
