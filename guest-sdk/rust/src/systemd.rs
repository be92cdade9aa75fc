//! systemd's units. It needs the permission `Sudo`.

use crate::{Code, Command, Node, Result};

/// `systemctl` as root, as a change.
pub fn systemctl(node: &Node, arguments: impl IntoIterator<Item: AsRef<str>>) -> Command {
    node.change(["systemctl"]).args(arguments).sudo()
}

/// Adds the unit's status and last journal lines to a failure.
pub fn explained<T>(node: &Node, unit: &str, result: Result<T>) -> Result<T> {
    result.map_err(|mut error| {
        if matches!(error.code, Code::Exited | Code::Timeout | Code::Failed) {
            let status =
                node.observe(["systemctl", "status", "--no-pager", "--full", "--lines=25", "--", unit]);
            if let Ok(status) = status.sudo().output().and_then(|output| output.stdout_text()) {
                error.message += &format!("\n{status}");
                // While a unit waits to be restarted, its status leaves out the journal.
                if status.contains("(auto-restart") {
                    let journal = ["journalctl", "--no-pager", "--boot", "--lines=25", "--unit", unit];
                    let journal = node.observe(journal).sudo().text();
                    error.message += &format!("\n\n{}", journal.unwrap_or_else(|cause| cause.message));
                }
            }
        }
        error
    })
}
