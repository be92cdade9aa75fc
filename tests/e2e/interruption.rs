//! Signals, and the lock as the command line shows it.

use rustix::process::Signal;

use crate::harness::{Project, Running, UNTIL_GO, wait_until};

/// An apply that is in the middle of its first change.
fn under_way() -> (Project, Running) {
    let slow = format!("{{ name: slow, run: '{UNTIL_GO}; echo >> ended', unless: test -e ended }}");
    let project = Project::with_steps(&["n1"], &[&slow, "{ name: later, run: touch later }"]);
    let mut running = project.spawn(&["apply", "--json"]);
    running.wait_for("its change started", |_| project.has("started"));
    (project, running)
}

#[test]
fn the_first_signal_lets_a_change_end_and_starts_no_more() {
    for interrupt in [Running::press_ctrl_c, |running: &Running| running.signal(Signal::TERM)] {
        let (project, mut running) = under_way();
        interrupt(&running);
        running.wait_for_output("stopping");
        project.write("go", "");
        let run = running.finish().exits(1).counts([1, 0, 0]);
        assert_eq!(run.summary()["interrupted"], true);
        assert!(project.has("ended") && !project.has("later"));
    }
}

#[test]
fn the_second_leaves_at_once_and_says_what_is_still_running() {
    let (project, mut running) = under_way();
    running.press_ctrl_c();
    running.wait_for_output("stopping");
    running.press_ctrl_c();
    let run = running.finish().exits(1).says("still running on n1, for steps/slow");
    assert_eq!(
        [&run.summary()["interrupted"], &run.summary()["unknown"]],
        [&serde_json::json!(true), &serde_json::json!(1)]
    );
    project.run(&["status"]).exits(0).says("still running").says("never ended");

    project.write("go", "");
    wait_until(|| project.has("ended"), || "the change to end by itself".into());
    project.run(&["apply", "--json"]).exits(0).counts([1, 1, 0]);
    assert_eq!(project.read("ended"), "\n");
}

#[test]
fn a_second_run_exits_4_until_the_first_is_unlocked() {
    let (project, running) = under_way();
    let status = &project.run(&["status", "--json"]).exits(0).lines()[0];
    let holder = status["holder"]["run"].as_str().unwrap();
    project.run(&["apply"]).exits(4).says(holder);
    assert_eq!(project.run(&["apply", "--json"]).exits(4).summary()["error"]["code"], "waiting");

    project.run(&["unlock", "261225-112606-7kq2m"]).exits(2).says(holder);
    project.run(&["unlock", holder]).exits(0).says("refused on n1");
    project.write("go", "");
    running.finish().exits(1);
    assert!(!project.has("later"));
    project.run(&["apply"]).exits(0);
}
