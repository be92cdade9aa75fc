//! Every WIT function, from every language, with the same effects. See tests/conformance.

use std::{collections::BTreeSet, fs, path::Path};

use garboard_bed::{
    api_server::ApiServer,
    guests,
    http_server::{HttpServer, Reply, Request},
    sshd::{Spec, SshNodes},
};
use serde_json::json;

use crate::harness::{Finished, Project, ROOT, assert_current, built};

const EXPECTED: &str = "tests/conformance/expected.txt";
const HELPERS: &str = "tests/conformance/helpers.txt";
const TOKEN: &str = "open sesame";

fn answer(request: &Request) -> Reply {
    let length = request.header("x-token").unwrap_or_default().len();
    match request.target.as_str() {
        "/echo" => Reply::ok(request.body.clone()).header("X-Token-Length", &length.to_string()),
        "/moved" => Reply::redirect(302, "/echo"),
        "/never" => Reply::never(),
        "/token" => Reply::ok(TOKEN),
        _ => Reply::status(404, ""),
    }
}

/// A line for each event that doesn't depend on timing.
fn lines(run: &Finished) -> String {
    let line = |event: &serde_json::Value| {
        let text = |key: &str| event[key].as_str().unwrap_or_default().trim_end().to_owned();
        let told = match event["event"].as_str()? {
            "note" if text("stage").is_empty() => return None,
            "note" => text("text"),
            kind @ ("step" | "warning" | "output") => format!("({kind}) {}", text("text")),
            "progress" => format!("(progress) {} of {}", event["done"], event["total"]),
            "table" => format!("(table) {} {} {}", event["title"], event["header"], event["rows"]),
            "change" => format!(
                "(change) {}{}",
                text("summary"),
                if event["diff"].is_string() { ", with a diff" } else { "" }
            ),
            "task-ended" => {
                let (code, details) = (&event["error"]["code"], &event["error"]["details"]);
                let error =
                    [code, &details["status"], &details["output"]].into_iter().filter(|part| !part.is_null());
                format!("({}){}", text("outcome"), error.map(|part| format!(" {part}")).collect::<String>())
            }
            _ => return None,
        };
        Some(
            format!("{} {}: {told}\n", text("stage").replace("conformance/", ""), text("node"))
                .replace(" :", ":"),
        )
    };
    run.lines().iter().filter_map(line).collect()
}

#[track_caller]
fn assert_same(file: &str, found: &str) {
    let expected = fs::read_to_string(format!("{ROOT}/{file}")).unwrap();
    assert!(found == expected, "{}", similar::TextDiff::from_lines(expected.as_str(), found).unified_diff());
}

/// `crash_site` is part of the place that the language gives for a crash.
pub fn transcript(language: &str, module: &Path, crash_site: &str) -> String {
    let bed = SshNodes::start([Spec::new("n1"), Spec::new("closed").config("PermitOpen none")]).unwrap();
    let (project, site) = (Project::new(""), HttpServer::start(answer).unwrap());
    let ([open, mutual], namespace) =
        (project.tls_servers("local", [""; 2]), format!("conformance-{language}"));
    let worker = json!({ "cluster_address": "10.0.0.1", "groups": ["worker"], "labels": { "disk": "ssd" }, "vars": { "rack": 7 } });
    let mut environment = json!({
        "name": "lab",
        "ssh": { "config": bed.ssh_config() },
        "nodes": { "n1": worker, "closed": {} },
        "secrets": { "token": { "file": "token" } },
        "workflows": [{ "use": module, "allow": "requested", "with": {
            "site": site.url(""), "open": open.url("/"), "mutual": mutual.url("/"),
            "namespace": namespace, "token": { "secret": "token" },
        } }],
    });
    project.write("garboard.yaml", environment.to_string());
    project.write("token", TOKEN);
    project.write("local/mark.j2", "{{ word }} on {{ node.name }}\n");
    project.write("local/kubeconfig", ApiServer::shared().kubeconfig());
    project.write(
        "local/manifests/b.yaml",
        "{ apiVersion: v1, kind: ConfigMap, metadata: { name: b, labels: { of: b } }, data: { colour: green } }",
    );

    let run = |arguments: &[&str]| project.run(&[arguments, &["--json"]].concat()).never_says(TOKEN);
    let runs = [
        run(&["apply"]),
        run(&["plan", "withhold"]).exits(0),
        run(&["run", "end", "--only", "host-error"]).exits(1),
        run(&["run", "end", "--only", "own-error"]).exits(4).says("ask a person"),
    ];
    let crash = run(&["run", "end", "--only", "crash"]).exits(1);
    let message = crash.events("task-ended")[0]["error"].to_string();
    assert!(message.contains("the disk is on fire") && message.contains(crash_site), "{crash}");

    if ["python", "typescript", "go"].contains(&language) {
        let told = ["helpers", "computed"].map(|action| lines(&run(&["run", action]).exits(0))).concat();
        let notes: String = told.split_inclusive('\n').filter(|line| !line.contains(": (")).collect();
        assert_same(HELPERS, &notes.replace(&namespace, "NAMESPACE"));
    }

    environment["workflows"][0]["with"] = json!({ "sitte": "", "namespace": 3 });
    project.write("garboard.yaml", environment.to_string());
    run(&["plan"]).exits(2).says("did you mean `site`?").says("`namespace`").says("`token`");
    runs.iter().map(lines).collect::<String>().replace(&site.url(""), "SITE").replace(&namespace, "NAMESPACE")
}

#[track_caller]
fn conforms(language: &str, crash_site: &str) {
    let found = transcript(language, &built(&format!("tests/conformance/{language}")), crash_site);
    assert_same(EXPECTED, &found);
}

#[test]
fn rust_gives_the_transcript_needs_root() {
    let module = guests::package("garboard-conformance").unwrap();
    assert_current(EXPECTED, &transcript("rust", &module, "src/lib.rs:"));
}

#[test]
fn python_conforms_needs_root() {
    conforms("python", "app.py\\\", line ");
}

#[test]
fn typescript_conforms_needs_root() {
    conforms("typescript", ".ts:");
}

#[test]
fn go_conforms_needs_root() {
    conforms("go", "main.go:");
}

#[test]
fn c_conforms_needs_root() {
    conforms("c", "module.c");
}

#[test]
fn the_transcript_names_every_function_of_the_wit_and_no_other() {
    let mut resolve = wit_bindgen_core::wit_parser::Resolve::default();
    resolve.push_dir(format!("{ROOT}/wit")).unwrap();
    let mut declared = BTreeSet::new();
    for (_, interface) in resolve.interfaces.iter().filter(|(_, it)| it.name.as_deref() != Some("module")) {
        let names = interface.functions.keys().map(|name| name.rsplit(']').next().unwrap());
        declared.extend(names.map(|name| format!("{} {name}", interface.name.as_ref().unwrap())));
    }
    let transcript = fs::read_to_string(format!("{ROOT}/{EXPECTED}")).unwrap();
    let mut named = BTreeSet::new();
    for (task, told) in transcript.lines().filter_map(|line| line.split_once(": ")) {
        let (stage, functions) =
            (task.split(' ').next().unwrap(), told.split_once(" = ").unwrap_or_default().0);
        if stage != "need" && !told.starts_with('(') {
            named.extend(functions.split_whitespace().map(|function| format!("{stage} {function}")));
        }
    }
    assert_eq!(declared.symmetric_difference(&named).collect::<Vec<_>>(), [""; 0]);
}
