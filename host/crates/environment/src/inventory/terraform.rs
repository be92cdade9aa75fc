//! `terraform output -json`, and other documents that hold a `nodes` section as it is.

use crate::Tree;
use crate::problems::Problem;

/// The nodes in `tree`, or `None` if it has the shape of an Ansible inventory.
pub(super) fn nodes(tree: &Tree) -> Result<Option<&Tree>, Problem> {
    let outputs = tree.get("terraform_version").and(tree.get("outputs")).unwrap_or(tree);
    let has = |tree: &Tree, key: &str| tree.as_map().is_some_and(|map| map.contains_key(key));
    let is_output = |tree: &Tree| {
        has(tree, "value")
            && tree.entries().all(|(key, _)| ["value", "type", "sensitive"].contains(&key.as_str()))
    };
    let is_group = |tree: &Tree| ["hosts", "children", "vars"].iter().any(|key| has(tree, key));

    if let Some(nodes) = outputs.get("nodes") {
        let named = nodes.items().iter().any(|item| item.as_map().is_some());
        return Ok(if is_output(nodes) {
            Some(
                nodes
                    .get("value")
                    .ok_or_else(|| nodes.at.problem("the `nodes` output is null; apply first"))?,
            )
        } else {
            Some(nodes).filter(|nodes| !is_group(nodes) && (named || tree.entries().count() == 1))
        });
    }
    if outputs.as_map().is_some() && outputs.entries().all(|(_, output)| is_output(&output.value)) {
        let message = "there is no `nodes` output; add `output \"nodes\"`, a map of names to \
                       { address, groups }, and apply";
        return Err(outputs.at.problem(message));
    }
    // `terraform output -json nodes` prints the value alone.
    let bare = tree.as_list().is_some() || tree.entries().any(|(_, node)| has(&node.value, "address"));
    Ok(bare.then_some(tree))
}
