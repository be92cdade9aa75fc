mod event;
mod retell;

use std::{collections::HashSet, sync::Arc};

use console::Term;
use garboard_effect::{Code, Error, Result};
use garboard_live::Fleet;
use garboard_state::{Journal, Liveness, Record, Storage};
use retell::{Afterwards, retell};

use crate::{
    exit::Exit,
    flags::Global,
    fleet::quiet_fleet,
    view::{self, Page},
};

/// Show a past run's journal
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard log
  garboard log 261225-112606-7kq2m")]
pub struct Log {
    /// A run that `garboard status` lists, or the end of its id [default: the latest]
    run: Option<String>,
}

impl Log {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let fleet = quiet_fleet(Arc::new(global.environment()?));
        let text = self.text(&fleet, global.json).await;
        fleet.close().await;
        view::print(&text?);
        Ok(Exit::Done)
    }

    async fn text(&self, fleet: &Fleet, json: bool) -> Result<String> {
        let storage = &fleet.storage()?;
        let runs = storage.runs().await?;
        let Some(run) = self.run.as_ref().map(|given| in_full(given, &runs)).or(runs.last()) else {
            view::print_note("this environment has had no run yet");
            return Ok(String::new());
        };
        let mut journal = storage.journal(run).await.map_err(|error| match error.code {
            Code::NotFound => Error { code: Code::Invalid, ..error },
            _ => error,
        })?;
        journal.entries.iter_mut().for_each(|entry| fleet.context.redact_record(&mut entry.record));
        if journal.truncated {
            view::print_note("the journal's last line was cut short, and is left out");
        }
        if json {
            return Ok(journal
                .entries
                .into_iter()
                .map(|entry| view::json::line(&event::of(entry)))
                .collect());
        }
        let afterwards = afterwards(storage, run, &journal, &runs).await;
        Ok(retell(journal, &afterwards, Page::on(&Term::stdout())))
    }
}

/// The one run whose id ends so; otherwise what was given.
fn in_full<'a>(given: &'a String, runs: &'a [String]) -> &'a String {
    match runs.iter().filter(|run| run.ends_with(given)).collect::<Vec<_>>()[..] {
        [run] => run,
        _ => given,
    }
}

/// What can't be read is left out: the run's own journal is worth showing without it.
async fn afterwards(storage: &Storage, run: &str, journal: &Journal, runs: &[String]) -> Afterwards {
    let (mut found, mut open, mut has_ended) = (Afterwards::default(), HashSet::new(), false);
    for entry in &journal.entries {
        match &entry.record {
            Record::Intent { id, .. } => _ = open.insert(id),
            Record::Result { id, .. } => _ = open.remove(id),
            Record::Ended(_) => has_ended = true,
            _ => {}
        }
    }
    if !has_ended && let Ok(holder) = storage.holder().await {
        found.is_dead = !holder.is_some_and(|holder| {
            holder.run == run && matches!(holder.liveness, Liveness::Running | Liveness::Elsewhere)
        });
    }
    for later in runs.iter().filter(|later| later.as_str() > run) {
        if open.is_empty() {
            break;
        }
        for entry in storage.journal(later).await.unwrap_or_default().entries {
            if let Record::Result { id, outcome, .. } = entry.record
                && open.remove(&id)
            {
                found.results.insert(id, (outcome, later.clone()));
            }
        }
    }
    found
}
