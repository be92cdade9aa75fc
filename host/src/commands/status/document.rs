//! What `status --json` prints. It is spelt out here, so that it stays the same when the state's types change.

use garboard_effect::Node;
use garboard_shell::{Earlier, EarlierResult};
use garboard_state::{Ending, LastStage, RunInfo, Unfinished};
use serde_json::{Value as Json, json};

use super::Found;

pub fn of(found: &Found) -> Json {
    let Found { environment, status, next: (_, command), .. } = found;
    json!({
        "environment": environment.name,
        "holder": status.holder,
        "runs": status.runs.iter().map(run).collect::<Json>(),
        "nodes": environment.nodes.iter().map(|it| node(found, it)).collect::<Json>(),
        "unfinished": status.unfinished.iter().map(unfinished).collect::<Json>(),
        "warnings": status.warnings,
        "next": command,
    })
}

fn run(run: &RunInfo) -> Json {
    let (state, summary) = match &run.ending {
        Ending::Running => ("running", None),
        Ending::NeverEnded => ("never-ended", None),
        Ending::Ended(summary) => ("ended", Some(summary)),
    };
    json!({
        "run": run.run, "user": run.user, "machine": run.machine, "action": run.action,
        "command_line": run.command_line, "started": run.started, "last_seen": run.last_seen,
        "state": state, "summary": summary,
    })
}

fn node(found: &Found, Node { name, .. }: &Node) -> Json {
    let standing = found.status.nodes.get(name);
    let last = standing.and_then(|standing| standing.last.as_ref());
    let disrupted = standing.and_then(|standing| standing.disrupted.as_ref()).filter(|it| !it.failed);
    let answer = found.seen.get(name);
    let told = answer.and_then(|answer| answer.as_ref().ok());
    let mut node = json!({
        "name": name,
        "last": last.map(last_stage),
        "changes": told.map(|told| told.changes.iter().map(change).collect::<Json>()),
        "owed": told.map(|told| told.owed.iter().chain(told.stranded.iter().map(|it| &it.1)).collect::<Vec<_>>()),
    });
    if let Some(disrupted) = disrupted {
        node["disrupted"] = json!(disrupted.stage);
    }
    if let Some(Err(error)) = answer {
        node["error"] = json!(error);
    }
    node
}

fn last_stage(last: &LastStage) -> Json {
    json!({ "run": last.run, "stage": last.stage, "at": last.at, "outcome": last.outcome, "message": last.error })
}

fn change(change: &Earlier) -> Json {
    let (state, status) = match change.result {
        EarlierResult::Running => ("running", None),
        EarlierResult::Exited(status, _) => ("exited", Some(status)),
        EarlierResult::Unknown => ("unknown", None),
    };
    json!({ "id": change.id, "run": change.run, "summary": change.summary, "state": state, "status": status })
}

fn unfinished(Unfinished { id, run, task, change }: &Unfinished) -> Json {
    json!({
        "id": id, "run": run, "stage": task.stage, "node": task.node,
        "kind": change.kind, "on": change.on, "summary": change.summary,
    })
}
