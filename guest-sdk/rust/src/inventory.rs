//! The nodes that this workflow is for.

use serde::Deserialize;

use crate::{Code, Json, Node, Result, sys};

/// Those with this name or in this group, or `all`, in natural order. A name that the environment
/// doesn't know is the error `NotFound`.
pub fn nodes(selector: &str) -> Result<Vec<Node>> {
    let parse = |text: &String| Node::deserialize(&serde_json::from_slice::<Json>(text.as_bytes())?);
    Ok(sys::nodes(selector)?.iter().map(parse).collect::<Result<_, _>>()?)
}

/// The node with this name, or the first in this group. None is the error `NotFound`.
pub fn first(selector: &str) -> Result<Node> {
    let missing = || Code::NotFound.with(format!("no node is named `{selector}` or is in such a group"));
    nodes(selector)?.into_iter().next().ok_or_else(missing)
}

/// Those for which [`Node::is_control_plane`] holds.
pub fn control_planes() -> Result<Vec<Node>> {
    Ok(nodes("all")?.into_iter().filter(Node::is_control_plane).collect())
}

/// All others.
pub fn workers() -> Result<Vec<Node>> {
    Ok(nodes("all")?.into_iter().filter(|node| !node.is_control_plane()).collect())
}
