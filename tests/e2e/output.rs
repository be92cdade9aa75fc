//! What a pipe and a program get from a run, and its exit status.

use crate::harness::{Project, Running, put_with_mode};

const MOTD: &str = r#"{ name: motd, nodes: n1, file: { path: motd, content: "hello\nworld\n" } }"#;

#[test]
fn check_finds_drift_until_it_is_applied() {
    let project = Project::with_steps(&["n1"], &[MOTD]);
    project.run(&["plan", "--json"]).exits(0).counts([1, 0, 0]);
    project.run(&["plan", "--check"]).exits(3);
    assert!(!project.has("motd"));
    project.run(&["apply", "--json"]).exits(0).counts([1, 0, 0]);
    assert_eq!(project.read("motd"), "hello\nworld\n");
    project.run(&["plan", "--check", "--json"]).exits(0).counts([0, 1, 0]);
    project.run(&["apply", "--json"]).exits(0).counts([0, 1, 0]);
}

#[test]
fn json_tells_a_run_from_start_to_summary() {
    let run = Project::with_steps(&["n1"], &[MOTD]).run(&["apply", "--json"]).exits(0);
    let kinds = ["run-started", "stage-started", "task-started", "change", "task-ended", "summary"];
    let told: Vec<_> = run
        .lines()
        .iter()
        .map(|event| event["event"].clone())
        .filter(|kind| kinds.iter().any(|known| kind == known))
        .collect();
    assert_eq!(told, kinds, "{run}");
    assert_eq!(run.events("run-started")[0]["run"], run.summary()["run"]);
}

#[test]
fn a_plan_shows_diffs_and_commands() {
    let project = Project::with_steps(&["n1", "n2"], &[MOTD, "{ name: enrol, run: ./enrol --now }"]);
    project.write("motd", "hello\nthere\n");
    insta::assert_snapshot!(project.run(&["plan"]).exits(0).steady());
}

#[test]
fn a_failure_shows_its_stage_node_command_status_and_output() {
    let steps = [MOTD, "{ name: enrol, nodes: n1, run: ./enrol }", "{ name: later, run: touch later }"];
    let project = Project::with_steps(&["n1"], &steps);
    put_with_mode(project.path("enrol"), 0o755, "#!/bin/sh\necho 'no token' >&2\nexit 3\n");
    insta::assert_snapshot!(project.run(&["apply"]).exits(1).steady());
    assert!(!project.has("later"));
}

#[test]
fn a_command_cannot_steer_the_terminal() {
    let project = Project::with_steps(&["n1"], &["{ name: a, run: cat noise; exit 1 }"]);
    project.write("noise", "\x1b[2J\u{202e}\u{9b}\nDone in 1s: forged\n");
    for arguments in [&["apply"][..], &["apply", "--json"], &["exec", "--", "cat noise; exit 1"]] {
        let run = project.run(arguments).exits(1).says("forged");
        run.never_says("\x1b").never_says("\u{202e}").never_says("\u{9b}").never_says("\nDone in");
    }
}

#[test]
fn a_run_goes_on_quietly_when_its_reader_has_gone() {
    let project = Project::with_steps(&["n1"], &[MOTD, "{ name: last, run: echo >> runs }"]);
    for arguments in [&["apply"][..], &["apply", "--json"], &["inventory"], &["log"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = project.command(arguments);
        command.stdout(writer);
        assert_eq!(Running::start(command).finish().exits(0).stderr, "");
    }
    assert_eq!(project.read("runs"), "\n\n");
}
