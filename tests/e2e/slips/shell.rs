//! The shell that operators write: scripts stop at a failure, and a guard that can't tell lets nothing run.

use serde_json::json;

use super::{rewrite, site, steps};
use crate::harness::Project;

#[test]
fn run_and_then_stop_at_the_first_failing_command() {
    let (site, script) = (site(""), "cd /missing\ntouch x");
    let file = json!({ "path": "f", "content": "" });
    for step in [json!({ "name": "s", "run": script }), json!({ "name": "s", "file": file, "then": script })]
    {
        rewrite(&site, &steps(&[&step.to_string()]));
        site.project.run(&["apply"]).exits(1).says("/missing");
        assert!(!site.path("a", "x").exists());
    }
}

#[test]
fn a_scenario_and_a_grant_know_a_script_as_it_was_written() {
    let project = Project::new("");
    let scenario = r#"
use: builtin:steps
allow: { commands: [[sh, -c, "cd app; make"]] }
with: { steps: [{ name: s, run: cd app; make }] }
nodes: { a: {} }
commands: [{ shell: cd app; make }]
expect: { changes: { a: ["run sh -c 'cd app; make'"] }, every_run: ["*"], sweep: false }
"#;
    project.write("s.scenario.yaml", scenario);
    project.run(&["test"]).exits(0);
}

#[test]
fn a_guard_that_cannot_tell_fails_its_step() {
    let site = site("");
    site.write("a", "not-executable", "true\n");
    let apply = |unless: &str| {
        let step = json!({ "name": "s", "nodes": "a", "run": "echo >>ran", "unless": unless });
        rewrite(&site, &steps(&[&step.to_string()]));
        site.project.run(&["apply"])
    };
    for (unless, why) in [
        ("kill -9 $$", "killed"),
        ("if test -e x", "syntax error"),
        ("test -e 'x", "syntax error"),
        ("[ -e x", "syntax error"),
        ("[ 1 -eq ]", "malformed"),
        ("test -e a b c", "malformed"),
        ("[ a -eq 1 ]", "malformed"),
        ("[-e f ]", "malformed"),
        ("echo ${UNSET?}", "is not set"),
        ("./not-executable", "can't be executed"),
    ] {
        apply(unless).exits(1).says(why);
    }
    assert_eq!(site.read("a", "ran"), "");
    for unless in
        ["false", "grep -q x missing", "cd missing && true", "missing-tool --version", "[ '' -eq 1 ]"]
    {
        apply(unless).exits(0);
    }
    assert_eq!(site.read("a", "ran"), "\n".repeat(5));
}
