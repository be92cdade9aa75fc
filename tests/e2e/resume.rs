//! A run is killed, cut off or interrupted in the middle of a change on a real sshd node.

use std::fs;

use rustix::fs::{Mode, OFlags};

use crate::harness::{Site, wait_until};

const SLOW: &str = "
- name: slow
  nodes: n1
  retries: 2
  calls:
    - { read: done, as: done }
    - { exec: 'echo began >> ledger; UNTIL_GO; touch done; echo ended >> ledger', label: enrol, check: true, unless: { result: done } }
- { name: later, nodes: n1, calls: [{ write: later, content: x }] }";

const ONCE: &str = "began\nended\n";

#[test]
fn the_next_run_waits_for_a_killed_runs_change_and_collects_it() {
    let site = Site::new(&["n1"], "", SLOW);
    let first = site.under_way("n1", &["apply"]);
    let killed = site.project.holder();
    first.kill();
    site.project.run(&["plan"]).exits(0).says(&format!("run {killed} is still making a change here"));

    let mut next = site.project.spawn(&["apply"]);
    next.wait_for_output("waiting for a change that an earlier run started: enrol");
    assert!(!site.path("n1", "later").exists());
    site.go("n1");
    let next = next.finish().exits(0).says(&format!("took the lock from run {killed}"));
    next.says(&format!("a change that run {killed} started has succeeded: enrol"))
        .says("1 changed, 1 unchanged");
    assert_eq!(site.read("n1", "ledger"), ONCE);

    let status = site.project.status();
    assert_eq!(
        (status["unfinished"].as_array().unwrap().len(), &status["next"]),
        (0, &"garboard plan".into())
    );
    site.project.run(&["apply"]).exits(0).never_says(&killed);
}

#[test]
fn a_change_that_failed_with_nobody_watching_is_reported() {
    let stages = "- { name: slow, nodes: n1, calls: [{ read: go, as: go }, { exec: 'UNTIL_GO; exit 9', unless: { result: go } }] }";
    let site = Site::new(&["n1"], "", stages);
    site.under_way("n1", &["apply"]).kill();
    site.go("n1");
    site.project.run(&["apply"]).exits(0).says("started exited 9");
    site.project.run(&["log"]).exits(0).says("started exited 9");
}

#[test]
fn a_change_outlives_its_connection() {
    let site = Site::new(&["n1"], "", SLOW);
    let mut running = site.under_way("n1", &["apply", "--json"]);
    let node = site.bed.node("n1");
    for _ in 0..2 {
        let logins = node.logins();
        node.cut().unwrap();
        running.wait_for("it logged in again", |_| node.logins() > logins);
    }
    site.go("n1");
    running.finish().exits(0).counts([2, 0, 0]);
    assert_eq!(site.read("n1", "ledger"), ONCE);
}

#[test]
fn a_node_that_stays_away_is_unknown_until_a_later_run_collects_it() {
    let site = Site::new(&["n1"], "", SLOW);
    let running = site.under_way("n1", &["apply"]);
    site.bed.node("n1").stop().unwrap();
    let run = running.finish().exits(1).says("may or may not have been made").says("(1 unknown)");
    run.says("Next, see what is still running: garboard status");
    let journal = site.project.run(&["log", "--json"]).exits(0);
    assert_eq!(journal.never_says("retry").events("change").len(), 1);

    site.go("n1");
    site.wait_for("n1", "ledger", "ended");
    site.bed.node("n1").start().unwrap();
    site.project.run(&["status"]).exits(0).says("Next, to finish what was begun: garboard apply");
    site.project.run(&["apply"]).exits(0).says("has succeeded: enrol");
    assert_eq!(site.read("n1", "ledger"), ONCE);
}

/// `UNTIL_GO` stands where the run is to be killed.
fn configured(between: &str, restart: &str) -> Site {
    let stages = format!(
        "
- {{ name: config, nodes: n1, calls: [{{ write: app.conf, content: new, owes: restart }}] }}
- {{ name: between, nodes: n1, calls: [{{ exec: '{between}' }}] }}
- name: restart
  nodes: n1
  calls:
    - {{ is_owed: restart, as: owed }}
    - {{ exec: '{restart}; echo restarted >> ledger', settles: restart, check: true, if: {{ result: owed }} }}"
    );
    Site::new(&["n1"], "", &stages)
}

