//! Asking the node's containerd what it makes of a config, before that replaces the old one.

use super::{
    CONFIG,
    config::{Config, Wanted},
};
use crate::prelude::*;

/// Whether containerd would run otherwise with the new config. If it refuses that, so do we.
pub fn changes_meaning(node: &Node, old: &str, new: &Config, wanted: &Wanted) -> Result<bool> {
    let dump = |config: &Config| {
        let command = node.observe(["containerd", "--config", "{{CONFIG}}", "config", "dump"]);
        command.scratch_file("CONFIG", config.for_elsewhere()).sudo()
    };
    let [before, after] = outputs([dump(&Config::parse(old)?), dump(new)])?;
    let after =
        after.text().with_context(|| format!("containerd refuses the new {CONFIG}, so the old one stays"))?;

    // These print an older config without its CRI keys, so that two of them look alike.
    if matches!(wanted.program, Version { major: 2, minor: 0, patch: ..6 }) && new.version() == Some(2) {
        return Ok(true);
    }
    if new.has_imports()
        && let Ok(mut merged) = Config::parse(&after)
        && merged.converge(wanted).is_ok()
        && !merged.changes.is_empty()
    {
        report::warn(format!("a file that {CONFIG} imports may override {}", merged.changes.join(", ")));
    }
    // containerd 1 lists the config's own path among its imports.
    let is_meant = |line: &&str| !line.starts_with("imports");
    Ok(!before.succeeded()? || before.text()?.lines().filter(is_meant).ne(after.lines().filter(is_meant)))
}
