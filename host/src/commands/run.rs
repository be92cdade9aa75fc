use garboard_effect::{APPLY, Result};
use garboard_environment::Environment;
use garboard_gate::Mode;

use crate::{
    exit::Exit,
    flags::{Global, RunFlags},
    reports::Reports,
    session::CliRun,
    view::{Report, text::quote},
};

/// Run another action that a workflow offers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard run backup
  garboard run remove-node --nodes wk-3 --yes")]
pub struct Run {
    /// `garboard inspect MODULE` lists a module's actions
    action: String,
    #[command(flatten)]
    pub(super) flags: RunFlags,
}

impl Run {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        prepare(global, &self.action, &self.flags)?.perform(global, false).await
    }
}

/// Loads the environment, and begins the report that the flags ask for.
pub fn prepare(global: &Global, action: &str, flags: &RunFlags) -> Result<CliRun> {
    let reports = Reports::begin(flags.junit.clone(), false, Report::default())?;
    let environment = global.environment().inspect_err(|error| reports.refuse(error))?;
    Ok(CliRun { reports, ..from_flags(environment, action, flags) })
}

/// An action of the environment's own workflows.
pub fn from_flags(environment: Environment, action: &str, flags: &RunFlags) -> CliRun {
    CliRun {
        environment,
        again: Some(again(action, flags)),
        action: action.to_owned(),
        mode: Mode::Apply,
        selection: flags.selection(),
        yes: flags.yes,
        native: None,
        reports: Reports::default(),
    }
}

pub fn again(action: &str, flags: &RunFlags) -> String {
    let command = if action == APPLY { action.to_owned() } else { format!("run {}", quote(action)) };
    command + &flags.spelt()
}
