//! Refusing settings, and an operation's arguments.

use garboard_sdk::{Error, Result};

/// Refuses the value at the JSON pointer `at`, unless the condition holds.
pub fn require(holds: bool, at: &str, otherwise: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::in_settings(at, otherwise)) }
}

/// The same by a key. It is empty where the fault lies in how several combine.
pub fn require_key(holds: bool, key: &str, otherwise: &str) -> Result<()> {
    require(holds, &if key.is_empty() { String::new() } else { format!("/{key}") }, otherwise)
}
