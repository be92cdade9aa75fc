//! What is particular to the Go SDK. Its module is guest-sdk/go/tests/module.

use std::{fs, path::PathBuf, process::Command};

use garboard_bed::sshd::output_of;
use serde_json::{Value, json};

use crate::harness::{CACHE, Project, built};

fn module() -> PathBuf {
    built("guest-sdk/go/tests/module")
}

fn project(with: &Value) -> Project {
    let workflow =
        json!({ "use": module(), "allow": "requested", "with": with, "limits": { "memory": "48MiB" } });
    Project::with_workflow(&workflow, "open \"sesame\"")
}

#[test]
fn settings_get_their_defaults_at_every_depth() {
    let project = project(&json!({
        "strict": false,
        "range": "10.0.0.0/8",
        "values": { "a": 7, "b": { "secret": "token" }, "c": "{\"$secret\":" },
        "steps": [{ "name": "one", "then": [{ "name": "two", "pause": "1.5s" }] }],
    }));
    project
        .run(&["apply"])
        .exits(0)
        .says("red 443 false 640 10.0.0.0/8 [{one 24h1m0s [{two 1.5s []}]}]")
        .says("not UTF-8: \u{fffd}")
        .says("waiting true failed")
        .says("one pauses for 24h1m0s");
    let filled: Value = serde_json::from_slice(&fs::read(project.path("filled.json")).unwrap()).unwrap();
    assert_eq!(filled, json!({ "a": "7", "b": "open \"sesame\"", "c": "{\"$secret\":" }));
}

#[test]
fn bad_settings_are_refused() {
    let steps = json!([{ "name": "one", "then": [{ "name": "two", "pose": "1s" }] }]);
    let by_schema = project(&json!({ "colour": "green", "port": 0, "mode": 644, "steps": steps }));
    by_schema
        .run(&["plan"])
        .exits(2)
        .says("`red` or `blue`")
        .says("minimum of 1")
        .says("`mode`")
        .says("steps.0.then.0.pose");
    project(&json!({ "range": "10.0.0.0/33" })).run(&["plan"]).exits(2).says("bad settings at /range");
}

#[test]
fn answers_from_the_host_are_collected() {
    project(&json!({})).run(&["run", "churn"]).exits(0).says("collected: true");
}

#[test]
fn a_runtime_error_names_its_line() {
    project(&json!({})).run(&["run", "overrun"]).exits(1).says("index out of range").says("main.go:");
}

/// tools/lint can't, since only garboard makes the bindings.
#[test]
fn go_vet_passes() {
    for module in [module(), built("tests/conformance/go"), built("examples/modules/registry-mirror")] {
        let mut vet = Project::new("").with_toolchains(Command::new("go"));
        vet.args(["vet", "-trimpath", "./...", "garboard", "garboard/ops", "garboard/internal/..."]);
        vet.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("GOWORK", "off")]);
        // Garboard's builds have compiled Go's standard library there.
        vet.env("GOCACHE", format!("{CACHE}/toolchains/go/build"));
        output_of(vet.current_dir(module.parent().unwrap())).unwrap();
    }
}
