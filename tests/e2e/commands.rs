//! The commands other than `apply`, `run` and `plan`.

use std::process::Command;

use garboard_bed::sshd::{Bed, output_of};
use serde_json::json;

use crate::harness::Project;

#[test]
fn the_version_names_the_wit() {
    Project::new("").run(&["--version"]).exits(0).says("garboard:workflow@1.0.0");
}

#[test]
fn inventory_lists_nodes_in_natural_order() {
    let project = Project::new(
        "name: lab
nodes:
  wk-10: { address: 192.0.2.10, groups: [worker], ssh: { port: 2222, user: ops } }
  wk-2: { address: 192.0.2.2, groups: [worker], labels: { disk: ssd }, ssh: false }
",
    );
    insta::assert_snapshot!(project.run(&["inventory"]).exits(0).stdout);
    let nodes = &project.run(&["inventory", "--json"]).exits(0).lines()[0]["nodes"];
    let facts =
        |index: usize| ["name", "address", "groups", "labels", "ssh"].map(|key| nodes[index][key].clone());
    assert_eq!(json!(facts(0)), json!(["wk-2", "192.0.2.2", ["worker"], { "disk": "ssd" }, false]));
    assert_eq!(facts(1)[4], json!({ "port": 2222, "user": ["ops"] }));
}

#[test]
fn stages_lists_the_pipeline_and_runs_nothing() {
    let project =
        Project::with_steps(&["n1"], &["{ name: b, nodes: n1, run: touch b }", "{ name: a, run: touch a }"]);
    let stages = &project.run(&["stages", "--json"]).exits(0).lines()[0]["stages"];
    assert_eq!([&stages[0]["name"], &stages[1]["name"]], ["steps/b", "steps/a"]);
    project.run(&["stages"]).exits(0).says("steps/b  n1");
    assert!(!project.has("a") && !project.has(".garboard"));
}

#[test]
fn inspect_needs_no_environment() {
    let project = Project::new("not an environment");
    let shown = project.run(&["inspect", "builtin:steps"]).exits(0);
    shown.says("apply").says("steps[].unless").says("allow:").says("could learn any secret");
    let document = &project.run(&["inspect", "builtin:steps", "--json"]).exits(0).lines()[0];
    assert_eq!(document["name"], "steps");
    assert!(document["settings"]["properties"]["steps"].is_object(), "{document}");
}

/// Its workflow can't be loaded, which `exec` must not mind.
fn two_nodes() -> Project {
    Project::new(
        "name: lab
nodes:
  n1: { local: true }
  n2: { local: true }
  api: { address: 192.0.2.1, ssh: false }
workflows: [{ use: ./missing.wasm }]
",
    )
}

#[test]
fn exec_passes_arguments_unchanged_to_each_node_with_a_shell() {
    let run = two_nodes().run(&["exec", "--", "printf", "%s\\n", "$HOME 'x'"]).exits(0);
    let mut lines: Vec<_> = run.stdout.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["n1 | $HOME 'x'", "n2 | $HOME 'x'"], "{run}");
}

#[test]
fn exec_takes_one_word_as_a_line_of_shell() {
    let run = two_nodes().run(&["exec", "--nodes", "n2", "--", "echo a | tr a b"]).exits(0);
    assert_eq!(run.stdout, "n2 | b\n");
}

#[test]
fn exec_shows_a_shared_failure_once_and_is_journalled() {
    let project = two_nodes();
    let run = project.run(&["exec", "--", "exit 7"]).exits(1).says("on n1, n2");
    assert_eq!(run.stdout.matches("status:  7").count(), 1, "{run}");
    project.run(&["log"]).exits(0).says("garboard exec -- 'exit 7'").says("status 7");
}

#[test]
fn exec_ends_a_command_at_its_timeout() {
    let run = two_nodes().run(&["exec", "--json", "--nodes", "n1", "--timeout", "1s", "--", "sleep", "200"]);
    assert_eq!(run.exits(1).events("task-ended")[0]["error"]["code"], "timeout");
}

#[test]
fn status_and_log_tell_of_a_failed_run() {
    let project = Project::with_steps(&["n1"], &["{ name: enrol, run: test -e token }"]);
    project.run(&["status"]).exits(0).says("Lock: free").says("no run yet");
    let run = project.run(&["apply", "--json", "--only", "steps/enrol"]).exits(1).summary()["run"].clone();
    let run = run.as_str().unwrap();
    let status = project.run(&["status"]).exits(0).says(run).says("steps/enrol: failed");
    status.says("begun: garboard apply --only steps/enrol");
    project.run(&["log", run]).exits(0).says("Failed: steps/enrol on n1").says("test -e token");
    let entries = project.run(&["log", "--json"]).exits(0).lines();
    assert_eq!(entries[0]["record"]["began"]["run"], run);
}

#[test]
fn trust_accepts_a_new_host_key_only_with_the_right_fingerprint() {
    let bed = Bed::with_nodes(["n1"]).unwrap();
    let config = bed.ssh_config().display().to_string();
    let project =
        Project::new(&format!("name: lab\nssh: {{ config: {config} }}\nnodes:\n  n1: {{ address: n1 }}\n"));
    project.run(&["exec", "--", "echo", "hello"]).exits(0).says("n1 | hello");

    bed.node("n1").rekey().unwrap();
    project.run(&["exec", "--", "true"]).exits(1).says("garboard trust n1");
    project.run(&["trust", "n1", "--fingerprint", "SHA256:other"]).exits(1).says("nothing was changed");
    project.run(&["exec", "--", "true"]).exits(1);

    let listed =
        output_of(Command::new("ssh-keygen").arg("-lf").arg(bed.node("n1").host_key("ed25519"))).unwrap();
    let fingerprint = listed.split(' ').nth(1).unwrap();
    project.run(&["trust", "n1", "--fingerprint", fingerprint]).exits(0).says("is now trusted").says("was: ");
    project.run(&["exec", "--", "true"]).exits(0);
    project.run(&["trust", "n1"]).exits(0).says("trusted already");
}
