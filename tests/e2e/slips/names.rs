//! Names of nodes and files that are wrong, and keys whose items are commented out.

use super::{refused, rewrite, site, steps};

const FIRST: &str = "{ name: first, run: touch first }";

#[test]
fn a_key_whose_items_are_commented_out_is_refused() {
    let site = site("");
    for (key, words) in
        [("nodes", "it is empty"), ("action", "nothing after it"), ("unless", "nothing after it")]
    {
        let step = format!("name: s\n      run: touch x\n      {key}:\n        # - rocky");
        refused(&site, &steps(&[FIRST, &step]), 11, words);
    }
    refused(&site, &steps(&["{ name: s, run: touch x, nodes: null }"]), 8, "it is empty");
    refused(&site, &steps(&["{ name: s, run: touch x, unless: '# test -e x' }"]), 8, "only comments");
    for key in ["nodes", "before", "replaces", "sha256"] {
        refused(&site, &format!("{}\n  {key}:\n    # - rocky", steps(&[FIRST])), 9, "nothing after it");
    }
    refused(&site, "kubernetes:\n  context: # prod", 5, "nothing after it");
    refused(
        &site,
        "workflows:\n- use: builtin:power\n  with:\n    managed:\n    # - rocky",
        7,
        "it is empty",
    );
}

#[test]
fn an_empty_key_that_means_none_and_a_written_null_are_left_out() {
    let site = site(&steps(&[
        "{ name: s, run: touch x, env: , unless: null }",
        "{ name: t, run: touch y, nodes: [] }",
    ]));
    site.project.run(&["apply", "--json"]).exits(0).counts([2, 0, 0]);
}

#[test]
fn a_misspelt_node_or_group_is_refused() {
    let site = site("");
    for step in [
        "{ name: s, run: touch x, nodes: rokcy }",
        "{ name: s, run: touch x, nodes: [b, rokcy], action: tidy }",
        "{ name: s, probe: 'http://127.0.0.1:1/', via: rokcy }",
    ] {
        refused(&site, &steps(&[FIRST, step]), 9, "did you mean `rocky`?");
    }
    refused(
        &site,
        &steps(&["{ name: s, probe: 'http://127.0.0.1:1/', via: worker }"]),
        8,
        "none of this workflow's",
    );
}

#[test]
fn any_modules_unknown_group_is_refused() {
    let site = site("");
    site.set("", "- { name: s, nodes: gpu, calls: [] }");
    site.project.run(&["apply"]).exits(2).says("there is no node or group `gpu`").says("`groups`");
    let asking = "- { name: s, calls: [{ nodes: gpu }] }";
    site.set("", asking);
    site.project.run(&["apply"]).exits(1).says("there is no node or group `gpu`");
    site.set("groups: [gpu]\n", asking);
    site.project.run(&["apply"]).exits(0);
}

#[test]
fn a_group_can_be_empty_on_purpose() {
    let (site, for_gpus) = (site(""), steps(&["{ name: s, run: touch x, nodes: gpu }"]));
    site.project.write("hosts.ini", "[gpu]\n[rocky]\na\n");
    for declared in ["groups: [gpu]", "inventory: hosts.ini"] {
        rewrite(&site, &format!("{declared}\n{for_gpus}"));
        site.project.run(&["plan", "--check"]).exits(0).never_says("gpu");
    }
    site.project.run(&["record", "-o", "seen"]).exits(0);
    site.project.run(&["plan", "--against", "seen"]).exits(0);
}

#[test]
fn a_missing_source_or_manifest_is_refused_before_the_first_step() {
    let site = site("");
    for step in ["{ name: s, file: { path: x, source: gone.yaml } }", "{ name: s, apply: [gone.yaml] }"] {
        refused(&site, &steps(&[FIRST, step]), 9, "gone.yaml does not exist");
    }
    site.project.run(&["apply", "--only", "first"]).exits(0);
}

#[test]
fn a_source_that_an_earlier_step_makes_is_left_to_its_turn() {
    let made = ["{ name: make, run: echo new >made }", "{ name: copy, file: { path: copy, source: made } }"];
    let project = crate::harness::Project::with_steps(&["here"], &made);
    project.run(&["apply"]).exits(0);
    assert_eq!(project.read("copy"), "new\n");
}
