//! A release's built modules still run, and what it pushed can still be pulled.

use std::fs;

use garboard_bed::http_server::{HttpServer, Reply};
use serde_json::Value as Json;

use super::Release;
use crate::{conformance, harness::Project};

/// Without the host's own warnings, whose wording may change.
pub fn transcript(release: &Release) -> String {
    let name = format!("released-{}", release.number);
    let whole = conformance::transcript(&name, &release.path("made/conformance.wasm"), "module.c");
    let is_promised = |line: &&str| !line.contains(": (warning) ") || line.starts_with("report ");
    whole.split_inclusive('\n').filter(is_promised).collect()
}

#[test]
fn a_built_module_gets_the_same_from_every_function_needs_root() {
    for release in Release::all() {
        let (expected, found) = (release.read("made/transcript.txt"), transcript(&release));
        // The first release showed the content of a file whose mode denies others.
        let expected = expected.replace("group daemon), with a diff", "group daemon, content not shown)");
        assert!(found == expected, "{}", similar::TextDiff::from_lines(&expected, &found).unified_diff());
    }
}

/// A registry that has this manifest under every tag, and the conformance module as every blob.
fn registry(release: &Release, manifest: String) -> (HttpServer, String) {
    let module = fs::read(release.path("made/conformance.wasm")).unwrap();
    let server = HttpServer::start(move |request| match request.target.split('/').nth(3) {
        Some("manifests") => Reply::ok(manifest.clone()),
        Some("blobs") => Reply::ok(module.clone()),
        _ => Reply::ok("{}"),
    })
    .unwrap();
    let reference = format!("oci://127.0.0.1:{}/conformance:1", server.port());
    (server, reference)
}

#[test]
fn a_pushed_module_is_pulled_and_a_newer_layout_is_refused() {
    for release in Release::all() {
        let (project, manifest) = (Project::new(""), release.read("made/oci/manifest.json"));
        let layer = serde_json::from_str::<Json>(&manifest).unwrap()["layers"][0]["digest"].take();
        let (_server, reference) = registry(&release, manifest.clone());
        let module = project.run(&["inspect", "--json", &reference]).exits(0).lines().remove(0);
        assert_eq!(module["name"], "conformance");
        assert_eq!(format!("sha256:{}", module["sha256"].as_str().unwrap()), layer);

        let (_server, reference) = registry(&release, manifest.replace("config.v0+json", "config.v99+json"));
        project.run(&["inspect", &reference]).exits(2).says(&reference);
    }
}
