//! One object in several steps or files.

use serde_json::json;

use super::{Lab, settings};
use crate::harness::{Project, shared_cluster};

const BARE: &str = "{ apiVersion: v1, kind: Namespace, metadata: { name: NS } }";
const LABELLED: &str = "{ apiVersion: v1, kind: Namespace, metadata: { name: NS, labels: { team: a } } }";

#[test]
fn a_label_from_one_step_stays_whichever_step_comes_first() {
    for (namespace, first, second) in [("labelled-first", LABELLED, BARE), ("labelled-last", BARE, LABELLED)]
    {
        let lab = Lab::without_namespace(namespace);
        lab.workflows(&[("site", "{ name: one, apply: one.yaml }, { name: two, apply: two.yaml }")]);
        lab.write("one.yaml", first);
        lab.write("two.yaml", second);
        lab.converge();
        lab.project.run(&["apply", "--json"]).counts([0, 2, 0]);
        for narrowing in [["--only", "site/one"], ["--only", "site/two"], ["--skip", "site/one"]] {
            for command in ["plan", "apply"] {
                lab.project.run(&[&[command, "--json"], &narrowing[..]].concat()).counts([0, 1, 0]);
            }
        }
        assert_eq!(lab.get("namespace NS")["metadata"]["labels"]["team"], "a");

        ["one.yaml", "two.yaml"].into_iter().for_each(|file| lab.write(file, BARE));
        lab.converge();
        assert_eq!(lab.get("namespace NS")["metadata"]["labels"]["team"], json!(null));
    }
}

#[test]
fn a_field_that_moves_to_the_only_step_left_can_still_be_dropped() {
    let lab = Lab::new("moved-between-steps");
    let step = |name| format!("{{ name: {name}, apply: {name}.yaml, namespace: NS }}");
    lab.workflows(&[("site", &format!("{}, {}", step("app"), step("more")))]);
    lab.write("more.yaml", &settings("b: two"));
    lab.converge_to(&settings("a: one"));
    lab.workflows(&[("site", &step("app"))]);
    lab.converge_to(&settings("a: one, b: two"));
    lab.converge_to(&settings("a: one"));
    assert_eq!(lab.get("configmap settings")["data"], json!({ "a": "one" }));
}

#[test]
fn two_files_add_up_unless_they_contradict_each_other() {
    let lab = Lab::new("given-twice");
    lab.workflows(&[("site", "{ name: app, apply: [app.yaml, more.yaml], namespace: NS }")]);
    lab.write("more.yaml", &settings("b: two"));
    lab.converge_to(&settings("a: one"));
    lab.write("app.yaml", &format!("# Ours.\n{}", settings("b: three")));
    let refused = lab.project.run(&["apply"]).exits(1);
    refused.says("app.yaml, line 2").says("more.yaml, line 1").says("/data/b");
    assert_eq!(lab.get("configmap settings")["data"], json!({ "a": "one", "b": "two" }));
}

#[test]
fn a_stage_that_applies_an_object_again_replaces_it_in_a_plan_too() {
    let stages = "
- name: twice
  calls:
    - { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: twice }, data: { a: one, b: two } } }
    - { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: twice }, data: { a: one } }, gives: true }
";
    let project = Project::with_puppet(&shared_cluster(), stages);
    for command in ["plan", "apply"] {
        project.play(&[command]).says("-  b: two");
    }
}
