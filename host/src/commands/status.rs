use std::{collections::BTreeMap, sync::Arc};

use clap::Parser;
use garboard_effect::Result;
use garboard_shell::{Earlier, EarlierResult, Recovered};
use garboard_state::{Ending, Liveness, NodeStanding, RunInfo};
use jiff::Timestamp;
use serde_json::json;

use crate::{
    arguments::{Arguments, Global, typed},
    exit::Exit,
    session::quiet_fleet,
    survey::survey,
    view::{
        self, Page, Tone,
        text::{clean, node_list},
    },
};

const RUNS_SHOWN: usize = 5;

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
        // A node keeps a note for a while after the journal has its result.
        let is_news = |change: &Earlier| {
            change.result == EarlierResult::Running
                || status.unfinished.iter().any(|unfinished| unfinished.id == change.id)
                || status.runs.iter().all(|run| run.run != change.run)
        };
        seen.values_mut().flatten().for_each(|seen| seen.changes.retain(is_news));
        let notes: BTreeMap<String, Vec<String>> =
            seen.iter().map(|(node, seen)| (node.clone(), remarks(seen))).collect();
        let left_over = |seen: &Recovered| !seen.changes.is_empty() || !seen.owed.is_empty();
        let next = next(global, &status, seen.values().flatten().any(left_over));

        let mut document = json!(status);
        document["environment"] = json!(environment.name);
        document["on_nodes"] = json!(notes);
        document["next"] = json!(next.as_ref().map(|(_, command)| command));
        // What a node tells of a change says more than that the journal has no result.
        let noted: Vec<_> =
            seen.values().flatten().flat_map(|seen| &seen.changes).map(|change| &change.id).collect();
        status
            .nodes
            .values_mut()
            .for_each(|node| node.unfinished.retain(|change| !noted.contains(&&change.id)));
        view::answer(global.json, &document, |page| {
            page.led(0, (Tone::Strong, "Environment "), Tone::Strong, &environment.name);
            write_lock(page, &status);
            write_runs(page, &status.runs);
            let names: Vec<&str> = environment.nodes.iter().map(|node| node.name.as_str()).collect();
            write_nodes(page, &names, &status.nodes, &notes);
            for change in status.unfinished.iter().filter(|change| change.change.on.is_none()) {
                let text = format!("{}, run {}: {}", change.task.stage, change.run, change.change.summary);
                page.led(0, (Tone::Notice, "no result yet: "), Tone::Plain, &text);
            }
            for warning in &status.warnings {
                page.led(0, (Tone::Notice, "warning: "), Tone::Plain, warning);
            }
            if let Some((reason, command)) = &next {
                page.blank();
                page.unwrapped((Tone::Strong, reason), command);
            }
        });
        Ok(Exit::Done)
    }
}

fn next(global: &Global, status: &garboard_state::Status, left_over: bool) -> Option<(&'static str, String)> {
    let live = status
        .holder
        .as_ref()
        .filter(|holder| matches!(holder.liveness, Liveness::Running | Liveness::Elsewhere));
    Some(match (live, &status.resume) {
        (Some(holder), _) if holder.liveness == Liveness::Running => {
            ("Next, to see how far it is: ", global.suggest(&format!("log {}", holder.run)))
        }
        (Some(holder), _) => {
            ("Next, wait; or if that run is dead: ", global.suggest(&format!("unlock {}", holder.run)))
        }
        (None, Some(command_line)) => {
            // A colleague's file is somewhere else, and consent is theirs to give.
            let again =
                Arguments::try_parse_from(command_line).ok().and_then(|parsed| parsed.command.again());
            (
                "Next, to finish what was begun: ",
                again.map_or_else(|| typed(command_line), |again| global.suggest(&again)),
            )
        }
        (None, None) if left_over => ("Next, to finish what was begun: ", global.suggest("apply")),
        (None, None) => ("Next, to see what would change: ", global.suggest("plan")),
    })
}

