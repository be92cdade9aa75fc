//! `garboard test`: the scenarios that ship, and wrong modules that make each check fail.

use std::path::Path;

use garboard_bed::guests;

use crate::harness::{Finished, Project};

const FILE: &str = "it.scenario.yaml";

fn shipped(folder: &str, module: &Path) -> Finished {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    Project::new("").run(&["test", folder.to_str().unwrap(), "--module", module.to_str().unwrap()])
}

/// The puppet makes these calls on n1, in a scenario with these further lines.
fn play_in(project: &Project, calls: &str, rest: &str, flags: &[&str]) -> Finished {
    let with = format!("{{ stages: [{{ name: it, nodes: n1, calls: [{calls}] }}] }}");
    project
        .write(FILE, format!("use: puppet.wasm\nnodes: {{ n1: {{ user: ops }} }}\nwith: {with}\n{rest}\n"));
    project.run(&[&["test", "--module", guests::build("puppet").unwrap().to_str().unwrap()], flags].concat())
}

fn play(calls: &str, rest: &str) -> Finished {
    play_in(&Project::new(""), calls, rest, &[])
}

#[test]
fn the_scenarios_that_ship_pass() {
    for (folder, module) in [
        ("scripts/steps", "builtin:steps".into()),
        ("examples/modules/site-workloads", guests::package("site-workloads").unwrap()),
        ("examples/modules/control-plane", guests::package("control-plane").unwrap()),
    ] {
        shipped(folder, &module).exits(0).says("recovers from");
    }
}

#[test]
fn a_python_module_needs_no_code_for_it() {
    shipped("tests/guests/python", &guests::build("python").unwrap()).exits(0).says("recovers from 2 ");
}

#[test]
fn other_changes_files_and_objects_fail_with_a_diff_in_every_report() {
    let calls = r#"{ write: motd, content: "new\n" }, { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: c }, data: { a: b } } }"#;
    let expect = r#"expect:
  changes: { n1: [create issue] }
  files: { n1: { motd: { content: "old\n", mode: "0600" }, issue: "" } }
  objects: [{ kind: ConfigMap, metadata: { name: c }, data: { a: z } }]
  absent: [{ kind: ConfigMap }]"#;
    let project = Project::new("");
    let mut run = play_in(&project, calls, expect, &["--junit", "report.xml"]).exits(1);
    for text in
        ["-\"create issue\"", "+\"create motd\"", "changes on cluster", "-old", "+new", "mode 0644, not 0600"]
    {
        run = run.says(text);
    }
    run.says("issue on n1 does not exist").says("\"a\": \"z\"").says("ConfigMap default/c exists");
    assert!(project.read("report.xml").contains("tests=\"4\" skipped=\"0\" failures=\"1\""));
    let run = play_in(&project, calls, expect, &["--json"]).exits(1);
    assert_eq!(run.summary()["failed"], 1);
    assert_eq!(run.events("scenario")[0]["checks"][0]["outcome"], "failed");
}

#[test]
fn the_lines_that_it_prints_complete_a_scenario() {
    let calls = r#"{ exec: [grep, "a b", ""], intent: observe }, { exec: "test -e 'x'", intent: observe },
  { program: [helm, list], intent: observe }, { http: "https://example.com/x?y=1" }, { write: motd, content: x }"#;
    let mut rest = String::new();
    for _ in ["answers", "expect"] {
        let report = play_in(&Project::new(""), calls, &rest, &["--json"]).exits(1).lines().remove(0);
        rest.extend(
            report["checks"][0]["faults"].as_array().unwrap().iter().map(|it| it["add"].as_str().unwrap()),
        );
    }
    play(calls, &rest).exits(0).says("1 change, as expected");
}

#[test]
fn a_change_that_is_called_an_observation_fails_the_plan() {
    let rest = "commands: [{ run: touch x, writes: { x: '' } }]\nexpect: { changes: {} }";
    play("{ exec: [touch, x], intent: observe }", rest)
        .exits(1)
        .says("FAILED   plan")
        .says("`x on n1` was changed by the plan");
}

#[test]
fn a_change_in_every_run_fails_the_second_unless_declared() {
    let run = |more: &str| {
        play(
            "{ exec: [reboot] }",
            &format!("commands: [{{ run: reboot }}]\nexpect: {{ changes: {{ n1: run reboot }}, {more} }}"),
        )
    };
    run("").exits(1).says("FAILED   second run").says("`run reboot` on n1");
    run("every_run: run reboot").exits(0);
}

