//! A module's source that was written for a release still builds, and passes its own tests.

use std::process::{Command, Stdio};

use super::{Release, copy};
use crate::harness::{Project, Running};

/// A copy of each release's module, built and tested as its author would.
fn built_and_tested(language: &str) -> Vec<Project> {
    let test = |release: &Release| {
        let project = Project::new("");
        copy(&release.path("modules").join(language), &project.path(""));
        Running::start(project.with_toolchains(project.command(&["build"]))).finish_building().exits(0);
        project.run(&["test"]).exits(0).says("1 passed");
        project
    };
    let all = Release::all();
    let projects: Vec<_> = all.iter().filter(|release| release.path("modules").exists()).map(test).collect();
    assert!(!projects.is_empty());
    projects
}

#[test]
fn rust_builds_and_passes_its_scenario_and_its_tests_on_the_kit() {
    for project in built_and_tested("rust") {
        let mut cargo = Command::new("cargo");
        cargo.env_clear();
        let mut cargo = project.with_toolchains(cargo);
        cargo.args(["test", "--test", "clock"]).current_dir(project.path(""));
        cargo.env("CARGO_INCREMENTAL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo.stdout(Stdio::piped()).stderr(Stdio::piped());
        Running::start(cargo).finish_building().exits(0).says("test result: ok.").never_says(" 0 passed");
    }
}

#[test]
fn python_builds_and_passes_its_scenario() {
    built_and_tested("python");
}

#[test]
fn typescript_builds_and_passes_its_scenario() {
    built_and_tested("typescript");
}

#[test]
fn go_builds_and_passes_its_scenario() {
    built_and_tested("go");
}

#[test]
fn c_builds_and_passes_its_scenario() {
    built_and_tested("c");
}