/// What a node says of itself.
fn remarks(seen: &Result<Recovered>) -> Vec<String> {
    let recovered = match seen {
        Ok(recovered) => recovered,
        Err(error) => return vec![format!("not asked: {}", error.message)],
    };
    let changes = recovered.changes.iter().map(|change| match change.result {
        EarlierResult::Running => format!("still running: {}", change.summary),
        EarlierResult::Exited(status, _) => {
            format!("ended with status {status}, not yet collected: {}", change.summary)
        }
        EarlierResult::Unknown => format!("outcome unknown: {}", change.summary),
    });
    changes.chain(recovered.owed.iter().map(|follow_up| format!("owed: {follow_up}"))).collect()
}

fn write_lock(page: &mut Page, status: &garboard_state::Status) {
    let Some(holder) = &status.holder else {
        return page.led(0, (Tone::Strong, "Lock: "), Tone::Good, "free");
    };
    let state = match holder.liveness {
        Liveness::Running => format!("it is running here, as process {}", holder.pid),
        Liveness::Elsewhere => format!("its lease lasts until {}, unless renewed", time(holder.expires)),
        Liveness::Dead => "its process is gone, so the next run takes over".into(),
        Liveness::Expired => "its lease has ended, so the next run takes over".into(),
    };
    let who = format!("{} by {}@{}", holder.action, holder.user, holder.machine);
    let text = format!("held by run {} ({who}) since {}; {state}", holder.run, time(holder.started));
    page.led(0, (Tone::Strong, "Lock: "), Tone::Notice, &clean(&text));
}

fn write_runs(page: &mut Page, runs: &[RunInfo]) {
    page.blank();
    if runs.is_empty() {
        return page.line(0, Tone::Plain, "There has been no run yet.");
    }
    page.line(0, Tone::Strong, "Recent runs");
    for run in &runs[runs.len().saturating_sub(RUNS_SHOWN)..] {
        let (tone, ending) = match &run.ending {
            Ending::Running => (Tone::Info, "running".into()),
            Ending::NeverEnded => (Tone::Bad, format!("never ended; last seen {}", time(run.last_seen))),
            Ending::Ended(summary) => {
                let (tone, word) = view::verdict(summary);
                let counts = format!(
                    "{} changed, {} unchanged, {} failed",
                    summary.changed, summary.unchanged, summary.failed
                );
                (tone, format!("{}: {counts}", word.to_lowercase()))
            }
        };
        page.led(2, (Tone::Plain, &format!("{}  ", run.run)), tone, &ending);
        let text =
            format!("{}@{}, {}: {}", run.user, run.machine, time(run.started), typed(&run.command_line));
        page.line(6, Tone::Faint, &clean(&text));
    }
}

/// Nodes that stand alike share their lines.
fn write_nodes(
    page: &mut Page,
    names: &[&str],
    standings: &BTreeMap<String, NodeStanding>,
    notes: &BTreeMap<String, Vec<String>>,
) {
    let mut groups: BTreeMap<Vec<String>, (usize, Vec<&str>)> = BTreeMap::new();
    for (place, name) in names.iter().enumerate() {
        let standing = standings.get(*name);
        let mut lines = vec![match standing.and_then(|standing| standing.last.as_ref()) {
            None => "no recent stage".into(),
            Some(last) => {
                let outcome = last.outcome.map_or("not ended", |outcome| view::label(outcome, false).1);
                format!("{}: {outcome}, in run {}", last.stage, last.run)
            }
        }];
        lines.extend(standing.and_then(|standing| standing.last.as_ref()?.error.clone()));
        let unfinished = standing.iter().flat_map(|standing| &standing.unfinished);
        lines.extend(unfinished.map(|change| format!("no result in the journal: {}", change.change.summary)));
        lines.extend(notes.get(*name).into_iter().flatten().cloned());
        groups.entry(lines).or_insert((place, Vec::new())).1.push(name);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, (place, _))| *place);
    if !groups.is_empty() {
        page.blank();
        page.line(0, Tone::Strong, "Nodes");
    }
    for (lines, (_, nodes)) in groups {
        page.line(2, Tone::Info, &node_list(&nodes, usize::MAX));
        page.line(6, Tone::Plain, &lines.join("\n"));
    }
}

fn time(at: Timestamp) -> String {
    at.strftime("%F %T UTC").to_string()
}
