//! The state and the notes are found again, whoever logs in.

use garboard_bed::sshd::Spec;

use super::set_steps;
use crate::harness::{Site, chmod, sudoer};

fn as_user(site: &Site, user: &str, state: &str) {
    set_steps(site, state, "{ steps: [{ name: look, run: exit 1, unless: ':' }] }");
    site.project.edit("ssh: {", &format!("ssh: {{ user: {user},"));
}

#[test]
fn roots_state_is_not_left_for_a_second_once_another_user_logs_in_needs_root() {
    // An earlier release closed the folder, so that only sudo can tell what is in it.
    for mode in [0o711, 0o700] {
        let site = Site::start([sudoer("n1")]);
        as_user(&site, "root", "state: { node: n1 }");
        site.project.run(&["apply"]).exits(0);
        chmod(site.notes("n1").join("_state"), mode);
        as_user(&site, "ops", "state: { node: n1 }");
        for command in ["apply", "status"] {
            site.project.run(&[command]).exits(2).says("root has it in").says("sudo: true");
        }
        assert!(!site.path("n1", ".garboard/_state").exists());
        as_user(&site, "ops", "state: { node: n1, sudo: true }");
        assert_eq!(site.colleague("garboard.yaml").status()["runs"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn nor_is_a_users_needs_root() {
    let site = Site::start([sudoer("n1")]);
    as_user(&site, "ops", "state: { node: n1 }");
    site.project.run(&["apply"]).exits(0);
    for (user, state) in [("root", "state: { node: n1 }"), ("ops", "state: { node: n1, sudo: true }")] {
        as_user(&site, user, state);
        site.project.run(&["apply"]).exits(2).says("another login has it in");
    }
}

#[test]
fn nor_is_one_in_a_home_that_the_next_login_does_not_know_needs_root() {
    let spec = Spec::new("n1").account("ops", "/bin/sh", None, &[]);
    let site = Site::start([spec.rc("[ ! -d other ] || export HOME=$PWD/other")]);
    as_user(&site, "ops", "state: { node: n1 }");
    site.project.run(&["apply"]).exits(0);
    site.project.run(&["exec", "--", "mkdir other"]).exits(0);
    site.project.run(&["apply"]).exits(2).says("another login has it in");
}

#[test]
fn a_login_with_no_home_keeps_its_follow_ups_needs_root() {
    let spec = Spec::new("n1").account("ops", "/bin/sh", None, &[]);
    let site = Site::start([spec.rc("[ -e has-home ] || export HOME=/nonexistent")]);
    let step =
        "{ name: config, file: { path: conf, content: x }, then: 'test -e has-home && echo >> ledger' }";
    set_steps(&site, "", &format!("{{ steps: [{step}] }}"));
    site.project.run(&["apply"]).exits(1).says("exited 1");
    assert_eq!(site.read("n1", "conf"), "x");
    set_steps(&site, "state: { node: n1 }", &format!("{{ steps: [{step}] }}"));
    site.project.run(&["apply"]).exits(2).says("no home");

    site.write("n1", "has-home", "");
    site.project.edit("state: { node: n1 }", "");
    site.project.run(&["apply"]).exits(0);
    assert_eq!(site.read("n1", "ledger"), "\n");
}

/// A user's run is killed in the `then` of a file that root's login would write too.
fn left_by_ops(then: &str) -> Site {
    let site = Site::start([sudoer("n1")]);
    let home = site.path("n1", "");
    let step = format!(
        "{{ name: config, file: {{ path: {}conf, content: x }}, then: 'cd; {then}' }}",
        home.display()
    );
    set_steps(&site, "", &format!("{{ steps: [{step}] }}"));
    site.under_way("n1", &["apply"]).kill();
    site.project.edit("ssh: {", "ssh: { user: root,");
    site
}

#[test]
fn another_logins_running_change_is_waited_for_needs_root() {
    let site = left_by_ops("UNTIL_GO; echo >> ledger");
    let mut next = site.project.spawn(&["apply"]);
    next.wait_for_output("waiting for a change");
    site.project.run(&["cancel"]).exits(1).says("another login is running");
    site.go("n1");
    next.finish().exits(0).says("has succeeded");
    assert_eq!(site.read("n1", "ledger"), "\n");
}

#[test]
fn and_its_follow_up_is_not_lost_needs_root() {
    let site = left_by_ops("touch started; test $(id -u) = 0 && echo >> ledger");
    site.project.run(&["apply"]).exits(4).says("another login noted it");
    site.project.run(&["reassign", "steps/config"]).exits(0);
    site.project.run(&["apply"]).exits(0);
    assert_eq!(site.read("n1", "ledger"), "\n");
    let mut left = std::fs::read_dir(site.notes("n1")).unwrap().flatten();
    assert!(left.all(|entry| entry.file_name() == "nodes"), "the flag is still there");
}

#[test]
fn a_login_that_has_dropped_its_follow_up_leaves_no_flag_needs_root() {
    let site = Site::start([sudoer("n1")]);
    set_steps(&site, "", "{ steps: [{ name: config, file: { path: conf, content: x }, then: exit 1 }] }");
    let flags = || std::fs::read_dir(site.notes("n1")).unwrap().count();
    site.project.run(&["apply"]).exits(1);
    assert_eq!(flags(), 1);
    site.project.run(&["drop", "steps/config"]).exits(0);
    assert_eq!(flags(), 0);
}
