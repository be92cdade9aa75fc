//! `download`, by curl, GNU's wget and BusyBox's, from a server on loopback.

use std::{
    fs,
    sync::{Arc, Barrier},
};

use garboard_bed::http_server::{HttpServer, Reply};
use serde_json::{Value as Json, json};

use super::{Lab, sha256, tree};
use crate::harness::{chmod, put_with_mode};

const NODES: [&str; 4] = ["gnu", "busybox", "uutils", "wget"];

fn server() -> HttpServer {
    let answer = |target: &str| match target.split('?').next() {
        Some("/moved") => Reply::redirect(302, "/tool"),
        Some("/tool") => Reply::ok("tool"),
        Some("/other") => Reply::ok("other"),
        _ => Reply::status(404, "tool"),
    };
    HttpServer::start(move |request| answer(&request.target)).unwrap()
}

fn download(url: impl Into<Json>) -> Json {
    json!([{ "download": { "url": url.into(), "sha256": sha256(b"tool"), "path": "-bin/my tool", "mode": "0755" } }])
}

#[track_caller]
fn assert_only_file(lab: &Lab, expected: &str) {
    for folder in lab.paths("-bin") {
        assert_eq!(Vec::from_iter(tree(&folder)), [("my tool".to_owned(), expected.to_owned())]);
    }
}

#[test]
fn a_file_is_fetched_only_while_its_digest_differs() {
    let (lab, server) = (Lab::new(&NODES), server());
    lab.set(download(server.url("/moved?a[1]={b}&c")));
    lab.run("plan").exits(0).says("download -bin/my tool");
    assert!(server.requests().is_empty());
    lab.converge();
    lab.paths("-bin/my tool").iter().for_each(|path| chmod(path, 0o600));
    lab.converge();
    assert_only_file(&lab, "755 tool");
    assert_eq!(server.requests().len(), 2 * NODES.len());
}

#[test]
fn a_bad_download_replaces_nothing_and_leaves_nothing() {
    let (lab, server) = (Lab::new(&NODES), server());
    lab.paths("-bin/my tool").iter().for_each(|path| put_with_mode(path, 0o700, "old"));
    for (target, why) in [("/other", sha256(b"other")), ("/missing", "404".to_owned())] {
        lab.set(download(server.url(target)));
        let failed = lab.run("apply").exits(1).counts([0, 0, 4]);
        assert!(failed.events("task-ended").iter().all(|task| task.to_string().contains(&why)), "{failed}");
        assert_only_file(&lab, "700 old");
    }
}

#[test]
fn a_secret_url_is_in_no_argument_and_no_output() {
    let (lab, server) = (Lab::new(&["gnu", "wget", "busybox"]), server());
    for (node, program) in [("gnu", "curl"), ("wget", "wget")] {
        let (script, spy) = (lab.programs.path().join("spy"), lab.programs.path().join(node).join(program));
        let real = garboard_bed::tools::find(program).unwrap();
        fs::write(
            &script,
            format!("#!/bin/sh\necho \"$*\" >>\"$HOME/arguments\"\nexec {} \"$@\"\n", real.display()),
        )
        .unwrap();
        // Another process writes it, or another test's fork could hold it open, and busy.
        lab.site.project.tool("install", &[script.to_str().unwrap(), spy.to_str().unwrap()]);
    }
    lab.site.project.write("url", server.url("/tool?key=k3y-of-the-mirror\n"));
    lab.set(download(json!({ "secret": "url" })));
    lab.run("apply").exits(1).counts([2, 0, 1]).says("install curl first").never_says("k3y-of");
    for node in ["gnu", "wget"] {
        let arguments = lab.site.read(node, "arguments");
        assert!(arguments.contains("draft") && !arguments.contains("k3y-of"), "{arguments}");
        assert_eq!(lab.site.read(node, "-bin/my tool"), "tool");
    }
}

#[test]
fn a_download_outlives_a_killed_run_and_is_never_seen_in_part() {
    let lab = Lab::new(&["gnu"]);
    let killed = Arc::new(Barrier::new(2));
    let waiting = killed.clone();
    let server = HttpServer::start(move |_| {
        let waiting = waiting.clone();
        Reply::raw(move |stream| {
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nto")?;
            waiting.wait();
            stream.write_all(b"ol")
        })
    })
    .unwrap();
    lab.set(download(server.url("/tool")));
    let mut running = lab.site.project.spawn(&["apply"]);
    running.wait_for("the request", |_| !server.requests().is_empty());
    running.kill();
    assert!(!lab.site.path("gnu", "-bin/my tool").exists());
    killed.wait();
    lab.converge();
    assert_only_file(&lab, "755 tool");
    assert_eq!(server.requests().len(), 1);
}