#[test]
fn the_sweep_finds_a_lost_restart() {
    let rest = "commands: [{ run: restart, writes: { live: new } }]\nexpect: { changes: { n1: [create conf, run restart] } }";
    let run =
        play("{ write: conf, content: x, as: wrote }, { exec: [restart], if: { result: wrote } }", rest)
            .exits(1);
    run.says("killed after `create conf`")
        .says("`run restart` on n1 was lost")
        .says("`live on n1` ends otherwise");
    let owing = "{ write: conf, content: x, owes: [r] }, { is_owed: r, as: owed }, { exec: [restart], settles: [r], if: { result: owed } }";
    play(owing, rest).exits(0).says("recovers from 3 interruptions");
}

#[test]
fn the_sweep_finds_a_change_made_twice_unless_declared() {
    let calls = "{ state_get: done, as: done }, { exec: [migrate], unless: { result: done } }, { state_set: done, value: x }";
    let run = |more: &str| {
        play(
            calls,
            &format!("commands: [{{ run: migrate }}]\nexpect: {{ changes: {{ n1: run migrate }}, {more} }}"),
        )
    };
    run("").exits(1).says("FAILED   sweep").says("`run migrate` on n1 was made twice");
    run("repeatable: run migrate").exits(0);
}

#[test]
fn a_failure_must_be_the_expected_one_and_waiting_takes_no_time() {
    let wait = "{ poll: { echo: false }, what: the tide, timeout: 1800000, interval: 60000 }";
    play(wait, "expect: { failure: { code: timeout, saying: the tide after 30m } }").exits(0);
    play("{ fail: no }", "expect: { failure: { code: denied } }").exits(1).says("not the expected failure");
    play("{ echo: 1 }", "expect: { failure: { code: denied } }").exits(1).says("the run succeeded");
    play("{ write: /etc/motd, content: x }", "expect: { changes: {} }").exits(1).says("it needs sudo");
    play("{ exec: [id] }", "allow: {}\nexpect: { failure: { code: denied } }").exits(0);
}

#[test]
fn a_scenario_reaches_nothing_real() {
    let project = Project::new("");
    let outside = project.home().join("private");
    std::fs::write(&outside, "real").unwrap();
    std::os::unix::fs::symlink(&outside, project.path("link")).unwrap();
    project.write("given", "given");
    let calls = format!(
        "{{ read: link, local: true, as: a }}, {{ read: {outside:?}, local: true, as: b }},
  {{ fail: read it, if: {{ result: a }} }}, {{ fail: read it, if: {{ result: b }} }},
  {{ upload: copy, from: given }}, {{ write: made, local: true, content: x }}, {{ remove: gone, local: true }},
  {{ program: [touch, {:?}], intent: observe }}",
        project.path("made")
    );
    project.write("gone", "");
    let rest = "operator: { commands: [{ starts: touch }] }
expect: { files: { n1: { copy: given }, operator: { made: x, gone: { absent: true } } } }";
    play_in(&project, &calls, rest, &[]).exits(0);
    assert!(!project.has("made") && !project.has(".garboard") && project.has("gone"));
}

#[test]
fn the_cluster_takes_definitions_patches_selectors_and_evictions() {
    let calls = r#"
  { apply: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: boats.sea.io },
      spec: { group: sea.io, scope: Cluster, names: { kind: Boat, plural: boats }, versions: [{ name: v1, served: true }] } } },
  { apply: { apiVersion: sea.io/v1, kind: Boat, metadata: { name: b }, spec: { masts: 2 } } },
  { patch: apps/v1/Deployment, name: web, with: { spec: { replicas: 3 } } },
  { patch: apps/v1/Deployment, name: web, style: json, with: [{ op: replace, path: /spec/paused, value: false }] },
  { wait_for: apps/v1/Deployment, name: web, until: rollout, timeout: 5000 },
  { list: v1/Pod, labels: "app in (web)", as: pods }, { apply: { apiVersion: v1, kind: Secret, metadata: { name: s },
      stringData: { pod: { result: pods/0/metadata/name }, token: { secret: token } } } },
  { evict: default/db }, { delete: v1/ConfigMap, name: old }"#;
    let rest = "secrets: { token: made-up-token }
kubernetes:
  objects:
    - { apiVersion: apps/v1, kind: Deployment, metadata: { name: web }, spec: { replicas: 1, paused: true } }
    - { apiVersion: v1, kind: Pod, metadata: { name: db } }
    - { apiVersion: v1, kind: Pod, metadata: { name: web-1, labels: { app: web } } }
    - { apiVersion: v1, kind: ConfigMap, metadata: { name: old } }
expect:
  absent: [{ kind: Pod, name: db }, { kind: ConfigMap }]
  objects:
    - { kind: Boat, metadata: { name: b }, spec: { masts: 2 } }
    - { kind: Deployment, metadata: { name: web }, spec: { replicas: 3, paused: false } }
    - { kind: Secret, metadata: { name: s }, stringData: { pod: web-1, token: made-up-token } }";
    play(calls, rest).exits(0).says("recovers from 7 ");
}

