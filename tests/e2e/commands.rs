//! The commands other than `apply`, `run` and `plan`.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, process::Command};

use garboard_bed::sshd::{SshNodes, output_of};
use serde_json::json;

use crate::harness::{Project, Running};

#[test]
fn the_version_names_the_wit() {
    Project::new("").run(&["--version"]).exits(0).says("garboard:workflow@1.1.0");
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
    project.run(&["stages", "--skip", "b"]).exits(0).says("steps/a").never_says("steps/b");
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

#[test]
fn inspect_shows_the_role_of_nodes_that_a_module_computes() {
    let project = Project::new("");
    let shown = project.run(&["inspect", "builtin:kubeadm"]).exits(0).never_says("(none)");
    let row = shown.stdout.lines().find(|line| line.trim_start().starts_with("join-workers")).unwrap();
    assert_eq!(row.split_whitespace().nth(1), Some("worker"), "{shown}");
    for name in ["builtin:talos", "builtin:gitops"] {
        let document = project.run(&["inspect", name, "--json"]).exits(0).lines().remove(0);
        assert!(document["actions"][0]["stages"][0].is_object(), "{}", document["actions"]);
    }
    project.run(&["--json", "inspect", "builtin:steps", "--markdown"]).exits(2).says("choose one");
    project.run(&["inspect", "kubeadm"]).exits(2).says("did you mean `builtin:kubeadm`?");
}

#[test]
fn inspect_builds_nothing_unless_told_to() {
    let project = Project::new("");
    project.write("theirs/module.c", "");
    project.run(&["inspect", "theirs"]).exits(2).says("outside the sandbox; add --build");
    assert!(!project.has("theirs/.build"));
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
    assert_eq!([&entries[0]["event"], &entries[0]["run"]], ["began", run]);
    assert!(entries.iter().all(|entry| entry["at"].is_string()), "{entries:?}");
    let log = project.run(&["log", "--json", &run[14..]]).exits(0).counts([0, 0, 1]);
    let (change, ended) = (&log.events("change")[0], &log.events("change-ended")[0]);
    assert_eq!(json!([ended["id"], ended["outcome"], ended["status"]]), json!([change["id"], "exited", 1]));

    let status = project.status();
    let (last_run, node) = (&status["runs"][0], &status["nodes"][0]);
    assert_eq!(json!([last_run["state"], last_run["summary"]["failed"]]), json!(["ended", 1]));
    assert_eq!(json!([node["name"], node["last"]["outcome"], node["changes"]]), json!(["n1", "failed", []]));
    let unasked = project.run(&["status", "--json", "--journal-only"]).exits(0).lines().remove(0);
    assert!(unasked["nodes"][0]["changes"].is_null());
}

#[test]
fn status_stops_suggesting_a_failed_action_once_another_has_run() {
    let project = Project::with_steps(
        &["n1"],
        &["{ name: a, run: 'true' }", "{ name: b, action: reset, run: 'false' }"],
    );
    project.run(&["run", "reset", "--yes"]).exits(1);
    project.run(&["exec", "--", "true"]).exits(0);
    assert_eq!(project.status()["next"], "garboard run reset");
    project.run(&["apply"]).exits(0);
    assert_eq!(project.status()["next"], "garboard plan");
}

#[test]
fn status_and_log_follow_a_killed_runs_change() {
    let step = "{ name: slow, run: 'touch begun; until test -e go; do sleep 0.1; done; touch done', unless: test -e done }";
    let project = Project::with_steps(&["n1"], &[step]);
    let mut running = project.spawn(&["apply"]);
    running.wait_for("the change to start", |_| project.has("begun"));
    let killed = project.holder();
    project.run(&["log"]).exits(0).says("may still be running");
    running.kill();

    let (status, file) = (project.status(), project.read("garboard.yaml"));
    project.write("garboard.yaml", "name: lab");
    let without_its_node = project.run(&["status"]);
    project.write("garboard.yaml", &file);
    project.write("theirs/garboard.yaml", file);
    let colleague = project.run(&["status", "-f", "theirs/garboard.yaml"]);
    project.write("go", "");
    let change = &status["nodes"][0]["changes"][0];
    assert_eq!([&status["runs"][0]["state"], &change["state"]], ["never-ended", "running"]);
    assert_eq!(change["id"], status["unfinished"][0]["id"]);
    colleague.exits(0).says(&format!("Run {killed} is somebody else's")).never_says("garboard.yaml apply");
    without_its_node.exits(0).says("no result yet: steps/slow on n1");

    let next = project.run(&["apply", "--json"]).exits(0).summary();
    let found = format!("succeeded, as run {} found: steps/slow on n1", next["run"].as_str().unwrap());
    project.run(&["log", &killed]).exits(0).says("never ended").says(&found).never_says("no result");
}

#[test]
fn a_path_that_is_not_utf_8_is_no_crash() {
    let project = Project::new("");
    project.write("hosts.env", "CP_1=192.0.2.10\n");
    for (arguments, path) in [
        (&["new", "--lang", "c"][..], &b"a\xff"[..]),
        (&["init", "--from", "hosts.env", "-f"], b"b\xff.yaml"),
    ] {
        let mut command = project.command(&[&["--json"], arguments].concat());
        command.arg(OsStr::from_bytes(path));
        assert_eq!(Running::start(command).finish().exits(0).lines().len(), 1);
    }
}

#[test]
fn trust_accepts_a_new_host_key_only_with_the_right_fingerprint() {
    let bed = SshNodes::with_nodes(["n1"]).unwrap();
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
