//! The nodes of a run.

use garboard_sdk::prelude::*;

/// Those that `--nodes` chose, or all; control planes first.
pub fn chosen() -> Result<Vec<Node>> {
    let mut nodes = inventory::nodes("all")?;
    if let Some(chosen) = run::chosen() {
        nodes.retain(|node| chosen.iter().any(|selector| node.matches(selector)));
    }
    nodes.sort_by_key(|node| !node.is_control_plane());
    Ok(nodes)
}

pub fn names<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Vec<String> {
    nodes.into_iter().map(|node| node.name.clone()).collect()
}
