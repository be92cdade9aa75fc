//! What a step gives away in passing stays private.

use super::{rewrite, site, steps};
use crate::harness::{mode_of, put_with_mode};

#[test]
fn stages_hides_a_password_in_a_summary() {
    let site = site(&steps(&["{ name: s, run: PGPASSWORD=Sesame1 psql }"]));
    for line in [&["stages"][..], &["stages", "--json"]] {
        site.project.run(line).exits(0).says("PGPASSWORD=(hidden)").never_says("Sesame1");
    }
}

#[test]
fn a_recording_keeps_nothing_that_a_guard_printed() {
    let site = site(&steps(&[
        "{ name: met, nodes: a, run: 'true', unless: grep kubelet users.csv }",
        "{ name: unmet, nodes: a, run: 'true', unless: cat users.csv; false }",
    ]));
    site.write("a", "users.csv", "Sesame1,kubelet\n");
    site.project.run(&["record", "-o", "recording"]).exits(0);
    assert!(!site.project.read("recording/recording.json").contains("Sesame1"));
    let replay = site.project.run(&["--json", "plan", "--against", "recording"]).exits(0);
    assert_eq!(replay.tasks("unchanged"), ["steps/met a"]);
    assert_eq!(replay.tasks("changed"), ["steps/unmet a"]);
}

#[test]
fn a_source_is_closed_only_if_it_holds_a_secret() {
    let site = site("");
    let files = [
        ("token", "Sesame1\n", 0o600),
        ("config", "login Sesame1\n", 0o600),
        ("word", "the admin\n", 0o644),
        ("check", "grep -q \"BEGIN PRIVATE KEY\" /etc/kubernetes/pki/apiserver.key\n", 0o644),
    ];
    site.project.write("short", "admin");
    let all = files.map(|(name, content, _)| {
        put_with_mode(site.project.path(name), 0o644, content);
        format!("{{ name: {name}, nodes: a, file: {{ path: {name}, source: {name} }} }}")
    });
    let secrets = "secrets: { token: { file: token }, short: { file: short } }";
    rewrite(&site, &format!("{secrets}\n{}", steps(&all.each_ref().map(String::as_str))));
    site.project.run(&["apply"]).exits(0);
    for (name, _, mode) in files {
        assert_eq!(mode_of(site.path("a", name)), mode, "{name}");
    }
}
