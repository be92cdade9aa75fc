use std::sync::Arc;

use garboard_effect::{APPLY, Result};
use garboard_engine::{ListedStage, Pipeline};
use garboard_gate::Mode;
use serde_json::json;

use crate::{
    exit::Exit,
    flags::{Global, Narrowing},
    fleet::quiet_fleet,
    modules,
    view::{self, Page, Tone},
};

/// List an action's stages, in order
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard stages
  garboard stages --from kubeadm/cni
  garboard stages remove-node --nodes wk-3")]
pub struct Stages {
    /// The action to list
    #[arg(default_value = APPLY)]
    action: String,
    #[command(flatten)]
    narrowing: Narrowing,
}

impl Stages {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let environment = Arc::new(global.present_environment()?);
        let modules = modules::load(&environment, view::print_note).await?;
        let fleet = quiet_fleet(environment.clone());
        let gate = fleet.gate(Mode::Plan, Vec::new());
        let selection = self.narrowing.selection();
        let pipeline = Pipeline::build(&environment, &modules, &*gate, &self.action, &selection).await;
        let mut stages = pipeline.map_err(modules::as_bad_input)?.stages();
        stages.iter_mut().for_each(|stage| fleet.context.redact(&mut stage.summary));
        view::answer(
            global.json,
            || json!({ "action": self.action, "stages": stages }),
            |page| write(page, &stages),
        );
        Ok(Exit::Done)
    }
}

fn write(page: &mut Page, stages: &[ListedStage]) {
    if stages.is_empty() {
        return page.line(0, Tone::Plain, "There are no stages.");
    }
    let row = |stage: &ListedStage| {
        let group = stage.group.as_ref().map(|group| match stage.batch {
            Some(batch) => format!("in {group}, {batch} at a time"),
            None => format!("in {group}"),
        });
        let marks = [
            stage.disruptive.then(|| "disruptive".into()),
            stage.destructive.then(|| "destructive".into()),
            stage.replaces.as_ref().map(|replaced| format!("replaces {replaced}")),
            group,
        ];
        let marks: Vec<String> = marks.into_iter().flatten().collect();
        let about = if marks.is_empty() {
            stage.summary.clone()
        } else {
            format!("[{}] {}", marks.join("; "), stage.summary)
        };
        vec![
            stage.name.clone(),
            runs_on(stage.nodes.as_deref(), stage.picked_at_run_time),
            about.trim_end().into(),
        ]
    };
    page.table(0, &["STAGE", "NODES", "ABOUT"], &stages.iter().map(row).collect::<Vec<_>>());
}

pub fn runs_on(nodes: Option<&[String]>, picked_at_run_time: bool) -> String {
    match nodes {
        None => "(once)".into(),
        Some([]) => "(none)".into(),
        Some(nodes) if picked_at_run_time => format!("some of {}", nodes.join(",")),
        Some(nodes) => nodes.join(","),
    }
}
