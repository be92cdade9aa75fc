//! What workflows remember, and what they can't see of each other.

use garboard_bed::sshd::SshNodes;

use crate::harness::{Project, nodes_of, puppet};

const OWNER: &str = r#"
- name: first
  calls:
    - { state_get: a/text, gives: null }
    - { state_set: a/text, value: kept }
    - { state_set: a/bytes, value: { hex: "00ff" } }
    - { state_set: "b/../odd key", value: "" }
    - { state_set: doomed, value: x }
    - { state_set: doomed }
    - { state_set: password, value: { secret: token } }
    - { state_set: passing, value: on, store: this-run }
    - { state_set: endpoint, value: "10.0.0.1:6443", store: outputs }
    - { state_set: "", value: x, fails: invalid }
- name: same-run
  calls:
    - { state_get: passing, store: this-run, gives: on }
    - { state_get: passing, gives: null }
- name: later-run
  action: backup
  calls:
    - { state_keys: "", gives: [a/bytes, a/text, "b/../odd key", password] }
    - { state_keys: a/, gives: [a/bytes, a/text] }
    - { state_get: a/bytes, gives: { hex: "00ff" } }
    - { state_get: "b/../odd key", gives: "" }
    - { state_get: passing, store: this-run, gives: null }
    - { state_swap: a/text, expected: other, value: lost, gives: false }
    - { state_swap: a/text, value: lost, gives: false }
    - { state_swap: a/text, expected: kept, value: newer, gives: true }
    - { state_get: a/text, gives: newer }
    - { state_get: password, as: password }
    - { write: password, local: true, content: { result: password } }
"#;

const NEIGHBOUR: &str = r#"
- name: look
  calls:
    - { state_keys: "", gives: [] }
    - { state_get: passing, store: this-run, gives: null }
    - { state_keys: "", store: outputs/puppet, gives: [endpoint] }
    - { state_get: endpoint, store: outputs/puppet, gives: "10.0.0.1:6443" }
    - { state_get: a/text, store: outputs/../own/puppet, gives: null }
    - { state_set: endpoint, value: mine, store: outputs/puppet, fails: denied }
    - { state_set: a/text, value: mine }
    - { state_set: a/text }
"#;

/// Returns the project, after its runs.
fn is_durable_and_private(top: &str) -> Project {
    let project = Project::new("");
    let secrets = "secrets: { token: { file: token.txt }, key: { file: key.txt } }";
    project.set_workflows(
        &format!("{top}{secrets}\nstate_key: {{ secret: key }}"),
        &[puppet(&["allow: requested"], OWNER), puppet(&["id: neighbour"], NEIGHBOUR)],
    );
    project.write("token.txt", "hush-hush-42");
    project.write("key.txt", "the key of the state");
    project.play(&["apply"]).counts([0, 3, 0]);
    project.play(&["apply", "--only", "neighbour/look"]).counts([0, 1, 0]);
    project.play(&["run", "backup"]).never_says("hush-hush-42");
    assert_eq!(project.read("password"), "hush-hush-42");
    project
}

#[test]
fn local_state_is_durable_and_private() {
    assert!(is_durable_and_private("").has(".garboard/lab"));
}

#[test]
fn state_on_a_node_is_durable_and_private() {
    let bed = SshNodes::with_nodes(["n1"]).unwrap();
    let top = format!("{}state: {{ node: n1 }}\n", nodes_of(&bed));
    is_durable_and_private(&top);
    let colleague =
        Project::with_puppet(&top, "- { name: look, calls: [{ state_get: a/text, gives: newer }] }");
    colleague.play(&["apply"]);
}

#[test]
fn of_many_swaps_at_once_exactly_one_wins() {
    let nodes: String = (1..=12).map(|number| format!("  n{number}: {{ ssh: false }}\n")).collect();
    let stages = r#"
- name: elect
  nodes: all
  concurrency: 12
  calls:
    - { state_swap: leader, value: { request: /node/name }, as: durable }
    - { state_swap: leader, value: { request: /node/name }, store: this-run, as: this-run }
    - { state_set: { request: /node/name }, value: was here }
- name: count
  calls:
    - { state_get: leader, as: leader }
    - { state_keys: n, as: present }
"#;
    let project = Project::with_puppet(&format!("nodes:\n{nodes}"), stages);
    let run = project.play(&["apply"]).counts([0, 13, 0]);
    let winners =
        |store| -> Vec<_> { run.results(store).into_iter().filter(|(_, won)| *won == true).collect() };
    assert_eq!([winners("durable").len(), winners("this-run").len()], [1, 1]);

    let later = project.play(&["apply", "--only", "puppet/count"]);
    assert_eq!(later.result("leader"), winners("durable")[0].0);
    assert_eq!(later.result("present").as_array().unwrap().len(), 12);
}
