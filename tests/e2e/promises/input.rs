//! A release's environment files, inventories and scenarios still mean what they did.

use super::{Release, answers};

#[test]
fn environments_resolve_to_the_same_nodes_values_and_stages() {
    for release in Release::all() {
        answers::assert_same(
            &release.project("environments"),
            &release.read("made/answers/environments.jsonl"),
        );
    }
}

#[test]
fn scenarios_still_pass() {
    for release in Release::all() {
        answers::assert_same(&release.project("scenarios"), &release.read("made/answers/scenarios.jsonl"));
    }
}
