//! What the facts say of systemd's units.

use crate::facts::Facts;

pub fn is_active(facts: &Facts, unit: &str) -> bool {
    facts.get(&format!("unit {unit}")).split(' ').next() == Some("active")
}

/// Whether it is neither `disabled`, masked nor missing. A `static` one can't be enabled.
pub fn is_enabled(facts: &Facts, unit: &str) -> bool {
    let state = facts.get(&format!("unit {unit}")).split(' ').nth(1);
    matches!(state, Some("enabled" | "static" | "alias" | "indirect" | "generated"))
}
