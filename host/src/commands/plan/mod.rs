mod review;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use garboard_effect::{APPLY, Code, Result};
use garboard_gate::Mode;

use super::run::from_flags;
use crate::{
    exit::Exit,
    flags::{Global, RunFlags},
    reports::Reports,
    session::CliRun,
    view::Report,
};

/// Show what would change, with diffs, and change nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard plan
  garboard plan --check
  garboard plan reset --nodes wk-3
  garboard plan --against recording --module site-cni=cni.wasm --markdown")]
pub struct Plan {
    /// The action to plan
    #[arg(default_value = APPLY)]
    action: String,
    /// Exit with status 3 if something would change, or is known only after the apply
    #[arg(long)]
    check: bool,
    /// Print Markdown for a pull request, and the usual lines on stderr
    #[arg(long)]
    markdown: bool,
    /// Show private files, keys and passwords too, but no declared secret
    #[arg(long, conflicts_with_all = ["markdown", "junit"])]
    show_private: bool,
    /// Observe nothing but what `garboard record` saved in this folder
    #[arg(long, value_name = "DIR")]
    against: Option<PathBuf>,
    /// With --against: use this .wasm file for the workflow with this id
    #[arg(long, value_name = "ID=PATH", value_parser = id_and_path)]
    module: Vec<(String, PathBuf)>,
    #[command(flatten)]
    flags: RunFlags,
}

fn id_and_path(text: &str) -> Result<(String, PathBuf), &'static str> {
    let halves = text.split_once('=').filter(|(id, path)| !id.is_empty() && !path.is_empty());
    halves.map(|(id, path)| (id.into(), path.into())).ok_or("write it as ID=PATH, such as site-cni=cni.wasm")
}

impl Plan {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        global.check_markdown(self.markdown)?;
        if self.show_private && global.json {
            return Err(Code::Invalid.with("--show-private is for a person to read; leave out --json"));
        }
        let report = Report::new(self.check, self.against.is_some());
        let mut reports = Reports::begin(self.flags.junit.clone(), self.markdown, report)?;
        let run = match &self.against {
            Some(folder) => self.replay(global, folder).await,
            None if self.module.is_empty() => global.environment().map(|environment| CliRun {
                mode: Mode::Plan,
                ..from_flags(environment, &self.action, &self.flags)
            }),
            None => Err(Code::Invalid.with(
                "--module needs --against DIR: a live plan runs whatever a module calls an observation, so a \
                 module under review is planned against a recording, which `garboard record -o DIR` makes",
            )),
        };
        let run = run.inspect_err(|error| reports.refuse(error))?;
        reports.shows_private = self.show_private;
        CliRun { reports, ..run }.perform(global, self.check).await
    }

    async fn replay(&self, global: &Global, folder: &Path) -> Result<CliRun> {
        let recording = garboard_live::load_recording(folder)?;
        let mut environment = global.recorded_environment(&recording.nodes)?;
        if environment.name != recording.environment {
            return Err(Code::Invalid.with(format!(
                "{} is a recording of {}, but {} describes {}; choose the other with -f, or record this one",
                folder.display(),
                recording.environment,
                global.file.display(),
                environment.name
            )));
        }
        review::swap(&mut environment, &self.module).await?;
        review::take_as_built(&mut environment)?;
        let mode = Mode::Against(Arc::new(recording));
        Ok(CliRun { mode, again: None, ..from_flags(environment, &self.action, &self.flags) })
    }
}
