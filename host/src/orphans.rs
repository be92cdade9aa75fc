//! Telling the operator of follow-ups that no stage will run, and how to run or drop each.

use std::collections::BTreeMap;

use garboard_effect::{Code, Error, Node, Summary};
use garboard_engine::Selection;
use garboard_gate::{Orphan, RunGate};

use crate::view::text::{node_list, quote};

/// Only a run of every stage that went well can tell. `garboard` is how a command starts.
pub async fn check(
    gate: &RunGate,
    selection: &Selection,
    summary: &Summary,
    garboard: &str,
) -> Option<Error> {
    let is_short = summary.failed + summary.waiting + summary.after_apply + summary.skipped > 0;
    if !selection.has_every_stage() || is_short || summary.interrupted || summary.error.is_some() {
        return None;
    }
    let is_chosen = |node: &Node| {
        (selection.nodes.is_empty() || node.matches_any(&selection.nodes))
            && !summary.unreachable.contains(&node.name)
    };
    let orphans = match gate.orphans(&summary.action, is_chosen).await {
        Ok(orphans) => orphans,
        Err(error) => return Some(error),
    };
    let mut alike: BTreeMap<_, Vec<&Orphan>> = BTreeMap::new();
    for orphan in &orphans {
        alike.entry((&orphan.follow_up, &orphan.elsewhere)).or_default().push(orphan);
    }
    let paragraphs: Vec<_> = alike.values().map(|orphans| explain(orphans, garboard)).collect();
    (!paragraphs.is_empty()).then(|| Code::Waiting.with(paragraphs.join("\n")))
}

fn explain(orphans: &[&Orphan], garboard: &str) -> String {
    let Orphan { follow_up, elsewhere, successors, .. } = orphans[0];
    let nodes: Vec<_> = orphans.iter().map(|orphan| orphan.node.as_str()).collect();
    let which = format!("{} --nodes {}", quote(follow_up), nodes.join(","));
    let reason = match elsewhere {
        Some(folder) if folder.starts_with('/') => format!("another login noted it, in {folder}"),
        Some(name) => format!("it was noted when the node was called {name}"),
        None => "its stage was renamed or removed".to_owned(),
    };
    let (to, choice) = match successors.as_slice() {
        _ if elsewhere.is_some() && successors.contains(follow_up) => (String::new(), String::new()),
        [only] => (format!(" --to {}", quote(only)), String::new()),
        [] => (" --to NAME".to_owned(), String::new()),
        several => (" --to NAME".to_owned(), format!("\nwhere NAME is one of {}", several.join(", "))),
    };
    format!(
        "the follow-up {follow_up} is still owed on {}, and no stage runs it: {reason}.\n\
         To have the next run do it: {garboard} reassign {which}{to}{choice}\n\
         To give it up: {garboard} drop {which}",
        node_list(&nodes, 8)
    )
}
