//! For a stage that finds out only while it runs that it must take care.

use crate::{Node, Result, sys};

/// Asks the operator's consent to destroy data. Without it, the error is `Waiting`.
pub fn destroy(what: impl AsRef<str>) -> Result<()> {
    sys::destroy(what.as_ref())
}

/// Waits until the environment's limits let this node be disrupted, and holds that place until the
/// stage ends, or the node leaves its rolling group.
pub fn disrupt(node: &Node) -> Result<()> {
    sys::disrupt(&node.name)
}
