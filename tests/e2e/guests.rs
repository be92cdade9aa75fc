//! Guests of every sort: what they see and report, another language, and those that misbehave.

use std::fs;

use garboard_bed::{guests, sshd::SshNodes};
use serde_json::json;

use crate::harness::{HERE, Project, fits, nodes_of, puppet};

#[test]
fn a_guest_sees_its_inventory_and_reports_without_any_permission() {
    let nodes = "nodes:
  wk-10: { address: 127.0.0.1, ssh: false, groups: [worker] }
  wk-2: { address: 127.0.0.2, cluster_address: 127.0.0.3, ssh: false, groups: [worker], labels: { disk: ssd }, vars: { rack: 7 } }
  here: { local: true }
  hidden: { local: true }";
    let stages = r#"
- name: tell
  nodes: here
  calls:
    - { nodes: all, gives: [{ name: here, reach: local }, { name: wk-2 }, { name: wk-10 }] }
    - { nodes: wk-2, gives: [{ address: 127.0.0.2, cluster_address: 127.0.0.3, groups: [worker], labels: { disk: ssd }, vars: { rack: 7 }, reach: none }] }
    - { nodes: worker, gives: [{ name: wk-2 }, { name: wk-10, cluster_address: 127.0.0.1 }] }
    - { nodes: control-plane, gives: [] }
    - { step: counting }
    - { progress: [1, 3] }
    - { note: a note }
    - { warn: a warning }
    - { print: a printed line }
    - { table: Disks, header: [node, size], rows: [[here, 1T]] }
    - { poll: { echo: false }, what: the tide, timeout: 1000, fails: timeout, saying: "the tide after" }
"#;
    let project = Project::new("");
    project.set_workflows(nodes, &[puppet(&["nodes: [worker, here]"], stages)]);
    let run = project.play(&["apply"]).counts([0, 1, 0]);
    for (kind, expected) in [
        ("step", json!({ "text": "counting" })),
        ("progress", json!({ "done": 1, "total": 3 })),
        ("note", json!({ "text": "a note" })),
        ("warning", json!({ "text": "a warning" })),
        ("output", json!({ "text": "a printed line" })),
        ("table", json!({ "title": "Disks", "header": ["node", "size"], "rows": [["here", "1T"]] })),
        ("waiting", json!({ "what": "the tide", "last_seen": "false" })),
    ] {
        let is_it =
            |event| fits(event, &expected) && fits(event, &json!({ "stage": "puppet/tell", "node": "here" }));
        assert!(run.events(kind).iter().any(is_it), "no {kind} like {expected}\n{run}");
    }
}

#[test]
fn the_python_guest_does_its_job() {
    let (bed, module) =
        (SshNodes::with_nodes(["n1", "n2"]).unwrap(), json!(guests::build("python").unwrap()));
    let project = Project::new("");
    let apply = |greeting: &str| {
        let workflow =
            format!("  - {{ use: {module}, allow: requested, with: {{ greeting: '{greeting}' }} }}");
        project.set_workflows(&nodes_of(&bed), &[workflow]);
        project.run(&["--json", "apply"])
    };
    apply("hello").exits(0).counts([2, 0, 0]).says("greeting.txt says: hello from n2");
    fs::write(bed.node("n1").home().join("greeting.txt"), "broken").unwrap();
    apply("hello").exits(0).counts([1, 1, 0]).says("write number 2");
    assert_eq!(fs::read_to_string(bed.node("n1").home().join("greeting.txt")).unwrap(), "hello from n1\n");
    apply("").exits(1).says("ValueError: the greeting is empty");
}

#[test]
fn a_guest_that_misbehaves_fails_its_stage_and_the_host_lives() {
    let module = json!(guests::build("unruly").unwrap());
    let project = Project::new("");
    for (deed, limits, message) in [
        ("trap", "{}", "the module crashed"),
        ("panic", "{}", "the disk is on fire"),
        ("recurse", "{}", "overflowed its stack"),
        ("loop", "{ cpu: 1s }", "more than 1s of CPU time"),
        ("memory", "{ memory: 32MiB }", "more than 32 MiB of memory"),
    ] {
        let unruly =
            format!("  - {{ use: {module}, limits: {limits}, with: {{ do: {deed}, nodes: [all] }} }}\n");
        let later = "  - { use: builtin:steps, with: { steps: [{ name: later, run: touch later }] } }".into();
        project.set_workflows(HERE, &[unruly, later]);
        let run = project.run(&["--json", "apply"]).exits(1).counts([0, 0, 1]);
        assert_eq!(run.tasks("failed"), ["unruly/act here"]);
        let error = run.events("task-ended")[0]["error"]["message"].to_string();
        assert!(error.contains(message) && !project.has("later"), "{run}");
    }
    // Each run gave its lock back.
    project.run(&["apply", "--only", "steps/later"]).exits(0);
    assert!(project.has("later"));
}

#[test]
fn a_module_that_cannot_run_stops_the_run_before_anything_connects() {
    let bed = SshNodes::with_nodes(["n1"]).unwrap();
    let project = Project::new("");
    let first = "  - { use: builtin:steps, with: { steps: [{ name: touch, run: touch touched }] } }\n";
    project.set_workflows(&nodes_of(&bed), &[first.into(), "  - use: site.wasm\n".into()]);
    let future = r#"(component (instance $i) (export "garboard:workflow/module@2.0.0" (instance $i)))"#;
    let whole = fs::read(guests::build("unruly").unwrap()).unwrap();
    for (bytes, cause) in [
        (wat::parse_str(future).unwrap(), "garboard:workflow 2.0.0, and this host has 1.1.0"),
        (wat::parse_str("(module)").unwrap(), "not a component"),
        (whole[..whole.len() / 2].to_vec(), "site.wasm"),
        (Vec::new(), "not WebAssembly"),
    ] {
        project.write("site.wasm", bytes);
        project.run(&["apply"]).exits(2).says("garboard.yaml:8").says("site.wasm").says(cause);
    }
    assert_eq!(bed.node("n1").logins(), 0);
}

#[test]
fn an_unreachable_node_is_named_with_the_reason() {
    let bed = SshNodes::with_nodes(["up", "down", "locked"]).unwrap();
    bed.node("down").stop().unwrap();
    fs::write(bed.node("locked").authorized_keys(), "").unwrap();
    let project = Project::with_puppet(
        &nodes_of(&bed),
        "- { name: touch, nodes: all, calls: [{ exec: [touch, touched] }] }",
    );
    let run = project.run(&["apply"]).exits(1);
    for (node, reason) in [("down", "refused"), ("locked", "key")] {
        let mut lines = run.stdout.lines().chain(run.stderr.lines());
        assert!(lines.any(|line| line.contains(node) && line.contains(reason)), "{run}");
    }
    let skipping = project.run(&["--json", "apply", "--skip-unreachable"]);
    assert_eq!(skipping.summary()["unreachable"], json!(["down", "locked"]), "{skipping}");
    assert!(bed.node("up").home().join("touched").exists());
}
