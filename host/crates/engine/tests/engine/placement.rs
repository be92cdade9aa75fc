//! Which stages a pipeline has, and in what order.

use std::sync::Arc;

use garboard_engine::Selection;
use serde_json::{Value as Json, json};

use crate::fakes::{World, module};

fn modules() -> [Json; 3] {
    let base = json!({ "name": "base", "actions": {
        "apply": { "stages": [
            { "name": "one" }, { "name": "two", "group": "net" }, { "name": "three", "group": "net" }, { "name": "four" },
        ] },
        "reset": { "stages": [{ "name": "wipe" }, { "name": "one" }] },
        "remove": { "stages": [{ "name": "leave", "nodes": ["all"] }], "needs_nodes": true },
    } });
    let site = module("site", json!([{ "name": "x", "group": "early" }, { "name": "y" }]));
    [base, site, module("more", json!([{ "name": "z" }]))]
}

/// The bare names in order, or the error.
async fn order_of(action: &str, [base, site, more]: [&str; 3], selection: Selection) -> String {
    let yaml = format!(
        "  - {{ use: a.wasm, {base} }}\n  - {{ use: b.wasm, {site} }}\n  - {{ use: c.wasm, {more} }}"
    );
    match Arc::new(World::default()).build(&yaml, &modules(), action, &selection).await {
        Ok(built) => {
            Vec::from_iter(built.stages().iter().map(|it| it.name.split_once('/').unwrap().1)).join(" ")
        }
        Err(error) => error.message,
    }
}

#[tokio::test]
async fn placements_give_the_order() {
    for (entries, expected) in [
        (["", "", ""], "one two three four x y z"),
        (["", "replaces: base/two", ""], "one x y three four z"),
        (["", "replaces: net", ""], "one x y four z"),
        (["", "before: net", "after: base/net"], "one x y two three z four"),
        (["", "after: one", "after: one"], "one x y z two three four"),
        (["", "after: net", "after: three"], "one two three z x y four"),
        (["", "before: { early: one }, after: { y: two }", ""], "x one two y three four z"),
        (["", "before: z", "before: one"], "x y z one two three four"),
        (["", "replaces: net", "before: three"], "one z x y four"),
        (["", "replaces: net", "after: two"], "one x y z four"),
        (["skip: [net]", "after: two", ""], "one x y four z"),
        (["skip: [two]", "replaces: two", ""], "one x y three four z"),
        (["skip: [wipe]", "after: base/leave", ""], "one two three four x y z"),
    ] {
        assert_eq!(order_of("apply", entries, Selection::default()).await, expected, "{entries:?}");
    }
}

#[tokio::test]
async fn mistakes_in_an_entry_name_their_line() {
    for (entries, line, expected) in [
        (["", "after: base/thre", ""], 10, "did you mean `base/three`?"),
        (["", "after: wpie", ""], 10, "did you mean `base/wipe`?"),
        (["skip: [fuor]", "", ""], 9, "did you mean `base/four`?"),
        (["", "after: { erly: one }", ""], 10, "did you mean `site/early`?"),
        (["", "after: z", "after: x"], 10, "circle"),
        (["", "replaces: net", "replaces: three"], 11, "base/three is also replaced"),
        (["", "", "id: site"], 11, "give each its own `id`"),
    ] {
        let error = order_of("apply", entries, Selection::default()).await;
        assert!(error.contains(&format!("garboard.yaml:{line}:")) && error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn flags_narrow_the_pipeline() {
    let names = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.to_string()));
    let all = Selection::default;
    for (selection, expected) in [
        (Selection { only: names(&["net", "more"]), ..all() }, "x y three z"),
        (Selection { only: names(&["base/two"]), ..all() }, "x y"),
        (Selection { from: Some("three".into()), skip: names(&["z"]), ..all() }, "three four"),
        (Selection { skip: names(&["site"]), ..all() }, "one three four z"),
        (
            Selection { only: names(&["fuor"]), ..all() },
            "--only: no stage, group or workflow is called `fuor`; did you mean `base/four`?",
        ),
        (
            Selection { nodes: names(&["workr"]), ..all() },
            "--nodes: no node has the name or group `workr`; did you mean `worker`?",
        ),
    ] {
        assert_eq!(order_of("apply", ["", "replaces: two", ""], selection).await, expected);
    }
}

#[tokio::test]
async fn an_action_has_the_stages_of_those_who_offer_it() {
    let plain = |action| order_of(action, ["", "replaces: one", ""], Selection::default());
    assert_eq!(plain("reset").await, "wipe x y");
    assert!(plain("remove").await.contains("add --nodes"));
    assert!(plain("rest").await.ends_with("did you mean `reset`? on offer: apply, remove, reset"));

    let any = json!({ "name": "a", "actions": { "*": { "stages": [{ "name": "x" }] } } });
    let (world, all) = (Arc::new(World::default()), Selection::default());
    assert_eq!(world.build("  - use: a.wasm", &[any], "polish", &all).await.unwrap().stages().len(), 1);
    let none = json!({ "name": "a", "actions": { "*": { "stages": [] } } });
    let refusal = world.build("  - use: a.wasm", &[none], "polish", &all).await.err().unwrap();
    assert!(refusal.message.ends_with("on offer: apply, and any that the settings of a name"), "{refusal}");
    assert!(world.build("  []", &[], "apply", &all).await.unwrap().stages().is_empty());
}

#[tokio::test]
async fn an_ambiguous_name_or_a_bad_list_is_refused() {
    let (world, only_x) =
        (Arc::new(World::default()), Selection { only: vec!["x".into()], ..Selection::default() });
    for (stages, expected) in [
        (json!([{ "name": "x" }]), "could be a/x or b/x"),
        (json!([{ "name": "y" }, { "name": "y" }]), "used twice"),
        (json!([{ "name": "y/z" }]), "is not a name"),
        (json!([{ "name": "y", "concurrency": 0 }]), "`concurrency` of 0"),
        (
            json!([{ "name": "p", "group": "g" }, { "name": "q" }, { "name": "r", "group": "g" }]),
            "next to each other",
        ),
    ] {
        let modules = [module("a", json!([{ "name": "x" }])), module("b", stages)];
        let error =
            world.build("  - use: a.wasm\n  - use: b.wasm", &modules, "apply", &only_x).await.err().unwrap();
        assert!(error.message.contains(expected), "{error}");
    }
}
