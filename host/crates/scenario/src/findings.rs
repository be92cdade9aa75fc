//! What a check found. Its JSON form is what `garboard test --json` prints, so it only grows.

use std::time::Instant;

use serde::Serialize;

pub(crate) const MOST_FAULTS: usize = 20;

#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub outcome: Outcome,
    /// What was shown, or why it was skipped.
    pub remark: String,
    pub faults: Vec<Fault>,
    pub milliseconds: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

/// Its text may hold any character.
#[derive(Debug, Clone, Serialize)]
pub struct Fault {
    pub message: String,
    /// Hunks that lead from what was expected to what was seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Lines for the scenario.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub add: Option<String>,
}

impl Fault {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), diff: None, add: None }
    }

    pub(crate) fn differs(message: String, diff: String) -> Self {
        Self { diff: Some(diff), ..Self::new(message) }
    }

    pub(crate) fn after(self, context: &str) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

impl Check {
    pub(crate) fn skipped(name: &'static str, why: &str) -> Self {
        Self { name, outcome: Outcome::Skipped, remark: why.into(), faults: Vec::new(), milliseconds: 0 }
    }

    pub(crate) fn done(name: &'static str, started: Instant, remark: String, mut faults: Vec<Fault>) -> Self {
        if faults.len() > MOST_FAULTS {
            let more = faults.drain(MOST_FAULTS..).count();
            faults.push(Fault::new(format!("and {more} more")));
        }
        let (outcome, remark) =
            if faults.is_empty() { (Outcome::Passed, remark) } else { (Outcome::Failed, String::new()) };
        Self {
            name,
            outcome,
            remark,
            faults,
            milliseconds: started.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
        }
    }
}
