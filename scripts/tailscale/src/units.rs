//! systemd's units.

use garboard_sdk::prelude::*;

pub fn systemctl<const N: usize>(node: &Node, arguments: [&str; N]) -> Command {
    node.change(["systemctl"]).args(arguments).sudo()
}

/// Adds the unit's status and last journal lines to a failure.
pub fn explained<T>(node: &Node, unit: &str, result: Result<T>) -> Result<T> {
    result.map_err(|mut error| {
        if !matches!(error.code, Code::Exited | Code::Timeout) {
            return error;
        }
        let status = node.observe(["systemctl", "status", "--no-pager", "--full", "--lines=25", unit]).sudo();
        let status = status.output().and_then(|output| output.stdout_text()).unwrap_or_default();
        error.message = format!("{}\n{status}", error.message);
        error
    })
}
