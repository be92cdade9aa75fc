//! Tasks that ended with an error, with one that many nodes share shown once.

use garboard_effect::{Code, Error, Outcome, Task};
use indexmap::IndexMap;
use serde_json::Value as Json;

use super::{
    page::{Page, Tone},
    text::{count, numbered, stage_on},
};

/// How much of the end of a command's output is shown.
const OUTPUT_LINES: usize = 20;
/// After this many different failures, the rest are shown without their output.
const IN_FULL: usize = 10;

pub struct Problem {
    pub stage: String,
    pub outcome: Outcome,
    pub nodes: Vec<String>,
    /// The error of the first node in natural order.
    example: (String, Error),
    /// Whether names, addresses or times differ between the nodes' errors.
    varies: bool,
}

/// By stage, outcome and likeness.
#[derive(Default)]
pub struct Problems(IndexMap<(String, Outcome, String), Problem>);

impl Problems {
    pub fn add(&mut self, task: Task, outcome: Outcome, error: Option<Error>) {
        let error = error.unwrap_or_else(|| Code::Failed.with("no reason was given"));
        let node = task.node.unwrap_or_default();
        let key = (task.stage.clone(), outcome, likeness(&error, &node));
        let problem = self.0.entry(key).or_insert_with(|| {
            let example = (node.clone(), error.clone());
            Problem { stage: task.stage, outcome, nodes: Vec::new(), example, varies: false }
        });
        problem.varies |= problem.example.1 != error;
        if numbered(&node) < numbered(&problem.example.0) {
            problem.example = (node.clone(), error);
        }
        problem.nodes.push(node);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.0.values()
    }

    pub fn write(&self, page: &mut Page, with_output: bool) {
        for (index, problem) in self.iter().enumerate() {
            page.blank();
            problem.write(page, with_output && index < IN_FULL);
        }
    }
}

impl Problem {
    pub fn write(&self, page: &mut Page, with_output: bool) {
        let lead = match self.outcome {
            Outcome::AfterApply => (Tone::Info, "Known after apply: "),
            Outcome::Waiting => (Tone::Notice, "Waiting for a person: "),
            Outcome::Unknown => (Tone::Bad, "Outcome unknown: "),
            _ => (Tone::Bad, "Failed: "),
        };
        page.led(0, lead, Tone::Strong, &stage_on(&self.stage, &self.nodes, usize::MAX));
        let (node, error) = &self.example;
        if self.varies {
            page.line(
                4,
                Tone::Faint,
                &format!("as on {node}; the others differ only in names, addresses or times"),
            );
        }
        page.line(4, Tone::Plain, &error.message);
        if self.varies && error.details.as_ref().is_some_and(|details| details.get("allow").is_some()) {
            let advice = "Name each of these nodes there, or their group. `garboard inspect MODULE` shows all that it asks for.";
            page.line(4, Tone::Plain, advice);
        }
        write_details(page, error, with_output);
    }
}

/// The command, status and end of the output that an error carries, if it does.
pub fn write_details(page: &mut Page, error: &Error, with_output: bool) {
    let Some(details) = error.details.as_ref().filter(|details| details.get("command").is_some()) else {
        return;
    };
    for (key, lead) in [("command", "command: "), ("status", "status:  ")] {
        match &details[key] {
            Json::Null => {}
            Json::String(text) => page.led(4, (Tone::Faint, lead), Tone::Plain, text),
            other => page.led(4, (Tone::Faint, lead), Tone::Plain, &other.to_string()),
        }
    }
    let lines: Vec<&str> = details["output"].as_str().unwrap_or_default().trim_end().lines().collect();
    if with_output && !lines.is_empty() {
        let cut = lines.len().saturating_sub(OUTPUT_LINES);
        let title = if cut == 0 {
            "output:".into()
        } else {
            format!("output (last {}):", count(OUTPUT_LINES, "line"))
        };
        page.line(4, Tone::Faint, &title);
        for line in &lines[cut..] {
            page.led(4, (Tone::Faint, "| "), Tone::Plain, line);
        }
    }
}

/// The error without what is bound to differ between nodes: their names, IPv4 addresses, and times of day.
fn likeness(error: &Error, node: &str) -> String {
    let mut text = format!("{} {}", error.code, error.message);
    for value in error.details.iter().filter_map(Json::as_object).flat_map(|details| details.values()) {
        text.push('\n');
        text += &value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    }
    let mut likeness = String::with_capacity(text.len());
    for piece in text.split_inclusive(|c: char| !c.is_alphanumeric() && !"-_.:".contains(c)) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_own_name = !node.is_empty() && word == node;
        let is_numeric = word.chars().all(|c| c.is_ascii_digit() || "-.:TZ".contains(c));
        let is_address_or_time =
            is_numeric && (word.matches('.').count() == 3 || word.matches(':').count() == 2);
        likeness += if is_own_name || is_address_or_time { "\0" } else { word };
        likeness += &piece[word.len()..];
    }
    likeness
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alike(a: &str, b: &str) -> bool {
        likeness(&Code::Failed.with(a), "wk-1") == likeness(&Code::Failed.with(b), "wk-2")
    }

    #[test]
    fn names_addresses_and_times_are_no_difference() {
        assert!(alike("wk-1: 10.0.0.1:22 refused at 10:11:12.", "wk-2: 10.0.0.2:22 refused at 10:11:13."));
    }

    #[test]
    fn other_numbers_and_other_nodes_are() {
        assert!(!alike("HTTP 404", "HTTP 500"));
        assert!(!alike("found 1.33.1", "found 1.34.1"));
        assert!(!alike("can't reach wk-10", "can't reach wk-20"));
    }
}
