use garboard_effect::Result;
use garboard_engine::APPLY;

use crate::{
    arguments::{Global, RunFlags, quote},
    exit::Exit,
    session::Job,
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
    flags: RunFlags,
}

impl Run {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        job(global, self.action, &self.flags)?.perform(global, false).await
    }
}

/// An action of the environment's own workflows.
pub fn job(global: &Global, action: String, flags: &RunFlags) -> Result<Job> {
    let command = if action == APPLY { action.clone() } else { format!("run {}", quote(&action)) };
    Ok(Job {
        environment: global.environment()?,
        action,
        plan: false,
        selection: flags.selection(),
        yes: flags.yes,
        native: None,
        again: Some(command + &flags.spelt()),
    })
}
