//! Bad input exits 2, says where it is, and touches nothing.

use crate::harness::Project;

const TOUCH: &str = "{ name: touch, run: touch touched }";

#[track_caller]
fn refused(project: &Project, arguments: &[&str], words: &[&str]) {
    let mut people = project.run(arguments).exits(2);
    let programs = project.run(&[&["--json"], arguments].concat()).exits(2).counts([0, 0, 0]);
    let error = &programs.summary()["error"];
    assert_eq!(error["code"], "invalid");
    for word in words {
        people = people.says(word);
        assert!(error["message"].as_str().unwrap().contains(word), "{word:?} is missing\n{programs}");
    }
    assert!(!project.has("touched") && !project.has(".garboard"), "{people}");
}

#[test]
fn a_wrong_command_line() {
    let project = Project::with_steps(&["here"], &[TOUCH]);
    refused(&project, &["aply"], &["aply", "apply"]);
    refused(&project, &["apply", "--node", "here"], &["--nodes"]);
    refused(&project, &["exec", "--timeout", "soon", "--", "true"], &["--timeout"]);
    refused(&project, &["apply", "-f", "prod.yaml"], &["prod.yaml"]);
}

#[test]
fn a_misspelt_key() {
    let project = Project::new("name: lab\nnodes:\n  here: { local: true }\nworkflow: []\n");
    refused(&project, &["apply"], &["garboard.yaml:4", "workflows"]);
}

#[test]
fn a_wrong_setting() {
    let project = Project::with_steps(&["here"], &[TOUCH, "{ name: b, run: 'true', sudo: maybe }"]);
    refused(&project, &["apply"], &["garboard.yaml:9", "sudo"]);
}

#[test]
fn a_missing_or_corrupt_module() {
    let project = Project::new("name: lab\nworkflows:\n  - use: ./site.wasm\n");
    refused(&project, &["apply"], &["garboard.yaml:3", "site.wasm"]);
    project.write("site.wasm", b"\0asm, but no more");
    refused(&project, &["apply"], &["garboard.yaml:3", "site.wasm"]);
    refused(&project, &["inspect", "site.wasm"], &["site.wasm"]);
    project.write("site.wasm", wat::parse_str("(component)").unwrap());
    refused(&project, &["stages"], &["site.wasm"]);
}

#[test]
fn an_unknown_stage_node_action_or_run() {
    let project = Project::with_steps(&["here"], &[TOUCH]);
    refused(&project, &["apply", "--only", "steps/tuch"], &["steps/tuch", "steps/touch"]);
    refused(&project, &["apply", "--nodes", "there"], &["there"]);
    refused(&project, &["exec", "--nodes", "there", "--", "touch", "touched"], &["there"]);
    refused(&project, &["run", "backup"], &["backup"]);
    refused(&project, &["log", "261225-112606-7kq2m"], &["261225-112606-7kq2m"]);
    refused(&project, &["trust", "there"], &["there"]);
}

#[test]
fn an_inventory_that_waits_for_a_stage() {
    let project =
        Project::new("name: lab\ninventory:\n  command: [touch, touched]\n  after: machines/create\n");
    refused(
        &project,
        &["apply"],
        &["garboard.yaml:4", "no stage, group or workflow is called `machines/create`"],
    );
}
