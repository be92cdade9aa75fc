use garboard_sdk::{
    prelude::*,
    testing::{Bed, HttpReply, Reply},
};
use garboard_steps::workflow;

const QUOTA: &str = "apiVersion: v1\nkind: ResourceQuota\nmetadata: { name: small }\n";

fn bed(steps: Json) -> Bed {
    let mut bed = Bed::new(workflow, json!({ "steps": steps }));
    bed.add_node("cp-1", ["control-plane"]);
    bed.add_node("wk-1", ["worker"]);
    bed.secret("token", "s3cret-text");
    bed.on(["sh", "-c"], |_| Reply::ok());
    bed.on(["sh", "-c", "test -e enrolled"], |call| Reply::ok_if(call.node().exists("enrolled")));
    bed.on(["sh", "-c", "-e", "./enrol"], |call| {
        let token = call.env["TOKEN"].clone();
        call.node().write("enrolled", token);
        Reply::ok()
    });
    bed
}

#[test]
fn every_kind_of_step_survives_any_interruption() {
    let mut bed = bed(json!([
        { "name": "motd", "nodes": "worker", "sudo": true, "then": "reload",
          "file": { "path": "/etc/motd", "content": "hello\n", "mode": "0640", "group": "adm" } },
        { "name": "enrol", "run": "./enrol", "unless": "test -e enrolled", "env": { "TOKEN": { "secret": "token" } }, "timeout": "5m" },
        { "name": "tool", "nodes": ["cp-1"], "file": { "path": "bin/tool", "source": "files/tool" } },
        { "name": "key", "nodes": "cp-1", "file": { "path": "key", "content": { "secret": "token" } } },
        { "name": "old", "file": { "path": "old", "absent": true } },
        { "name": "quota", "apply": "manifests", "namespace": "web" },
        { "name": "site", "probe": "https://app.example.com/healthz" },
    ]));
    bed.world.operator.write("files/tool", "binary");
    bed.world.operator.write("manifests/quota.YAML", QUOTA);
    bed.world.operator.write("manifests/README.md", "not: [a manifest");
    bed.node("wk-1").write("old", "");
    bed.on_http("GET", "https://app.example.com/", |call| {
        HttpReply::new(if call.world.now < secs(5) { 503 } else { 204 }, "")
    });

    let planned = bed.plan("apply").ok();
    assert_eq!(planned.known_after_apply(), ["site"]);
    let expected = [
        "wk-1: write /etc/motd",
        "wk-1: sh -c -e reload",
        "cp-1: sh -c -e ./enrol",
        "wk-1: sh -c -e ./enrol",
        "cp-1: write bin/tool",
        "cp-1: write key",
        "wk-1: remove old",
        "apply ResourceQuota web/small",
    ];
    assert_eq!(planned.changed(), expected);
    assert_eq!(bed.sweep("apply").changed(), expected);
    let motd = &bed.node("wk-1").files["/etc/motd"];
    assert_eq!((motd.mode, motd.group.as_str()), (0o640, "adm"));
    assert_eq!(bed.node("cp-1").files["key"].mode, 0o600);
    assert_eq!(bed.node("wk-1").text("enrolled").unwrap(), "s3cret-text");
    bed.plan("apply").assert_unchanged();
}

#[test]
fn an_unless_with_no_answer_never_lets_the_command_run() {
    // An observation whose answer is lost leaves nothing in doubt.
    let same = |code| (code, code);
    for (code, reported) in [same(Code::Timeout), (Code::Unknown, Code::Failed), same(Code::Unreachable)] {
        let mut bed = bed(json!([{ "name": "a", "run": "wipe", "unless": "look" }]));
        bed.on(["sh", "-c", "look"], move |_| Reply::error(code));
        let outcome = bed.apply();
        assert_eq!((outcome.failure().code, outcome.changes.len()), (reported, 0));
    }
}

