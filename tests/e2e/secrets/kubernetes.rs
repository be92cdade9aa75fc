//! The data of Kubernetes Secrets, and secrets in other objects.

use base64::{Engine, engine::general_purpose::STANDARD};
use garboard_bed::api_server::ApiServer;
use serde_json::json;

use super::{DECLARED, TOKEN};
use crate::harness::{Project, shared_cluster};

/// What the cluster holds before Garboard runs.
const OLD: &str = "O1dDa7aXk3Wq9ZtR5u";

/// Its namespace has the Secret `old`, applied by kubectl, which keeps a copy in an annotation.
fn project(namespace: &str, stages: &str) -> Project {
    let server = ApiServer::shared();
    server.kubectl(&["create", "namespace", namespace]).unwrap();
    let old = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "old" }, "stringData": { "key": OLD } });
    server.kubectl_with_input(&["apply", "-n", namespace, "-f", "-"], &old.to_string()).unwrap();
    let top = format!("{DECLARED}{}", shared_cluster());
    let project = Project::with_puppet(&top, &stages.replace("IN", &format!("namespace: {namespace}")));
    project.write("token.txt", TOKEN);
    project
}

#[test]
fn a_module_copies_a_secrets_data_by_handle() {
    let stages = r#"
- name: copy
  calls:
    - { get: v1/Secret, IN, name: old, as: old }
    - { list: v1/Secret, IN, as: all }
    - { equal: [{ result: old/data/key }, { result: all/0/data/key }], gives: true }
    - { apply: { apiVersion: v1, kind: Secret, metadata: { name: copy }, data: { key: { result: old/data/key } } }, IN }
    - { create: { apiVersion: v1, kind: Secret, metadata: { name: made, IN }, stringData: { key: { secret: token } } } }
    - { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: careless }, data: { key: { secret: token } } }, IN }
"#;
    let project = project("secrets-copied", stages);
    project.run(&["-vv", "plan"]).exits(0).says("key: (hidden)").hides(&project, &[OLD, TOKEN]);
    let run = project.play(&["-vv", "apply"]).hides(&project, &[OLD, TOKEN]);
    assert!(run.result("old")["data"]["key"]["$secret"].is_string(), "{run}");
    assert!(!run.result("old").to_string().contains("last-applied"), "{run}");
    let held =
        |name| ApiServer::shared().get(&["-n", "secrets-copied", name]).unwrap()["data"]["key"].clone();
    assert_eq!(
        ["secret/copy", "secret/made", "configmap/careless"].map(held),
        [STANDARD.encode(OLD), STANDARD.encode(TOKEN), TOKEN.into()]
    );
}

#[test]
fn diffs_and_errors_hide_data_that_the_run_never_read() {
    let stages = r#"
- name: change
  calls:
    - { patch: v1/Secret, IN, name: old, with: { dta: {} }, fails: invalid, saying: unknown field }
    - { patch: v1/Secret, IN, name: old, style: strategic, with: { immutable: maybe }, fails: invalid, saying: bool }
    - { patch: v1/Secret, IN, name: old, style: json, with: [{ op: add, path: /data/new, value: "%%" }], fails: invalid, saying: base64 }
    - { patch: v1/Secret, IN, name: old, style: json, with: [{ op: copy, from: /data/key, path: /type }], fails: denied }
    - { patch: v1/Secret, IN, name: old, style: json, with: [{ op: test, path: /data/key, value: eA== }], fails: denied }
    - { apply: { apiVersion: v1, kind: Secret, metadata: { name: old }, type: other }, IN, fails: invalid, saying: immutable }
    - { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: x, labels: { a: { secret: token } } } }, IN, fails: invalid }
    - { patch: v1/Secret, IN, name: old, with: { stringData: { key: { secret: token } } }, gives: true }
"#;
    let project = project("secrets-changed", stages);
    project.run(&["-vv", "plan"]).exits(0).says("key: (hidden, changed)").hides(&project, &[OLD, TOKEN]);
    project.play(&["-vv", "apply"]).hides(&project, &[OLD, TOKEN]);
}
