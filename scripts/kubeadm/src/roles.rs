//! Which nodes are control planes, and which are workers.

use garboard_sdk::prelude::*;

const CONTROL_PLANE: &str = "control-plane";
const WORKER: &str = "worker";

/// By its group; a node in neither group goes by its name.
pub fn is_control_plane(node: &Node) -> bool {
    let is_in = |group: &str| node.groups.iter().any(|its| its == group);
    let name = kubernetes_name(node);
    is_in(CONTROL_PLANE) || !is_in(WORKER) && (name.starts_with("cp-") || name.contains("-cp-"))
}

/// The name of its Node object.
pub fn kubernetes_name(node: &Node) -> String {
    node.name.to_lowercase()
}

pub fn control_planes() -> Result<Vec<Node>> {
    Ok(inventory::nodes("all")?.into_iter().filter(is_control_plane).collect())
}

pub fn workers() -> Result<Vec<Node>> {
    Ok(inventory::nodes("all")?.into_iter().filter(|node| !is_control_plane(node)).collect())
}

/// Those that `--nodes` chose, or all; control planes first.
pub fn chosen() -> Result<Vec<Node>> {
    let mut nodes = inventory::nodes("all")?;
    if let Some(chosen) = run::chosen() {
        nodes.retain(|node| chosen.iter().any(|selector| node.matches(selector)));
    }
    nodes.sort_by_key(|node| !is_control_plane(node));
    Ok(nodes)
}

pub fn names<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Vec<String> {
    nodes.into_iter().map(|node| node.name.clone()).collect()
}
