//! Replacements for some nodes, and stages that follow their targets.

use serde_json::Value as Json;

use super::{refused, rewrite, site};
use crate::harness::Project;

fn workflow(id: &str, keys: &str, steps: &[(&str, &str)]) -> String {
    let step = |(name, keys): &(&str, &str)| format!("{{ name: {name}, run: echo {name} >>log, {keys} }}");
    let steps = steps.iter().map(step).collect::<Vec<_>>().join(", ");
    format!("\n- {{ use: builtin:steps, id: {id}, with: {{ steps: [{steps}] }}, {keys} }}")
}

#[test]
fn the_nodes_that_a_replacement_is_not_for_keep_the_original() {
    let base = workflow("base", "", &[("one", "group: prepare"), ("two", "group: prepare"), ("end", "")]);
    let rolling = base.replace("with: {", "with: { rolling: { prepare: 1 },");
    for (base, own, on_a) in [
        (&base, workflow("own", "nodes: rocky, replaces: base/prepare", &[("own", "")]), "own end"),
        (&base, workflow("own", "replaces: base/prepare", &[("own", "nodes: rocky")]), "own end"),
        (&rolling, workflow("own", "nodes: rocky, replaces: base/prepare", &[("own", "")]), "own end"),
        (&rolling, workflow("own", "nodes: rocky, replaces: base/one", &[("own", "")]), "own two end"),
    ] {
        let site = site(&format!("workflows:{base}{own}"));
        site.project.run(&["apply"]).exits(0);
        let logs = ["a", "b"].map(|node| site.read(node, "log").trim().replace('\n', " "));
        assert_eq!(logs, [on_a, "one two end"], "{base}{own}");
    }
}

#[test]
fn two_replacements_may_share_a_stage_but_not_a_node() {
    let base = workflow("base", "", &[("one", "")]) + &workflow("x", "nodes: a, replaces: one", &[("x", "")]);
    let with = |nodes: &str| {
        format!("workflows:{base}{}", workflow("y", &format!("nodes: {nodes}, replaces: one"), &[("y", "")]))
    };
    let site = site("");
    refused(&site, &with("all"), 7, "also replaced");
    rewrite(&site, &with("b"));
    assert_eq!(site.project.run(&["apply", "--json"]).exits(0).tasks("changed"), ["x/x a", "y/y b"]);
}

#[test]
fn a_placed_step_runs_in_every_action_that_has_its_target() {
    let base = workflow("base", "", &[("one", "action: [apply, again]"), ("other", "action: other")]);
    let own = workflow(
        "own",
        "before: base/one",
        &[("x", ""), ("y", "action: again"), ("z", ""), ("only", "action: apply")],
    );
    let chained = workflow("chained", "after: own/z", &[("w", "")]);
    let site = site(&format!("workflows:{base}{own}{chained}"));
    for action in ["again", "other"] {
        site.project.run(&["run", action]).exits(0);
    }
    assert_eq!(site.read("a", "log").replace('\n', " "), "x y z w one other ");
}

#[test]
fn any_modules_stage_follows_its_target() {
    let site = site("");
    site.set("", "- { name: own, nodes: a, calls: [{ exec: echo own >>log }] }");
    let base = workflow("base", "", &[("one", "action: [apply, again]")]).replace("\n- ", "\n  - ");
    site.project.edit("    allow:", "    before: base/one\n    allow:");
    site.project.append(&base);
    site.project.run(&["run", "again"]).exits(0);
    assert_eq!(site.read("a", "log"), "own\none\n");
}

fn beside_kubeadm(keys: &str, step: &str) -> Project {
    Project::new(&format!(
        "name: lab
nodes: {{ cp-1: {{ address: 127.0.0.1, groups: [control-plane] }}, wk-1: {{ address: 127.0.0.2, groups: [worker] }} }}
workflows:
- use: builtin:kubeadm
  with: {{ version: 1.34.3, bundle: bundle, backup: {{ file: backup.tar, identity: {{ secret: key }} }} }}{}
secrets: {{ key: {{ env: KEY }} }}",
        workflow("own", keys, &[("own", step)])
    ))
}

/// The stage after `own/own`, if the action has that.
fn next(project: &Project, action: &str) -> Option<String> {
    let listed = project.run(&["stages", action, "--nodes", "all", "--json"]).exits(0).lines().remove(0);
    let names = listed["stages"].as_array().unwrap().iter().map(|stage| &stage["name"]);
    names.skip_while(|name| *name != "own/own").map(Json::to_string).nth(1).map(|name| name.replace('"', ""))
}

#[test]
fn a_step_follows_kubeadms_stage_and_may_not_name_an_action_without_it() {
    let project = beside_kubeadm("before: kubeadm/discover", "");
    for action in ["apply", "rejoin", "reinstall"] {
        assert_eq!(next(&project, action).as_deref(), Some("kubeadm/discover"), "{action}");
    }
    assert_eq!(next(&project, "reset"), None);

    let named = beside_kubeadm("before: kubeadm/discover", "action: [apply, restore]");
    named.run(&["run", "restore"]).exits(2).says("garboard.yaml:6:").says("has no kubeadm/discover");

    let wiping = beside_kubeadm("before: kubeadm/wipe", "");
    assert_eq!(next(&wiping, "reset").as_deref(), Some("kubeadm/wipe"));
    wiping.run(&["stages"]).exits(0).never_says("own/own");
}

#[test]
fn neither_a_whole_workflow_nor_a_namesake_is_followed() {
    assert_eq!(next(&beside_kubeadm("before: kubeadm", ""), "status"), None);
    assert_eq!(next(&beside_kubeadm("before: kubeadm/images", ""), "bundle"), None);
}

#[test]
fn what_runs_once_cannot_be_replaced_for_some_nodes() {
    let project = beside_kubeadm("nodes: worker, replaces: kubeadm/cni", "");
    project.run(&["stages"]).exits(2).says("garboard.yaml:6:").says("not for cp-1");
}
