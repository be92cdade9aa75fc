//! The operations on files. What their scripts do on a node is tested with real shells, in tests/e2e.

mod edits;
mod folders;
mod single;

use garboard_sdk::{prelude::*, testing::Bed};
use garboard_steps::workflow;

/// One node, `web`, and steps that are named by their place.
fn bed(mut steps: Json) -> Bed {
    for (index, step) in steps.as_array_mut().unwrap().iter_mut().enumerate() {
        step["name"] = format!("step-{index}").into();
    }
    let mut bed = Bed::new(workflow, json!({ "steps": steps }));
    bed.add_node("web", []);
    bed.secret("token", "s3cret-text");
    bed
}

/// The message of an apply that fails without a change.
#[track_caller]
fn refusal(bed: &mut Bed) -> String {
    let outcome = bed.apply();
    assert_eq!(outcome.changed(), [""; 0]);
    outcome.failure().message.clone()
}

#[test]
fn senseless_arguments_are_refused_with_their_place() {
    let (digest, url) = ("0".repeat(64), "https://example.com/a");
    let mut cases = vec![
        ("file", json!({ "path": "p" }), ""),
        ("file", json!({ "path": "p", "content": "", "template": "local" }), ""),
        ("file", json!({ "path": "p", "absent": true, "mode": "0600" }), "/absent"),
        ("file", json!({ "path": "p", "content": "", "validate": "nginx -t" }), "/validate"),
        ("file", json!({ "path": "p", "mode": "0600", "validate": "check %s" }), "/validate"),
        ("folder", json!({ "path": "~" }), "/path"),
        ("folder", json!({ "path": "p", "prune": true }), "/prune"),
        ("folder", json!({ "path": "p", "recursive": true }), "/recursive"),
        ("folder", json!({ "path": "p", "file_mode": "0600" }), "/file_mode"),
        ("link", json!({ "path": "p" }), ""),
        ("link", json!({ "path": "p", "target": "t", "absent": true }), ""),
        ("line", json!({ "path": "p" }), ""),
        ("line", json!({ "path": "p", "absent": true }), ""),
        ("line", json!({ "path": "p", "text": "a\nb" }), "/text"),
        ("line", json!({ "path": "p", "text": { "secret": "token" } }), "/text"),
        ("line", json!({ "path": "p", "text": "a", "match": "(" }), "/match"),
        ("line", json!({ "path": "p", "text": "a", "after": "b", "before": "c" }), "/before"),
        ("block", json!({ "path": "p", "text": "a", "marker": "# mine" }), "/marker"),
        ("block", json!({ "path": "p", "text": "# END GARBOARD MANAGED BLOCK" }), "/text"),
        ("download", json!({ "path": "p", "url": url, "sha256": "abc" }), "/sha256"),
        ("download", json!({ "path": "p/", "url": url, "sha256": digest }), "/path"),
        ("download", json!({ "path": "p", "url": "https://me:pw@example.com/", "sha256": digest }), "/url"),
        ("unpack", json!({ "path": "p", "url": url }), "/url"),
        ("unpack", json!({ "path": "p" }), ""),
    ];
    for path in ["/", ".", "./", "..", "a/../..", "/etc/", "//usr/./bin", "/home/ops", "/var/lib", "/root"] {
        cases.push(("folder", json!({ "path": path, "source": "local", "prune": true }), "/path"));
        cases.push(("folder", json!({ "path": path, "absent": true, "recursive": true }), "/path"));
    }
    for (operation, arguments, key) in cases {
        let mut bed = bed(json!([{ operation: arguments }]));
        bed.world.operator.write("local", "");
        let error = bed.stages("apply").expect_err(&arguments.to_string());
        let pointer = json!({ "pointer": format!("/steps/0/{operation}{key}") });
        assert_eq!((error.code, error.details), (Code::Invalid, Some(pointer)), "{arguments}");
    }
}
