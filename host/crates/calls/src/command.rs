//! Commands, as wit/exec.wit documents them.

use std::time::Duration;

use crate::{Intent, Value};

/// How much of the end of an uncaptured output is kept.
pub const TAIL_BYTES: usize = 16 * 1024;
/// Is shown, as one piece of stderr, in place of output that the node no longer has.
pub const OUTPUT_GAP: &[u8] = b"\n[some output is left out: it came too fast, or the connection was lost]\n";

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Place {
    Node(String),
    /// The operator's machine, through `process`.
    #[default]
    Operator,
    Pod {
        namespace: String,
        pod: String,
        container: Option<String>,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Capture {
    #[default]
    Tail,
    Whole,
    Secret,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Command {
    pub place: Place,
    pub argv: Vec<String>,
    pub intent: Intent,
    pub sudo: bool,
    pub env: Vec<(String, Value)>,
    pub stdin: Option<Value>,
    pub cwd: Option<String>,
    pub timeout: Option<Duration>,
    pub check: bool,
    pub capture: Capture,
    pub show_output: bool,
    /// The shown output is what the operator wants: no limit holds for it, and a gap in it is an error.
    pub show_all: bool,
    pub scratch_files: Vec<(String, Value)>,
    pub label: Option<String>,
    pub owes: Vec<String>,
    pub settles: Vec<String>,
    pub ends_connection: bool,
    pub with_kubeconfig: bool,
    /// Variables, each with the node whose options for `ssh` it gets.
    pub ssh_options: Vec<(String, String)>,
}

impl Command {
    /// The names of all that it sets.
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        let values = self.env.iter().chain(&self.scratch_files).map(|(name, _)| name);
        values.chain(self.ssh_options.iter().map(|(name, _)| name))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Output {
    pub status: i32,
    pub stdout: Value,
    pub stderr: Vec<u8>,
    pub withheld: bool,
}

/// The argv as summaries, grants and scenarios know it. To them `sh -c -e SCRIPT`, which stops at its
/// first failing command, is `sh -c SCRIPT`.
pub fn known_argv(argv: &[String]) -> Vec<String> {
    let mut known = argv.to_vec();
    if matches!(argv, [shell, c, e, _, ..] if matches!(&**shell, "sh" | "/bin/sh") && c == "-c" && e == "-e")
    {
        known.remove(2);
    }
    known
}
