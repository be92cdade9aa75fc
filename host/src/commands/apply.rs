use garboard_effect::{APPLY, Result};

use super::run::prepare;
use crate::{
    exit::Exit,
    flags::{Global, RunFlags},
};

/// Make the nodes and the cluster match the environment
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard apply
  garboard apply -f prod.yaml --only steps/motd --nodes wk-1,wk-2")]
pub struct Apply {
    #[command(flatten)]
    pub(super) flags: RunFlags,
}

impl Apply {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        prepare(global, APPLY, &self.flags)?.perform(global, false).await
    }
}
