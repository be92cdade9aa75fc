mod document;
mod next;
mod page;

use std::{collections::BTreeMap, sync::Arc};

use garboard_effect::Result;
use garboard_environment::Environment;
use garboard_shell::{Earlier, EarlierResult, Recovered};

use crate::{
    exit::Exit,
    flags::Global,
    fleet::{quiet_fleet, survey},
    view,
};

/// Show the lock, recent runs, where each node stands, and what to run next
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard status
  garboard status -f prod.yaml --journal-only")]
pub struct Status {
    /// Don't ask the nodes for running changes and owed follow-ups
    #[arg(long)]
    journal_only: bool,
}

struct Found<'a> {
    environment: &'a Environment,
    /// What the lock and the journals say.
    status: garboard_state::Status,
    /// What each node that was asked says of itself.
    seen: BTreeMap<String, Result<Recovered>>,
    /// The reason, and the command.
    next: (String, String),
}

impl Status {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let environment = Arc::new(global.present_environment()?);
        let fleet = quiet_fleet(environment.clone());
        let storage = fleet.storage()?;
        let asked = if self.journal_only { &[][..] } else { &environment.nodes };
        let look = survey(&fleet, asked, |shell| async move { shell.recover(false, &|_| {}).await });
        let (status, mut seen) = tokio::join!(storage.status(), look);
        fleet.close().await;
        let mut status = status?;
        fleet.context.redact_status(&mut status);
        // A node keeps a note for a while after the journal has its result.
        let is_news = |change: &Earlier| {
            change.result == EarlierResult::Running
                || status.unfinished.iter().any(|unfinished| unfinished.id == change.id)
                || !change.run.is_empty() && status.runs.iter().all(|run| run.run != change.run)
        };
        seen.values_mut().flatten().for_each(|seen| seen.changes.retain(is_news));
        let next = next::advise(global, &status, &seen);
        let found = Found { environment: &environment, status, seen, next };
        view::answer(global.json, || document::of(&found), |page| page::write(page, &found));
        Ok(Exit::Done)
    }
}
