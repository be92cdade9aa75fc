//! The decisions of the operations on packages, services, users and the kernel. The fake node stands for their
//! scripts too, which meet the real programs in the cluster bed's `system-operations` and `dnf`.

mod accounts;
mod kernel;
mod packages;
mod services;

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Call, FakeNode, Reply},
};

/// Each step is given a name and `sudo`, unless it has them.
fn settings(steps: Json) -> Json {
    let mut steps = if steps.is_array() { steps } else { json!([steps]) };
    for (index, step) in steps.as_array_mut().unwrap().iter_mut().enumerate() {
        let step = step.as_object_mut().unwrap();
        step.entry("name").or_insert(format!("step-{index}").into());
        step.entry("sudo").or_insert(true.into());
    }
    json!({ "steps": steps })
}

fn bare(steps: Json) -> Bed {
    let mut bed = Bed::new(garboard_steps::workflow, settings(steps));
    bed.add_node("web-1", ["web"]);
    bed
}

fn node(bed: &mut Bed) -> &mut FakeNode {
    bed.node("web-1")
}

/// Answers a look, given the script's arguments.
fn on_look(bed: &mut Bed, label: &str, answer: impl Fn(&FakeNode, &[String]) -> String + 'static) {
    bed.on_label(label, move |call| {
        let (root, arguments) = (if call.sudo { "root\n" } else { "" }, call.argv[4..].to_vec());
        Reply::out(root.to_owned() + &answer(call.node(), &arguments))
    });
}

/// The node's facts that start so, as a script would print them.
fn listed(node: &FakeNode, start: &str) -> String {
    let facts = node.facts.iter().filter(|(key, _)| key.starts_with(start));
    facts.map(|(key, value)| format!("{key} {}\n", value.as_str().unwrap())).collect()
}

/// What follows the program and its verb, less the options.
fn operands(call: &Call) -> Vec<String> {
    call.argv[2..].iter().filter(|word| !word.starts_with('-')).cloned().collect()
}

/// Applies these steps in place of the bed's, and gives the changes without the node's name.
#[track_caller]
fn sweep(bed: &mut Bed, steps: Json) -> Vec<String> {
    bed.settings = settings(steps);
    bed.sweep("apply").changes.into_iter().map(|change| change.what).collect()
}

#[track_caller]
fn assert_refused(bed: &mut Bed, steps: Json, words: &str) {
    bed.settings = settings(steps);
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains(words), "{:?}", outcome.failure());
    assert_eq!(outcome.changed(), [""; 0]);
}

#[test]
fn mistakes_are_refused_before_anything_connects() {
    let repository = |more: Json| {
        let mut all =
            json!({ "name": "site", "url": "https://example.com/apt", "key_url": "https://example.com/key" });
        all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({ "repository": all })
    };
    let cases = [
        (json!({ "packages": "-oDebug::X=1" }), "is not a package"),
        (json!({ "packages": ["vim-"] }), "is not a package"),
        (json!({ "packages": "vim git" }), "is not a package"),
        (json!({ "packages": ["vim=1", "vim=2"] }), "named twice"),
        (json!({ "packages": { "names": "vim=1", "absent": true } }), "any version"),
        (json!({ "packages": { "names": "vim", "purge": true } }), "`absent: true`"),
        (repository(json!({ "name": "../x" })), "letters"),
        (repository(json!({ "key_url": "http://example.com/key" })), "key_file"),
        (repository(json!({ "key_url": null })), "the key that signs it"),
        (repository(json!({ "suite": "stable\nTrusted: yes" })), "one suite"),
        (repository(json!({ "suite": "/", "components": "main" })), "flat"),
        (json!({ "service": { "name": "app" } }), "it needs `state`"),
        (json!({ "service": { "name": "app*", "state": "stopped" } }), "one unit"),
        (json!({ "service": { "name": "app@.service", "enabled": true } }), "template"),
        (json!({ "service": { "name": "app", "state": "running", "masked": true } }), "masked"),
        (json!({ "user": "-r" }), "not a name"),
        (json!({ "user": { "name": "app", "groups": "adm,sudo" } }), "not a name"),
        (json!({ "user": { "name": "app", "comment": "a:b" } }), "colon"),
        (json!({ "user": { "name": "app", "password": "$6$salt$hash" } }), "secret"),
        (json!({ "user": { "name": "app", "remove_home": true } }), "`absent: true`"),
        (json!({ "user_group": "1000" }), "not a name"),
        (
            json!({ "authorized_key": { "user": "app", "key": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAA" } }),
            "whole",
        ),
        (
            json!({ "authorized_key": { "user": "app", "key": "-----BEGIN OPENSSH PRIVATE KEY-----" } }),
            "private",
        ),
        (json!({ "authorized_key": { "user": "app", "key": "\n", "exclusive": true } }), "no key"),
        (json!({ "authorized_key": { "user": "app", "key": [], "key_options": "no-pty no-x" } }), "commas"),
        (json!({ "sysctl": { "values": { "net/../../etc": 1 } } }), "whole name"),
        (json!({ "sysctl": { "values": { "vm.a": "1\nvm.b = 2" } } }), "one line"),
        (json!({ "sysctl": { "values": { "vm.a": 1, "vm/a": 2 } } }), "same key"),
    ];
    // Nothing answers a command on this bed.
    let mut bed = bare(json!([]));
    for (step, words) in cases {
        assert_refused(&mut bed, step, words);
    }
}
