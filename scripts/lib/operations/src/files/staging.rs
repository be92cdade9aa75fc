//! Scripts that prepare content in a private folder on the node, and then move it into place.

use super::{paths, sha256};
use crate::prelude::*;

/// Runs a script that starts with staging.sh in `folder`, which must be there. `subject` tells apart the
/// jobs in one folder; the same job clears what a power cut left of its last try.
pub fn change(call: &Call, script: &str, folder: &str, subject: &str) -> Result<Command> {
    let staging = hidden_name("staging", &[&call.node()?.name, subject]);
    let command = call.change(["sh", "{{SCRIPT}}", &paths::as_argument(folder), &staging])?;
    // A plan would print the script, which is the same each time, under each change.
    Ok(if run::is_plan() { command } else { command.scratch_file("SCRIPT", script) })
}

/// For Garboard's own files in a user's folder.
pub fn hidden_name(purpose: &str, parts: &[&str]) -> String {
    format!(".garboard-{purpose}-{}", &sha256(parts.join("\0"))[..12])
}
