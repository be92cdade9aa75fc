//! Each limit stops a module that passes it, and lets the same module through once it is raised.

use garboard_bed::http_server::{HttpServer, Reply};

use crate::harness::{Project, puppet};

#[track_caller]
fn raising_fixes(key: &str, [low, high]: [&str; 2], calls: &str) {
    let project = Project::new("");
    project.write("large", "x".repeat(3 << 20));
    let apply = |limit| {
        let keys = ["allow: requested", &format!("limits: {{ {key}: {limit} }}")];
        project.set_workflows("", &[puppet(&keys, &format!("- {{ name: act, calls: [{calls}] }}"))]);
        project.run(&["--json", "apply"])
    };
    let stopped = apply(low).exits(1);
    let error = &stopped.events("task-ended")[0]["error"];
    let advice = error["message"].as_str().unwrap().split_once("raise `").unwrap_or_default().1;
    assert!(error["code"] == "limit" && advice.contains(key), "{error}");
    apply(high).exits(0);
}

const READ_LARGE: &str = "{ read: large, local: true }";

#[test]
fn memory() {
    raising_fixes("memory", ["4MiB", "64MiB"], READ_LARGE);
}

#[test]
fn cpu() {
    raising_fixes("cpu", ["20ms", "10m"], &[READ_LARGE; 3].join(", "));
}

#[test]
fn output() {
    raising_fixes("output", ["1MiB", "8MiB"], READ_LARGE);
    raising_fixes("output", ["10KiB", "1MiB"], "{ program: [head, -c, '20000', large], capture: true }");
    raising_fixes("output", ["10KiB", "1MiB"], &format!("{{ note: {} }}", "x".repeat(20_000)));
    let server = HttpServer::start(|_| Reply::ok("x".repeat(20_000))).unwrap();
    raising_fixes("output", ["10KiB", "1MiB"], &format!("{{ http: '{}' }}", server.url("/")));
}

#[test]
fn state() {
    for store in ["durable", "this-run", "outputs"] {
        let call = format!("{{ state_set: key, store: {store}, value: {} }}", "x".repeat(2000));
        raising_fixes("state", ["1KiB", "4KiB"], &call);
    }
}

#[test]
fn handles() {
    let files = ["{ path: absent, local: true }"; 40].join(", ");
    raising_fixes("handles", ["20", "100"], &format!("{{ read_all: [{files}] }}"));
    raising_fixes("handles", ["20", "100"], &["{ generate: 16 }"; 40].join(", "));
}
