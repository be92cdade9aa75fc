//! What a garboard process left, and assertions that show all of it when they fail.

use std::fmt;

use serde_json::Value as Json;

pub struct Finished {
    pub arguments: String,
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self}");
        self
    }

    /// On stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text:?} is missing\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "{text:?} is shown\n{self}");
        self
    }

    /// The summary's changed, unchanged and failed.
    #[track_caller]
    pub fn counts(self, expected: [u64; 3]) -> Self {
        let summary = self.summary();
        assert_eq!(
            ["changed", "unchanged", "failed"].map(|key| summary[key].as_u64()),
            expected.map(Some),
            "{self}"
        );
        self
    }

    /// Every line of stdout, each of which must be JSON.
    pub fn lines(&self) -> Vec<Json> {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|cause| panic!("{cause} in {line:?}\n{self}"));
        self.stdout.lines().map(parse).collect()
    }

    pub fn events(&self, kind: &str) -> Vec<Json> {
        self.lines().into_iter().filter(|event| event["event"] == kind).collect()
    }

    /// The summary of each change, in order.
    pub fn changes(&self) -> Vec<String> {
        self.events("change").iter().map(|change| change["summary"].as_str().unwrap().to_owned()).collect()
    }

    /// The only summary, which must be the last line.
    #[track_caller]
    pub fn summary(&self) -> Json {
        let last = self.lines().pop().unwrap_or_default();
        assert!(self.events("summary") == [last.clone()], "the last line is not the one summary\n{self}");
        last
    }

    /// `STAGE NODE` for each task with this outcome, sorted.
    pub fn tasks(&self, outcome: &str) -> Vec<String> {
        let name = |task: &Json| {
            format!("{} {}", task["stage"].as_str().unwrap(), task["node"].as_str().unwrap_or("-"))
        };
        let mut tasks: Vec<_> =
            self.events("task-ended").iter().filter(|task| task["outcome"] == outcome).map(name).collect();
        tasks.sort();
        tasks
    }

    /// Stdout for a golden file: without run ids, times and lines that depend on speed or the cache.
    pub fn steady(&self) -> String {
        let is_time = |word: &str| {
            let digits = word.trim_end_matches(['s', 'm']);
            digits.len() < word.len() && word.starts_with(|c: char| c.is_ascii_digit())
        };
        let is_run = |word: &str| word.len() == 19 && word.split('-').map(str::len).eq([6, 6, 5]);
        let mut text = String::new();
        let mut is_slowest = false;
        for line in self.stdout.lines().filter(|line| !line.starts_with("note: compiling")) {
            is_slowest = line.starts_with("  slowest") || (is_slowest && line.starts_with("   "));
            for piece in line.split_inclusive([' ', '(', ')', ':', ',']).filter(|_| !is_slowest) {
                let word = piece.trim_end_matches([' ', '(', ')', ':', ',']);
                text += if is_run(word) {
                    "RUN"
                } else if is_time(word) {
                    "TIME"
                } else {
                    word
                };
                text += &piece[word.len()..];
            }
            text += if is_slowest { "" } else { "\n" };
        }
        text
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { arguments, status, stdout, stderr } = self;
        write!(f, "garboard {arguments} ended with {status:?}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
