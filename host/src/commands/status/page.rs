//! The status, for people.

use std::collections::HashSet;

use garboard_effect::Result;
use garboard_shell::{EarlierResult, Recovered};
use garboard_state::{Ending, Liveness, RunInfo};
use indexmap::IndexMap;
use jiff::Timestamp;

use super::Found;
use crate::view::{
    self, Page, Tone,
    text::{clean, node_list, stage_on, typed},
};

const RUNS_SHOWN: usize = 5;

pub fn write(page: &mut Page, found: &Found) {
    let Found { environment, status, next: (reason, command), .. } = found;
    page.led(0, (Tone::Strong, "Environment "), Tone::Strong, &environment.name);
    write_lock(page, status);
    write_runs(page, &status.runs);
    write_nodes(page, found);
    // Those on the cluster, on this machine, or on a node that has left the inventory.
    let nodes: HashSet<_> = environment.nodes.iter().map(|node| &node.name).collect();
    for unfinished in &status.unfinished {
        if !unfinished.change.on.as_ref().is_some_and(|on| nodes.contains(on)) {
            let task = stage_on(&unfinished.task.stage, unfinished.change.on.as_slice(), 1);
            let text = format!("{task}, run {}: {}", unfinished.run, unfinished.change.summary);
            page.led(0, (Tone::Notice, "no result yet: "), Tone::Plain, &text);
        }
    }
    for warning in &status.warnings {
        page.led(0, (Tone::Notice, "warning: "), Tone::Plain, warning);
    }
    page.blank();
    page.unwrapped((Tone::Strong, reason), command);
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
    let owed = recovered.owed.iter().map(|follow_up| format!("owed: {follow_up}"));
    let stranded = recovered.stranded.iter();
    changes
        .chain(owed)
        .chain(stranded.map(|(place, it)| format!("owed, and noted under {place}: {it}")))
        .collect()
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
fn write_nodes(page: &mut Page, Found { environment, status, seen, .. }: &Found) {
    // What a node tells of a change says more than that the journal has no result.
    let noted: HashSet<_> =
        seen.values().flatten().flat_map(|seen| &seen.changes).map(|change| &change.id).collect();
    let mut groups: IndexMap<Vec<String>, Vec<&str>> = IndexMap::new();
    for name in environment.nodes.iter().map(|node| node.name.as_str()) {
        let standing = status.nodes.get(name);
        let mut lines = vec![match standing.and_then(|standing| standing.last.as_ref()) {
            None => "no recent stage".into(),
            Some(last) => {
                let outcome = last.outcome.map_or("not ended", |outcome| view::label(outcome, false).1);
                format!("{}: {outcome}, in run {}", last.stage, last.run)
            }
        }];
        lines.extend(standing.and_then(|standing| standing.last.as_ref()?.error.clone()));
        let disrupted = standing.and_then(|standing| standing.disrupted.as_ref()).filter(|it| !it.failed);
        lines.extend(disrupted.map(|it| format!("counts as disrupted, until {} ends there", it.stage)));
        let unfinished = standing.iter().flat_map(|standing| &standing.unfinished);
        let unfinished = unfinished.filter(|change| !noted.contains(&change.id));
        lines.extend(unfinished.map(|change| format!("no result in the journal: {}", change.change.summary)));
        lines.extend(seen.get(name).into_iter().flat_map(remarks));
        groups.entry(lines).or_default().push(name);
    }
    if !groups.is_empty() {
        page.blank();
        page.line(0, Tone::Strong, "Nodes");
    }
    for (lines, nodes) in groups {
        page.line(2, Tone::Info, &node_list(&nodes, usize::MAX));
        page.line(6, Tone::Plain, &lines.join("\n"));
    }
}

fn time(at: Timestamp) -> String {
    at.strftime("%F %T UTC").to_string()
}
