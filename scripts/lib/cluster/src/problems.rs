//! What is wrong with the settings or the inventory, gathered for one report before anything connects.

use garboard_sdk::prelude::*;

pub use garboard_operations::refusal::require;

#[derive(Default)]
pub struct Problems {
    first_at: Option<String>,
    pub lines: Vec<String>,
}

impl Problems {
    /// `at` is a JSON pointer into the settings; empty for the inventory.
    pub fn add(&mut self, at: &str, text: impl Into<String>) {
        self.first_at.get_or_insert(at.into());
        self.lines.push(text.into());
    }

    /// Starts the line with the setting's key, such as `system.modules`.
    pub fn under(&mut self, key: &str, text: impl AsRef<str>) {
        self.add(&format!("/{}", key.replace('.', "/")), format!("{key}: {}", text.as_ref()));
    }

    pub fn into_result(self) -> Result<()> {
        self.first_at.map_or(Ok(()), |at| Err(Error::in_settings(&at, self.lines.join("\n"))))
    }
}