#[test]
fn setup_runs_first_and_a_bundled_workflow_answers_to_its_name() {
    let project = Project::new("");
    let scenario = "use: builtin:steps
nodes: { n1: { user: op } }
with: { steps: [{ name: a, file: { path: motd, content: x } }, { name: b, action: tidy, file: { path: motd, absent: true } }] }
files: { /home/ops/theirs: x }
setup: apply
action: tidy
expect: { changes: { n1: '* motd' }, files: { n1: { /home/ops/theirs: { owner: root } } } }";
    project.write(FILE, scenario);
    project.run(&["test", "--module", "steps=builtin:steps"]).exits(0).says("1 change, as expected");
}

#[test]
fn a_report_is_never_stale_and_the_summary_comes_once() {
    let project = Project::new("");
    project.write("report.xml", "passed yesterday");
    project.run(&["test", "--junit", "report.xml"]).exits(2);
    assert!(project.read("report.xml").contains("there is no scenario"));
    project.write(FILE, "use: builtin:steps\nexpect: { changes: {} }");
    project.run(&["test", "--json", "--junit", "report.xml/below"]).exits(2).counts([0, 0, 0]);
}

#[test]
fn bad_input_names_its_line_and_exits_2() {
    let project = Project::new("");
    project.run(&["test"]).exits(2).says("there is no scenario");
    for (line, place, message) in [
        ("name:\u{a0}x", "2:1", "non-breaking space"),
        ("comands: []", "2:1", "did you mean `commands`?"),
        ("commands: [{ run: id, stdot: x }]", "2:23", "did you mean `stdout`?"),
        ("commands: [{ run: id, when: redy, sets: ready }]", "2:29", "did you mean `ready`?"),
        ("allow: { exce: all }", "2:10", "did you mean `exec`?"),
        ("with: { stepz: [] }", "2:", "did you mean `steps`?"),
        ("secrets: { token: { env: HOME } }", "2:12", "reads no real secret"),
        ("inventory: { command: [id] }", "2:1", "unknown key `inventory`"),
        ("nodes: { a: { local: true } }", "2:15", "unknown key `local`"),
    ] {
        project.write(FILE, format!("use: builtin:steps\n{line}\n"));
        project.run(&["test"]).exits(2).says(&format!("{FILE}:{place}")).says(message);
    }
    project.write(FILE, "use: ./source");
    project.run(&["test"]).exits(2).says("builds and fetches nothing");
}

#[test]
fn answers_go_by_label_input_sudo_and_time() {
    let calls = r#"{ exec: [sh, -c, "a\nb"], label: load the rules, stdin: "allow web\n", sudo: true },
  { poll: { exec: [ready], intent: observe, check: true }, what: the rules, timeout: 120000, interval: 1000 }"#;
    let run = |answer: &str| {
        let commands = format!("[{{ {answer} }}, {{ run: ready, since: 90s }}, {{ run: ready, status: 1 }}]");
        play(
            calls,
            &format!("commands: {commands}\nexpect: {{ changes: {{ n1: load* }}, every_run: load* }}"),
        )
    };
    run("label: load the *, input: allow *, sudo: true, takes: 5s").exits(0);
    for other in ["label: drop the rules", "label: load the rules, input: deny *", "starts: sh, sudo: false"]
    {
        run(other).exits(1).says(r#"{ label: "load the rules" }"#);
    }
    run("label: load the rules, takes: 2h").exits(1).says("with the code timeout");
    run("label: load the rules, takes: soon").exits(2).says("`takes` must be a time");
}

#[test]
fn a_scenario_gives_stored_values_and_consent_and_expects_reports() {
    let calls = "{ state_get: zone, as: zone }, { note: { result: zone } }, { destroy: the old zone }";
    let run = |rest: &str| play(calls, &format!("state: {{ puppet: {{ zone: north }} }}\n{rest}"));
    run("expect: { reports: 'note: nor*' }").exits(0);
    run("expect: { reports: 'note: south' }").exits(1).says("nothing like").says("+note: north");
    run("consent: false\nexpect: { failure: { code: waiting } }").exits(0);
    run("only: other\nexpect: { changes: {} }").exits(2).says("other");
}

#[test]
fn a_recurring_action_may_still_do_nothing_twice_after_a_kill() {
    let run = |calls: &str| {
        play(
            calls,
            "commands: [{ starts: reboot }]\nexpect: { changes: { n1: ['* a', '* b'] }, recurring: true }",
        )
    };
    let twice = run("{ exec: [reboot, a] }, { exec: [reboot, b] }").exits(1);
    twice
        .says("FAILED   sweep")
        .says("`run reboot a` on n1 was made twice")
        .never_says("FAILED   second run");
}
