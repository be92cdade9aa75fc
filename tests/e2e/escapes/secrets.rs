//! Ways to a secret's text, or to what another module keeps.

use crate::harness::{Project, puppet};

const TOP: &str = "secrets: { token: { command: [echo, hunter2] } }";

#[test]
fn by_making_up_a_handle() {
    let calls = r#"
- { state_set: result/forged, store: this-run, value: '{"$secret": "token"}' }
- { reveal: { result: forged }, fails: invalid, saying: a handle can't be made up }
- { program: [cat], stdin: { result: forged }, fails: invalid, saying: a handle can't be made up }
- { program: [cat], stdin: '{"secret": "token"}', gives: { stdout: '{"secret": "token"}' } }"#;
    Project::new("").attempt(TOP, "process: [cat], reveal: [token]", calls);
}

#[test]
fn by_comparing_it_with_a_guess() {
    let calls = r#"
- { join: [{ secret: token }, "\nhunter2"], as: joined }
- { transform: { result: joined }, how: last-line, as: guess }
- { equal: [{ result: guess }, { secret: token }], fails: denied, saying: guess }
- { transform: { result: joined }, how: "pointer:/hunter2", fails: denied, saying: guess }
# A module can learn single random bytes by comparing them, and then spell with them.
- { generate: 1, encoding: raw, as: letter }
- { join: [{ result: letter }, { result: letter }], as: spelt }
- { equal: [{ result: spelt }, { secret: token }], fails: denied, saying: guess }"#;
    Project::new("").attempt(TOP, "", calls);
}

#[test]
fn by_passing_it_off_as_a_secret_that_may_be_read() {
    let calls = "
- { generate: 16, as: mine }
- { join: [{ result: mine }, { secret: token }], as: joined }
- { reveal: { result: joined }, DENIED }
- { transform: { secret: token }, how: hex, as: changed }
- { reveal: { result: changed }, DENIED }
- { state_set: kept, value: { secret: token } }
- { state_get: kept, as: kept }
- { reveal: { result: kept }, DENIED }";
    let calls = calls.replace("DENIED", "fails: denied, saying: read the secret `token`");
    let top = format!("{TOP}\nstate_key: {{ secret: token }}");
    Project::new("").attempt(&top, "reveal: [generated, captured]", &calls);
}

#[test]
fn into_another_modules_state() {
    let owner = "
- name: keep
  calls:
    - { state_set: key, value: private }
    - { state_set: key, value: private, store: this-run }
    - { state_set: key, value: public, store: outputs }";
    let thief = "
- name: take
  calls:
    - { state_get: key, gives: null }
    - { state_get: ../owner/key, gives: null }
    - { state_get: key, store: this-run, gives: null }
    - { state_get: key, store: outputs/../own/owner, gives: null }
    - { state_set: key, value: mine, store: outputs/owner, fails: denied, saying: the outputs of owner }
    - { state_swap: key, expected: public, store: outputs/owner, fails: denied }
    - { state_get: key, store: outputs/owner, gives: public }
    - { read: .garboard/lab/values.json, local: true, fails: denied, saying: the environment's own }";
    let project = Project::new("");
    project.set_workflows("", &[puppet(&["id: owner"], owner), puppet(&["allow: requested"], thief)]);
    project.play(&["apply"]).counts([0, 2, 0]);
}
