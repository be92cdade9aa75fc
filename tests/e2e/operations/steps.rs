//! Steps' own logic, as the operator meets it.

use crate::harness::{Project, Terminal, UNTIL_GO};

#[test]
fn a_mistake_names_its_file_line_and_node_and_changes_nothing() {
    let project = Project::with_steps(
        &["n1"],
        &["{ name: first, run: touch done }", "{ name: conf, file: { path: out, template: app.j2 } }"],
    );
    project.write("app.j2", "{{ facts.hostname }}\n\n{{ prot }}\n");
    project.run(&["apply"]).exits(2).says("garboard.yaml:9").says("app.j2:3").says("n1").says("prot");
    assert!(!project.has("done"));
}

#[test]
fn a_mistake_that_depends_on_a_result_names_its_line_too() {
    let project = Project::with_steps(
        &["n1"],
        &["{ name: id, read: echo 7, as: id }", "{ name: use, run: { render: 'echo {{ id.stdot }}' } }"],
    );
    project.run(&["apply"]).exits(1).says("garboard.yaml:9").says("stdot").says("n1");
}

#[test]
fn a_wrong_type_is_explained_without_the_form_that_every_setting_has() {
    let project = Project::with_steps(&["n1"], &["{ name: a, file: { path: p, content: x, mode: 644 } }"]);
    project.run(&["plan"]).exits(2).says("expected text; quote it");
}

#[test]
fn a_handler_that_a_failure_cut_off_runs_once_in_the_next_run() {
    let project = Project::with_steps(
        &["n1"],
        &[
            "{ name: conf, for_each: [a, b], file: { path: { render: '{{ item }}' }, content: x }, notify: restart }",
            "{ name: gate, read: test -e open }",
        ],
    );
    project.append("      handlers: [{ name: restart, run: echo again >> restarts }]\n");
    project.run(&["apply"]).exits(1);
    assert!(project.has("b") && !project.has("restarts"));
    project.write("open", "");
    project.run(&["apply"]).exits(0);
    project.run(&["plan", "--check"]).exits(0);
    assert_eq!(project.read("restarts"), "again\n");
}

#[test]
fn a_terminal_shows_the_latest_line_of_a_long_run_without_its_secrets() {
    let script = format!("seq 100000; echo \"got\" \"$T\" \"so far\"; {UNTIL_GO}");
    let project = Project::with_steps(
        &["n1"],
        &[&format!("{{ name: a, run: '{script}', env: {{ T: {{ secret: t }} }} }}")],
    );
    project.append("secrets: { t: { file: token } }\n");
    project.write("token", "s3cret-text");
    let terminal = Terminal::open(&project, (100, 24), "\"$GARBOARD\" apply");
    let screen = terminal.wait_for("n1  got ");
    assert!(!screen.contains("s3cret-text"), "{screen}");
    project.write("go", "");
    terminal.wait_for("exit status 0");
}

#[test]
fn a_log_gets_a_runs_output_only_if_the_step_asks() {
    let project = Project::with_steps(
        &["n1"],
        &[
            "{ name: a, run: 'echo qu\"\"iet; sleep 2' }",
            "{ name: b, run: 'seq 3 | tr 2 X', show_output: true }",
        ],
    );
    let lines = project.run(&["apply", "--json"]).exits(0).never_says("quiet").events("output");
    assert_eq!(lines.iter().map(|line| line["text"].as_str().unwrap()).collect::<Vec<_>>(), ["1", "X", "3"]);
}
