//! What preparation added to a node and can't be recognised later, so that `uninstall` takes back no more.

use crate::prelude::*;

/// Its lines are `package NAME`, `held NAME`, `masked UNIT`, `disabled UNIT`, and `runtime containerd` if the
/// node had none.
pub const PATH: &str = "/etc/garboard/added-v1";

/// Call it before the change. A plan leaves it out, since most entries are known only then.
pub fn add(node: &Node, kind: &str, names: &[&str]) -> Result<()> {
    if names.is_empty() || run::is_plan() {
        return Ok(());
    }
    let file = node.file(PATH).sudo();
    let old = file.read_text()?.unwrap_or_default();
    let mut lines: Vec<_> = old.lines().map(String::from).collect();
    lines.extend(names.iter().map(|name| format!("{kind} {name}")));
    lines.sort();
    lines.dedup();
    file.write(lines.join("\n") + "\n").map(drop)
}

/// With no lines the ledger itself goes.
pub fn keep_only(node: &Node, lines: &[String]) -> Result<()> {
    let file = node.file(PATH).sudo();
    if lines.is_empty() { file.remove() } else { file.write(lines.join("\n") + "\n") }.map(drop)
}
