//! systemd's units.

use garboard_sdk::prelude::*;

use crate::facts::Facts;

pub fn is_active(facts: &Facts, unit: &str) -> bool {
    facts.get(&format!("unit {unit}")).split(' ').next() == Some("active")
}

/// Whether it is neither `disabled`, masked nor missing. A `static` one can't be enabled.
pub fn is_enabled(facts: &Facts, unit: &str) -> bool {
    let state = facts.get(&format!("unit {unit}")).split(' ').nth(1);
    matches!(state, Some("enabled" | "static" | "alias" | "indirect" | "generated"))
}

pub fn systemctl<'a>(node: &Node, arguments: impl IntoIterator<Item = &'a str>) -> Command {
    node.change(["systemctl"]).args(arguments).sudo()
}

/// Adds the unit's status and last journal lines to a failure.
pub fn explained<T>(node: &Node, unit: &str, result: Result<T>) -> Result<T> {
    result.map_err(|mut error| {
        if matches!(error.code, Code::Exited | Code::Timeout | Code::Failed) {
            let status = node.observe(["systemctl", "status", "--no-pager", "--full", "--lines=25", unit]);
            if let Ok(status) = status.sudo().output().and_then(|output| output.stdout_text()) {
                error.message += &format!("\n{status}");
            }
        }
        error
    })
}
