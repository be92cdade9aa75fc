//! The disruption limit holds across runs.

use std::fs;

use garboard_bed::sshd::Spec;

use super::set_steps;
use crate::harness::Site;

const PLANES: [&str; 3] = ["cp-1", "cp-2", "cp-3"];

/// Each node's `down` and `up` go in one ledger. Only cp-2 takes any time, until it is let go.
fn planes(settings: &str) -> Site {
    let site = Site::start(PLANES.map(|name| Spec::new(name).env("NAME", name)));
    let ledger = site.bed.dir().join("ledger");
    let note = |word| format!("echo {word} $NAME >> {}", ledger.display());
    set_steps(&site, "", &settings.replace("DOWN", &note("down")).replace("UP", &note("up")));
    site.go("cp-1");
    site.go("cp-3");
    site
}

/// The nodes in the order in which they went down, once it is seen that no two were down together.
#[track_caller]
fn turns(site: &Site) -> String {
    let ledger = fs::read_to_string(site.bed.dir().join("ledger")).unwrap();
    let (mut down, mut turns) = (None, Vec::new());
    for (word, node) in ledger.lines().map(|line| line.split_once(' ').unwrap()) {
        assert!(down.is_none_or(|down| down == node), "two nodes were down together:\n{ledger}");
        down = (word == "down").then_some(node);
        turns.extend(down);
    }
    turns.join(" ")
}

const RESTART: &str = "{ steps: [{ name: config, disruptive: true, file: { path: conf, content: one }, \
                       then: 'DOWN; UNTIL_GO; UP' }] }";

#[test]
fn a_restart_that_a_killed_run_left_running_counts_against_the_limit() {
    for (arguments, rename, is_colleague, expected) in [
        (&["apply"][..], false, false, "cp-1 cp-2 cp-2 cp-1 cp-3"),
        (&["apply", "--nodes", "cp-1"], false, false, "cp-1 cp-2 cp-1"),
        (&["apply"], true, false, "cp-1 cp-2 cp-2 cp-1 cp-3"),
        // With a state of their own, a colleague has only the nodes' notes to go by.
        (&["apply", "--nodes", "cp-3"], false, true, "cp-1 cp-2 cp-3"),
    ] {
        let site = planes(RESTART);
        site.under_way("cp-2", &["apply"]).kill();
        assert_eq!(site.project.status()["nodes"][1]["disrupted"], "steps/config");
        site.project.edit("content: one", "content: two");
        if rename {
            site.project.edit("name: config", "name: settings");
        }
        let colleague = site.colleague("garboard.yaml");
        let mut next = if is_colleague { &colleague } else { &site.project }.spawn(arguments);
        next.wait_for_output("cp-2: waiting for a change");
        assert_eq!(turns(&site), "cp-1 cp-2");
        site.go("cp-2");
        next.finish().exits(0);
        assert_eq!(turns(&site), expected);
        assert_eq!(site.project.status()["nodes"][1].get("disrupted").is_some(), is_colleague);
    }
}

const PATCH: &str = "{ rolling: { patch: 1 }, steps: [\
    { name: stop, group: patch, disruptive: true, run: 'DOWN' }, \
    { name: work, group: patch, run: 'UNTIL_GO' }, \
    { name: start, group: patch, run: 'UP' }] }";

/// No change is running any more, and cp-2 is still stopped.
fn stopped_part_way() -> Site {
    let site = planes(PATCH);
    site.under_way("cp-2", &["apply"]).kill();
    site.go("cp-2");
    site
}

#[test]
fn a_node_that_was_left_part_way_through_its_group_goes_first() {
    let site = stopped_part_way();
    site.project.run(&["status"]).exits(0).says("counts as disrupted, until steps/patch ends there");
    site.project.run(&["apply"]).exits(0);
    assert_eq!(turns(&site), "cp-1 cp-2 cp-2 cp-1 cp-3");
    site.project.run(&["status"]).exits(0).never_says("disrupted");
}

#[test]
fn no_other_is_disrupted_until_that_node_is_finished_or_dropped() {
    for hint in
        [&["apply", "--nodes", "cp-2"][..], &["drop", "--disruption", "steps/patch", "--nodes", "cp-2"]]
    {
        let site = stopped_part_way();
        let refused = site.project.run(&["apply", "--nodes", "cp-3"]).exits(4);
        assert!(
            refused.stdout.split_whitespace().collect::<Vec<_>>().join(" ").contains(&hint.join(" ")),
            "{refused}"
        );
        assert_eq!(turns(&site), "cp-1 cp-2");
        site.project.run(hint).exits(0);
        site.project.run(&["apply", "--nodes", "cp-3", "--json"]).exits(0).counts([3, 0, 0]);
    }
}

#[test]
fn a_node_whose_restart_failed_goes_first_and_holds_up_no_narrower_run() {
    let site = planes(&RESTART.replace("UNTIL_GO", "test -e go || exit 1"));
    site.project.run(&["apply"]).exits(1);
    site.project.edit("content: one", "content: two");
    site.project.run(&["apply"]).exits(1);
    assert_eq!(turns(&site), "cp-1 cp-2 cp-2");
    site.project.run(&["apply", "--nodes", "cp-1"]).exits(0);
}

