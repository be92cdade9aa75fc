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
    pub(super) action: String,
    #[command(flatten)]
    pub(super) flags: RunFlags,
}

impl Run {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        job(global, self.action, &self.flags)?.perform(global, false).await
    }
}

/// An action of the environment's own workflows.
pub fn job(global: &Global, action: String, flags: &RunFlags) -> Result<Job> {
    Ok(Job {
        environment: global.environment()?,
        again: Some(again(&action, flags)),
        action,
        plan: false,
        selection: flags.selection(),
        yes: flags.yes,
        native: None,
    })
}

pub fn again(action: &str, flags: &RunFlags) -> String {
    let command = if action == APPLY { action.to_owned() } else { format!("run {}", quote(action)) };
    command + &flags.spelt()
}
