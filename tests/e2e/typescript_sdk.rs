//! What is particular to the TypeScript SDK. Its module is guest-sdk/typescript/tests.

use serde_json::{Value as Json, json};

use crate::harness::{Project, built};

fn project(with: &Json) -> Project {
    let workflow = json!({ "use": built("guest-sdk/typescript/tests"), "allow": "requested", "with": with });
    Project::with_workflow(&workflow, "open sesame")
}

#[test]
fn settings_become_the_declared_types() {
    project(&json!({}))
        .run(&["apply"])
        .exits(0)
        .says(r#"[0.5,true,"red",300000,420,null,{"cidr":"10.0.0.0/8"},[]]"#)
        .says("é€😀 é\u{fffd}\u{fffd}\u{fffd}A")
        .says("pods in 10.0.0.0/8");
    let with = json!({
        "ratio": 1, "flag": false, "hue": "blue", "span": "1h 30m 500ms", "mode": "0600", "any": [1],
        "values": { "a": 7, "b": { "secret": "token" } }, "pods": { "cidr": "fd00::/8" },
    });
    project(&with)
        .run(&["apply"])
        .exits(0)
        .says(r#"[1,false,"blue",5400500,384,[1],{"cidr":"fd00::/8"},["7","a secret"]]"#)
        .says("pods in fd00::/8");
}

#[test]
fn bad_settings_are_refused_before_any_stage() {
    for (with, why) in [
        (json!({ "ratio": 2 }), "ratio"),
        (json!({ "span": "soon" }), "span"),
        (json!({ "values": { "a": 1.5 } }), "values"),
        (json!({ "hue": "blue" }), "blue takes no flag"),
    ] {
        project(&with).run(&["plan"]).exits(2).says(why);
    }
}

#[test]
fn an_action_may_need_nodes_or_stand_for_any() {
    let project = project(&json!({}));
    project.run(&["run", "chosen"]).exits(2).says("--nodes");
    project.run(&["run", "chosen", "--nodes", "here"]).exits(0).says(r#"["here"]"#);
    project.run(&["run", "whatever"]).exits(0).says("asked for whatever");
}

#[test]
fn an_authors_mistake_is_named() {
    let project = project(&json!({}));
    for (stage, why) in [
        ("never-run", "`true` was never run"),
        ("async", "take away `async`"),
        ("secret-as-text", "a secret can't become a string"),
        ("cause", "caused by RangeError: inner"),
        ("no-part", "/any is missing"),
    ] {
        project.run(&["run", "mistakes", "--only", stage]).exits(1).says(why);
    }
    project.run(&["run", "computed"]).exits(2).says("is computed, so it can't have `settingsAt`");
}