#[test]
fn a_control_plane_that_does_not_answer_counts_against_the_limit() {
    let site = planes(RESTART);
    site.bed.node("cp-3").stop().unwrap();
    site.project.run(&["apply"]).exits(1).says("cp-1 is not disrupted while cp-3 can't be reached");
    assert!(!site.path("cp-1", "conf").exists());
}

#[test]
fn the_wait_for_an_earlier_change_is_no_steps_time() {
    let site = Site::start([Spec::new("n1")]);
    let steps = "{ steps: [{ name: quick, timeout: 1s, file: { path: a, content: x } }, \
                 { name: slow, run: 'UNTIL_GO', unless: test -e go }] }";
    set_steps(&site, "", steps);
    site.under_way("n1", &["apply"]).kill();
    let mut next = site.project.spawn(&["apply"]);
    next.wait_for_output("waiting for a change");
    // The step's timeout, and the five seconds that a module has to report it.
    std::thread::sleep(std::time::Duration::from_secs(7));
    site.go("n1");
    next.finish().exits(0);
}

#[test]
fn a_restart_that_failed_with_nobody_watching_holds_the_others_up() {
    let site = planes(&RESTART.replace("UNTIL_GO", "UNTIL_GO; test ! -e broken || exit 1"));
    site.under_way("cp-2", &["apply"]).kill();
    site.write("cp-2", "broken", "");
    site.go("cp-2");
    site.project.edit("content: one", "content: two");
    for _ in 0..2 {
        site.project.run(&["apply", "--nodes", "cp-1"]).exits(4).says("may still be down");
    }
    assert_eq!(turns(&site), "cp-1 cp-2");
}

#[test]
fn an_earlier_stage_does_not_disrupt_others_while_a_later_one_has_a_node_down() {
    let first = "{ name: first, disruptive: true, file: { path: first, content: one }, \
                 then: 'test $NAME = cp-2 || { DOWN; UP; }' }, ";
    let site =
        planes(&RESTART.replace("UNTIL_GO", "test -e go || exit 1").replace("[", &format!("[{first}")));
    site.project.run(&["apply"]).exits(1);
    site.project.edit("path: first, content: one", "path: first, content: two");
    site.go("cp-2");
    site.project.run(&["apply"]).exits(4).says("may still be down");
    site.project.run(&["apply", "--nodes", "cp-2"]).exits(0);
    site.project.run(&["apply"]).exits(0);
    assert_eq!(turns(&site), "cp-1 cp-3 cp-1 cp-2 cp-2 cp-1 cp-3 cp-3");
}

#[test]
fn that_node_goes_first_after_a_part_of_its_group_a_rename_or_a_destructive_step() {
    let between: [fn(&Site); 3] = [
        |site| drop(site.project.run(&["apply", "--only", "work", "--nodes", "cp-2"]).exits(0)),
        |site| site.project.edit("  cp-2: {}", "  cp-b: { address: cp-2 }"),
        |site| site.project.edit("steps: [", "steps: [{ name: format, destructive: true, run: ':' }, "),
    ];
    for between in between {
        let site = stopped_part_way();
        between(&site);
        site.project.run(&["apply", "--yes"]).exits(0);
        assert_eq!(turns(&site), "cp-1 cp-2 cp-2 cp-1 cp-3");
    }
}

#[test]
fn a_stage_that_takes_one_node_at_a_time_waits_too() {
    let site = planes(&RESTART.replace("disruptive: true", "concurrency: 1"));
    site.under_way("cp-2", &["apply"]).kill();
    site.project.edit("content: one", "content: two");
    let mut next = site.project.spawn(&["apply"]);
    next.wait_for_output("cp-2: waiting for a change");
    site.go("cp-2");
    next.finish().exits(0);
    assert_eq!(turns(&site), "cp-1 cp-2 cp-1 cp-2 cp-3");
}

#[test]
fn a_batch_that_asks_for_more_places_than_are_left_is_refused() {
    let stages = "
- name: patch
  group: roll
  nodes: all
  calls:
    - { poll: { read: turn }, what: its turn, interval: 20 }
    - { disrupt: { request: /node/name } }
    - { exec: 'touch ../../n3/home/turn; UNTIL_GO' }";
    let site = Site::new(&["n1", "n2", "n3"], "disruption: { workers: 2 }", stages);
    site.project.append("      rolling: [{ group: roll, batch: 2 }]\n");
    site.write("n1", "turn", "");
    site.under_way("n1", &["apply", "--nodes", "n1"]).kill();
    fs::remove_file(site.path("n3", "turn")).unwrap();
    site.write("n2", "turn", "");
    ["n1", "n2", "n3"].iter().for_each(|node| site.go(node));
    site.project.run(&["apply", "--nodes", "n2,n3"]).exits(4).says("n3 is not disrupted while n1");
}
