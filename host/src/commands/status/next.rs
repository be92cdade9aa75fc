//! What to run next. People follow this advice without much thought, so where in doubt it is only a plan.

use std::collections::BTreeMap;

use clap::Parser;
use garboard_effect::{APPLY, Code, Result};
use garboard_shell::{EarlierResult, Recovered};
use garboard_state::{Ending, Liveness, RunInfo, Status};

use crate::{
    commands::{
        Arguments, Command,
        exec::EXEC,
        pending::{DROP, REASSIGN},
        run::again,
    },
    flags::{Global, Narrowing, RunFlags},
    view::text::quote,
};

/// The reason, and the command.
pub fn advise(
    global: &Global,
    status: &Status,
    seen: &BTreeMap<String, Result<Recovered>>,
) -> (String, String) {
    let told = || seen.values().flatten();
    let mut running =
        told().flat_map(|told| &told.changes).filter(|change| change.result == EarlierResult::Running);
    let stranger = running.find(|change| status.runs.iter().all(|run| run.run != change.run));
    let is_left_over = told().any(|told| !told.changes.is_empty() || !told.owed.is_empty());
    let owing_action = told().flat_map(|told| told.causes.values()).next().map_or(APPLY, |it| &it.action);
    let is_stranded = told().any(|told| !told.stranded.is_empty());
    let holder = status.holder.as_ref().map(|holder| (holder.liveness, &holder.run));

    let (reason, arguments) = match (holder, stranger, left_undone(&status.runs)) {
        (Some((Liveness::Running, run)), ..) => ("Next, to see how far it is".into(), format!("log {run}")),
        (Some((Liveness::Elsewhere, run)), ..) => {
            ("Next, wait; or if that run is dead".into(), format!("unlock {run}"))
        }
        (_, Some(change), _) => {
            let run = &change.run;
            (
                format!("Run {run} is somebody else's, and an apply would stop it. Next, wait, and then"),
                "status".into(),
            )
        }
        _ if is_stranded || told().any(|told| !told.owed.is_empty()) && has_passed_over(&status.runs, owing_action) => (
            "No stage has run what is owed: `garboard reassign` hands it to one, and `garboard drop` gives it up. \
             Next, to see more"
                .into(),
            "plan".into(),
        ),
        (.., Some(arguments)) => ("Next, to finish what was begun".into(), arguments),
        // Another action may be destructive, and long past.
        _ if is_left_over && owing_action != APPLY => {
            ("Next, to see what is left".into(), format!("plan {}", quote(owing_action)))
        }
        _ if is_left_over => ("Next, to finish what was begun".into(), APPLY.into()),
        _ => ("Next, to see what would change".into(), "plan".into()),
    };
    (reason + ": ", global.suggest(&arguments))
}

/// Whether the last run went through all of this action, so that another would leave the same owed.
fn has_passed_over(runs: &[RunInfo], action: &str) -> bool {
    let Some(run) = runs.iter().rfind(|run| ![EXEC, DROP].contains(&&*run.action)) else { return false };
    let Ending::Ended(summary) = &run.ending else { return false };
    let found_orphans =
        summary.waiting == 0 && summary.error.as_ref().is_some_and(|it| it.code == Code::Waiting);
    let is_whole = flags_of(run).is_some_and(|flags| flags.narrowing == Narrowing::default());
    run.action == action && (found_orphans || is_whole && run.succeeded())
}

/// The arguments of the last run that failed or never ended, unless a later one made up for it. A run of
/// another action ends the matter too: a failed reset must not be finished once the cluster is rebuilt.
fn left_undone(runs: &[RunInfo]) -> Option<String> {
    // `exec` has no guard, so running it again would not finish it, but repeat it.
    let runs: Vec<_> = runs.iter().filter(|run| ![EXEC, DROP, REASSIGN].contains(&&*run.action)).collect();
    let mut left: Vec<(&RunInfo, RunFlags)> = Vec::new();
    for run in runs.chunk_by(|one, next| one.action == next.action).next_back()? {
        let Some(flags) = flags_of(run) else {
            left.clear();
            continue;
        };
        if run.succeeded() || run.ending == Ending::Running {
            let is_whole = flags.narrowing == Narrowing::default();
            left.retain(|(_, earlier)| !is_whole && earlier.narrowing != flags.narrowing);
        } else {
            left.push((run, flags));
        }
    }
    // Without its file, since a colleague's is somewhere else, and without consent, which is theirs to give.
    left.last().map(|(run, flags)| again(&run.action, flags))
}

/// `None` for a line that can't be read, as one of a newer Garboard.
fn flags_of(run: &RunInfo) -> Option<RunFlags> {
    match Arguments::try_parse_from(&run.command_line).ok()?.command {
        Command::Apply(apply) => Some(apply.flags),
        Command::Run(run) => Some(run.flags),
        _ => None,
    }
}
