//! How `tools/setup` installs Debian's packages, with a stand-in for apt.

use std::process::{Command, Stdio};

use crate::harness::{Finished, Project, ROOT, Running};

/// A package is a program in `installed`. Installing `emulator` removes `backport`.
const APT: &str = r#"#!/bin/sh
case "$*" in
    *--simulate*emulator*) echo 'Remv backport [10.0]' ;;
    *--yes*emulator*) rm installed/backport; echo 7.2 >installed/emulator ;;
    *--yes*backport*) echo 7.2 >installed/backport ;;
esac
chmod +x installed/*
"#;

fn need(project: &Project, packages: &[&str]) -> Finished {
    project.write("apt", APT);
    project.write("installed/backport", "10.0\n");
    let script = r#"install -D apt bin/apt-get; chmod +x installed/*; PATH=$PWD/bin:$PWD/installed:$PATH
        . "$ROOT/tools/common.sh"; . "$ROOT/tools/setup.d/packages.sh"
        can_be_root() { :; }; as_root() { "$@"; }
        make_scratch; need_packages "$@""#;
    let mut command = Command::new("sh");
    command.args(["-euc", script, "setup"]).args(packages).env("ROOT", ROOT).current_dir(project.path(""));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    Running::start(command).finish()
}

#[test]
fn a_needed_package_that_apt_removes_is_installed_again() {
    let project = Project::new("");
    need(&project, &["emulator", "backport"]).exits(0).says("replacing backport");
    assert_eq!([project.read("installed/emulator"), project.read("installed/backport")], ["7.2\n", "7.2\n"]);
}

#[test]
fn no_other_package_is_removed() {
    let project = Project::new("");
    need(&project, &["emulator"]).exits(1).says("that would remove backport").says("apt-get install");
    assert_eq!(project.read("installed/backport"), "10.0\n");
    assert!(!project.has("installed/emulator"));
}

#[test]
fn a_package_that_is_known_by_a_path_is_installed_only_while_that_is_missing() {
    let project = Project::new("");
    let wanted = format!("{}=emulator", project.path("installed/emulator").display());
    need(&project, &[&wanted, "backport"]).exits(0).says("installing with apt: emulator");
    assert_eq!(project.read("installed/emulator"), "7.2\n");
    need(&project, &[&wanted, "backport"]).exits(0).never_says("installing");
}
