//! Output arrives whole, or the command says that it didn't.

use std::fs::File;

use super::site;
use crate::harness::Project;

#[test]
fn exec_shows_all_of_a_large_output_and_of_a_long_line() {
    let line = "head -c 40000000 /dev/zero | tr '\\0' x | fold -w 200000";
    let run = site("").project.run(&["exec", "--nodes", "a", "--", line]);
    assert_eq!((run.status, run.stdout.matches('x').count()), (Some(0), 40_000_000), "{}", run.stderr);
}

#[test]
fn exec_stops_a_line_at_its_first_failing_command() {
    let site = site("");
    site.project.run(&["exec", "--nodes", "a", "--", "cd /missing; touch x"]).exits(1);
    assert!(!site.path("a", "x").exists());
}

#[test]
fn a_failure_shows_the_end_of_its_one_long_line() {
    for length in [6_000, 60_000] {
        let script = format!("printf '%{length}s' '' | tr ' ' x >&2; echo ' no' room >&2; exit 1");
        let step = serde_json::json!({ "name": "s", "nodes": "a", "run": script });
        let site = site(&format!("workflows: [{{ use: builtin:steps, with: {{ steps: [{step}] }} }}]"));
        site.project.run(&["apply"]).exits(1).says("xx no room");
    }
}

#[test]
fn output_that_cannot_be_written_fails_any_command() {
    let project = Project::with_steps(&["here"], &["{ name: a, run: 'true' }"]);
    for line in ["plan --markdown", "plan --check", "apply --json", "stages", "schema", "log", "--help"] {
        let mut command = project.command(&line.split(' ').collect::<Vec<_>>());
        let ended = command.stdout(File::create("/dev/full").unwrap()).output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.code() == Some(1) && said.contains("writing to stdout"), "{line}: {said}");
    }
    project.run(&["plan", "--junit", "/dev/full"]).exits(1).says("--junit");
}
