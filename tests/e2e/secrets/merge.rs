//! Merging into a document that the module can't read.

use serde_json::{Value as Json, json};

use super::{DECLARED, TOKEN};
use crate::harness::Project;

const STAGES: &str = r#"
- name: merge
  calls:
    - { read_secret: mine, local: true, as: mine }
    - { transform: { secret: token }, how: base64, as: key }
    - { merge: { result: mine }, with: { users: [{ name: ours, user: { client-key-data: { result: key } } }] }, as: merged }
    - { merge: { result: merged }, with: {}, fails: denied }
    - { transform: { result: merged }, how: documents, fails: denied }
    - { transform: { result: merged }, how: "pointer:/users", fails: denied }
    - { write: mine, local: true, content: { result: merged } }
"#;

#[test]
fn kubectl_reads_a_merged_kubeconfig_and_no_plan_or_recording_shows_it() {
    let project = Project::with_puppet(DECLARED, STAGES);
    project.write("token.txt", TOKEN);
    let long = "a very long line ".repeat(20);
    let theirs =
        json!({ "name": "yes", "user": { "username": "012345678901", "password": "hunter", "as": long } });
    project.write("mine", json!({ "apiVersion": "v1", "kind": "Config", "users": [theirs] }).to_string());

    project.run(&["record", "-o", "recording"]).exits(0).never_says("hunter");
    let recording = project.read("recording/recording.json");
    assert!(!recording.contains("hunter") && !recording.contains("WnE3eEsybVZ3"), "{recording}");
    // A replay reads the real local file, and has only a stand-in to merge into it.
    let replay = project.run(&["--json", "plan", "--against", "recording"]).exits(0).never_says("hunter");
    assert_eq!(replay.tasks("after-apply"), ["puppet/merge -"]);
    project.run(&["--json", "apply"]).as_expected().exits(0).never_says("hunter").counts([1, 0, 0]);
    project.run(&["--json", "apply"]).exits(0).counts([0, 1, 0]);

    let view = project.tool("kubectl", &["config", "view", "--raw", "-o", "json", "--kubeconfig", "mine"]);
    let viewed: Json = serde_json::from_str(&view).unwrap();
    assert!(viewed["users"][0]["user"]["client-key-data"].as_str().unwrap().starts_with("WnE3eEsybVZ3"));
    assert_eq!(viewed["users"][1], theirs);
}