#[test]
fn an_owed_restart_survives_a_kill_and_a_failure() {
    let site = configured("UNTIL_GO", "test -e fixed || exit 1");
    site.under_way("n1", &["apply"]).kill();
    site.go("n1");
    site.project.run(&["status"]).exits(0).says("owed: puppet/restart");
    site.project.run(&["plan", "--check", "--only", "restart"]).exits(3).says("echo restarted");
    site.project.run(&["apply"]).exits(1);
    site.write("n1", "fixed", "");
    for _ in 0..2 {
        site.project.run(&["apply"]).exits(0);
        assert_eq!(site.read("n1", "ledger"), "restarted\n");
    }
}

/// A pipe among the follow-ups holds the next run between reading them and reading the changes.
#[test]
fn a_restart_that_ends_just_as_the_next_run_looks_is_not_repeated() {
    let site = configured(":", "UNTIL_GO");
    site.under_way("n1", &["apply"]).kill();
    let notes = site.notes("n1").join("nodes/lab/n1");
    let pipe = notes.join("owed.zz");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());

    let next = site.project.spawn(&["apply"]);
    let mut writer = None;
    let is_read = || {
        writer =
            rustix::fs::open(&pipe, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok();
        writer.is_some()
    };
    wait_until(is_read, || "the next run to read the follow-ups".into());
    fs::remove_file(&pipe).unwrap();
    site.go("n1");
    let has_ended = |entry: fs::DirEntry| {
        !entry.file_name().to_string_lossy().starts_with("change.")
            || fs::read_to_string(entry.path()).unwrap().ends_with("\n0\n")
    };
    wait_until(|| fs::read_dir(&notes).unwrap().flatten().all(has_ended), || "the restart to end".into());
    drop(writer);
    next.finish().exits(0);
    assert_eq!(site.read("n1", "ledger"), "restarted\n");
}

#[test]
fn a_change_that_ends_the_connection_succeeds_and_the_run_waits_for_the_node() {
    let stages = "
- name: reboot
  nodes: n1
  calls:
    - { write: kernel, content: new, owes: reboot }
    - { exec: 'echo rebooted >> ledger; UNTIL_GO', ends_connection: true, settles: reboot }
    - { step: it is down }
    - { poll: { read: up }, what: the node to come back }
    - { is_owed: reboot, gives: false }
    - { write: after, content: x }";
    let site = Site::new(&["n1"], "", stages);
    let mut running = site.under_way("n1", &["apply", "--json"]);
    site.bed.node("n1").stop().unwrap();
    running.wait_for_output("the node to come back");
    site.go("n1");
    site.write("n1", "up", "");
    site.bed.node("n1").start().unwrap();
    running.finish().as_expected().exits(0).counts([1, 0, 0]);
    assert_eq!(site.read("n1", "ledger"), "rebooted\n");
    site.project.run(&["status"]).exits(0).never_says("owed").says("Next, to see what would change");
}

#[test]
fn ctrl_c_lets_the_change_end_with_either_transport() {
    for transport in ["builtin", "system"] {
        let site = Site::new(&["n1"], "", SLOW);
        site.project.edit("ssh: {", &format!("ssh: {{ transport: {transport},"));
        let mut running = site.under_way("n1", &["apply"]);
        running.press_ctrl_c();
        running.wait_for_output("Ctrl-C again leaves at once");
        site.go("n1");
        running
            .finish()
            .exits(1)
            .says("1 changed, 0 unchanged, 0 failed")
            .says("to carry on: garboard apply");
        assert_eq!((site.read("n1", "ledger").as_str(), site.path("n1", "later").exists()), (ONCE, false));
    }
}

#[test]
fn a_second_ctrl_c_leaves_the_change_to_the_next_run() {
    let site = Site::new(&["n1"], "", SLOW);
    let mut running = site.under_way("n1", &["apply"]);
    running.press_ctrl_c();
    running.wait_for_output("Ctrl-C again leaves at once");
    running.press_ctrl_c();
    running.finish().exits(1).says("still running on n1, for puppet/slow: enrol");

    // A run that only waits needs one Ctrl-C.
    let mut waiting = site.project.spawn(&["apply"]);
    waiting.wait_for_output("waiting for a change");
    waiting.press_ctrl_c();
    waiting.finish().exits(1).says("Interrupted");

    site.go("n1");
    site.project.run(&["apply"]).exits(0).says("has succeeded: enrol");
    assert_eq!(site.read("n1", "ledger"), ONCE);
}
