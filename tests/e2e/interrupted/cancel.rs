//! A command that is still running is found, and is waited for or ended.

use std::{fs, io::Read};

use garboard_bed::sshd::Spec;
use rustix::process::{Pid, Signal, kill_process};

use super::set_steps;
use crate::harness::{Site, sudoer, wait_until};

fn enrolling(spec: Spec, options: &str) -> Site {
    let site = Site::start([spec]);
    let run = "echo $PPID > watcher; echo $$ > pid; echo began >> ledger; UNTIL_GO; touch done";
    set_steps(
        &site,
        "",
        &format!("{{ steps: [{{ name: enrol, run: '{run}', unless: test -e done, {options} }}] }}"),
    );
    site
}

fn kill_watcher(site: &Site) {
    let watcher = Pid::from_raw(site.read("n1", "watcher").trim().parse().unwrap()).unwrap();
    kill_process(watcher, Signal::KILL).unwrap();
}

fn is_running(site: &Site) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", site.read("n1", "pid").trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_command_is_waited_for_though_its_watcher_was_killed_or_its_node_renamed() {
    for is_renamed in [false, true] {
        let site = enrolling(Spec::new("n1"), "");
        site.under_way("n1", &["apply"]).kill();
        if is_renamed {
            site.project.edit("  n1: {}", "  n2: { address: n1 }")
        } else {
            kill_watcher(&site)
        }
        site.project.run(&["status"]).exits(0).says("still running");
        let mut next = site.project.spawn(&["apply"]);
        next.wait_for_output("waiting for a change");
        site.go("n1");
        next.finish().exits(0);
        assert_eq!(site.read("n1", "ledger"), "began\n");
    }
}

#[test]
fn its_timeout_still_holds() {
    let site = enrolling(Spec::new("n1"), "timeout: 3s");
    let running = site.under_way("n1", &["apply"]);
    kill_watcher(&site);
    running.finish().exits(1);
    assert!(!is_running(&site));
}

fn cancel_frees_the_run_that_waits(site: &Site) {
    site.under_way("n1", &["apply"]).kill();
    site.write("n1", "done", "");
    let mut next = site.project.spawn(&["apply"]);
    next.wait_for_output("garboard cancel");
    site.project.run(&["cancel"]).exits(0).says("ended: n1").says("echo began");
    assert!(!is_running(site));
    next.finish().exits(0).says("exited 143");
    site.project.run(&["cancel"]).exits(0).says("No change is running");
}

#[test]
fn cancel_ends_a_change_that_a_run_waits_for() {
    cancel_frees_the_run_that_waits(&enrolling(Spec::new("n1"), ""));
}

#[test]
fn cancel_ends_one_of_roots_needs_root() {
    cancel_frees_the_run_that_waits(&enrolling(sudoer("n1"), "sudo: true"));
}

#[test]
fn cancel_ends_one_whose_note_names_only_its_watcher() {
    let site = enrolling(Spec::new("n1"), "");
    site.under_way("n1", &["apply"]).kill();
    let notes = fs::read_dir(site.notes("n1").join("nodes/lab/n1")).unwrap().flatten();
    let named = notes.map(|note| note.path()).find(|path| path.extension().is_some_and(|end| end == "pid"));
    fs::remove_file(named.unwrap()).unwrap();
    site.project.run(&["cancel", "--nodes", "n1"]).exits(0).says("ended: n1");
    assert!(!is_running(&site));
}

#[test]
fn ctrl_c_ends_the_commands_of_an_exec() {
    for presses in [1, 2] {
        let site = enrolling(Spec::new("n1"), "");
        let mut running =
            site.under_way("n1", &["exec", "--", "echo $$ > pid; touch started; tail -f started"]);
        running.press_ctrl_c();
        if presses == 2 {
            running.wait_for_output("stopping");
            running.press_ctrl_c();
        }
        running.finish().exits(1);
        wait_until(|| !is_running(&site), || "the command to end".into());
        site.project.run(&["exec", "--", "true"]).exits(0);
    }
}

#[test]
fn the_lease_is_renewed_while_the_reader_of_stdout_pauses() {
    // More nodes than Garboard has threads, each with more to say than it holds back.
    let site = Site::start(["n1", "n2", "n3", "n4", "n5", "n6"].map(Spec::new));
    set_steps(&site, "", "{ steps: [] }");
    let mut child = site.project.command(&["exec", "--", "seq 60000"]).spawn().unwrap();
    let renewed = || {
        let held = fs::read_dir(site.project.path(".garboard/lab/lock")).ok()?.next()?.ok()?;
        held.metadata().ok()?.modified().ok()
    };
    wait_until(|| renewed().is_some(), || "the lock".into());
    let taken = renewed();
    wait_until(|| renewed() > taken, || "the lease to be renewed".into());
    let mut output = String::new();
    child.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(output.matches("| 60000\n").count(), 6);
}
