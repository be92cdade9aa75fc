use garboard_effect::Result;
use garboard_engine::APPLY;

use super::run::job;
use crate::{
    arguments::{Global, RunFlags},
    exit::Exit,
    session::Job,
};

/// Show what would change, with diffs, and change nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard plan
  garboard plan --check
  garboard plan reset --nodes wk-3")]
pub struct Plan {
    /// The action to plan
    #[arg(default_value = APPLY)]
    action: String,
    /// Exit with status 3 if something would change, or is known only after the apply
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    flags: RunFlags,
}

impl Plan {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        Job { plan: true, ..job(global, self.action, &self.flags)? }.perform(global, self.check).await
    }
}
