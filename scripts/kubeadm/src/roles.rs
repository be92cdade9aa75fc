//! Which nodes are control planes, and which are workers.

use garboard_sdk::prelude::*;

/// The name of its Node object.
pub fn kubernetes_name(node: &Node) -> String {
    node.name.to_lowercase()
}

pub fn control_planes() -> Result<Vec<Node>> {
    Ok(inventory::nodes("all")?.into_iter().filter(Node::is_control_plane).collect())
}

pub fn workers() -> Result<Vec<Node>> {
    Ok(inventory::nodes("all")?.into_iter().filter(|node| !node.is_control_plane()).collect())
}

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