#[test]
fn a_failed_follow_up_stays_owed_even_when_unless_now_succeeds() {
    let file = json!({ "path": "enrolled", "content": "" });
    let mut bed = bed(
        json!([{ "name": "a", "nodes": "wk-1", "file": file, "unless": "test -e enrolled", "then": "reload" }]),
    );
    bed.on(["sh", "-c", "-e", "reload"], |_| Reply::fail(1, "no"));
    assert_eq!(bed.apply().failure().code, Code::Exited);
    bed.on(["sh", "-c", "-e", "reload"], |_| Reply::ok());
    assert_eq!(bed.apply().ok().changed(), ["wk-1: sh -c -e reload"]);
    bed.apply().assert_unchanged();
}

#[test]
fn steps_belong_to_their_actions_and_groups() {
    let mut bed = bed(json!([
        { "name": "a", "run": "a", "group": "g" },
        { "name": "b", "run": "b", "group": "g", "action": ["apply", "backup"] },
        { "name": "c", "run": "c", "nodes": [] },
    ]));
    bed.settings["rolling"] = json!({ "g": 1 });
    assert_eq!(bed.apply().ok().order(), ["a on cp-1", "b on cp-1", "a on wk-1", "b on wk-1"]);
    assert_eq!(bed.run("backup").ok().order(), ["b on cp-1", "b on wk-1"]);
    assert!(bed.run("reset").failure().message.contains("no workflow has stages for the action `reset`"));
}

#[test]
fn a_probe_times_out_with_what_it_saw_last() {
    let mut bed = bed(
        json!([{ "name": "a", "probe": "http://app/", "via": "worker", "status": 401, "timeout": "20s" }]),
    );
    bed.on_http("GET", "http://app/", |call| {
        HttpReply::new(if call.via == Some("wk-1") { 200 } else { 500 }, "")
    });
    assert!(bed.apply().failure().message.ends_with("status 200"));
    assert_eq!(bed.world.now, secs(20));
}

#[test]
fn a_missing_manifest_leaves_the_cluster_alone() {
    let mut bed = bed(json!([{ "name": "a", "apply": ["quota.yaml", "gone.yaml"] }]));
    bed.world.operator.write("quota.yaml", QUOTA);
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("gone.yaml does not exist") && outcome.changes.is_empty());
}

#[test]
fn an_override_cannot_swap_one_step_for_another() {
    let mut bed = bed(json!([{ "name": "a", "run": "a" }]));
    bed.overrides
        .push(("all".into(), json!({ "steps": [{ "name": "wipe", "run": "wipe", "destructive": true }] })));
    let outcome = bed.apply();
    assert_eq!((outcome.failure().code, outcome.changes.len()), (Code::Invalid, 0));
}

#[test]
fn senseless_steps_are_refused_with_their_place() {
    let cases = [
        (json!({ "name": "x" }), ""),
        (json!({ "name": "first", "run": "x" }), "/name"),
        (json!({ "name": "a/b", "run": "x" }), "/name"),
        (json!({ "name": "x", "run": " " }), "/run"),
        (json!({ "name": "x", "run": "x", "probe": "http://a" }), "/probe"),
        (json!({ "name": "x", "run": "x", "then": "y" }), "/then"),
        (json!({ "name": "x", "run": "x", "env": { "A-B": 1 } }), "/env"),
        (json!({ "name": "x", "run": "x", "group": "g" }), "/group"),
        (json!({ "name": "x", "apply": "x", "sudo": true }), "/sudo"),
        (json!({ "name": "x", "probe": "example.com" }), "/probe"),
        (json!({ "name": "x", "file": { "path": "p" } }), "/file"),
        (json!({ "name": "x", "file": { "path": "~/p", "content": "" } }), "/file/path"),
    ];
    for (step, key) in cases {
        let steps =
            json!([{ "name": "first", "run": "x", "group": "g" }, { "name": "second", "run": "x" }, step]);
        let error = bed(steps).stages("apply").unwrap_err();
        assert_eq!(
            (error.code, error.details),
            (Code::Invalid, Some(json!({ "pointer": format!("/steps/2{key}") })))
        );
    }
}

#[test]
fn a_command_with_no_timeout_may_take_hours() {
    let mut bed = bed(json!([{ "name": "a", "nodes": "wk-1", "run": "slow" }]));
    assert_eq!(
        bed.stages("apply").unwrap()["stages"][0]["timeout"],
        format!("{}ms", 30 * 24 * 3_600_000_u64)
    );
}
