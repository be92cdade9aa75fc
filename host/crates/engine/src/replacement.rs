//! Which nodes a replacement is for. The others keep the original.

use std::collections::HashSet;

use garboard_effect::Node;

use crate::step::Step;

/// The nodes on which `ours` stand in for `originals`, or `None` where they do so everywhere.
/// The error is a node that would be left with neither.
pub(crate) fn covered<'a>(
    ours: &[&Step],
    originals: &[&Step],
    nodes: &'a [Node],
) -> Result<Option<HashSet<String>>, &'a Node> {
    let is_seen = |node: &Node| ours.iter().any(|step| node.matches_any(&step.member.entry.nodes));
    let is_selected = |node: &Node| ours.iter().any(|step| step.selects(node));
    let are_ours_once = ours.iter().all(|step| step.runs_once());
    if !originals.iter().any(|step| step.runs_once()) {
        let covered =
            nodes.iter().filter(|node| if are_ours_once { is_seen(node) } else { is_selected(node) });
        return Ok(Some(covered.map(|node| node.name.clone()).collect()));
    }
    // What runs once is for the whole cluster, so it can't be kept for some nodes.
    let has_once = ours.iter().any(|step| step.runs_once());
    let is_left = |node: &&Node| {
        !(are_ours_once || is_selected(node) || has_once && is_seen(node))
            && originals.iter().any(|step| step.selects(node))
    };
    nodes.iter().find(is_left).map_or(Ok(None), Err)
}
