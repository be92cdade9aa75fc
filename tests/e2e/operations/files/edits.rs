//! `line`, `block` and `validate`, with the real visudo.

use std::fs;

use serde_json::json;

use super::Lab;
use crate::harness::{mode_of, put_with_mode};

#[test]
fn visudo_keeps_a_bad_rule_out() {
    let lab = Lab::new(&["gnu"]);
    let sudoers = lab.site.path("gnu", "sudoers");
    put_with_mode(&sudoers, 0o440, "backup ALL=(ALL) /usr/bin/a-private-program\n");
    let rule = |text: &str, show_diff: bool| {
        let line =
            json!({ "path": "sudoers", "text": text, "validate": "visudo -cf '%s'", "show_diff": show_diff });
        lab.set(json!([{ "line": line }]));
    };
    rule("ops ALL=(ALL", false);
    lab.run("plan").exits(0).never_says("a-private-program");
    assert!(lab.run("apply").exits(1).says("sudoers was left as it is").changes().is_empty());
    rule("ops ALL=(ALL", true);
    lab.run("plan").exits(1).says("syntax error");

    rule("ops ALL=(ALL) ALL", false);
    lab.converge().never_says("a-private-program");
    assert!(lab.site.read("gnu", "sudoers").ends_with("program\nops ALL=(ALL) ALL\n"));
    assert_eq!(mode_of(sudoers), 0o440);
}

#[test]
fn a_secret_is_validated_only_when_it_differs() {
    let lab = Lab::new(&["gnu"]);
    lab.site.project.write("url", "a-secret-text");
    let validate = "grep -q secret %s; echo >>checks";
    lab.set(json!([{ "file": { "path": "token", "content": { "secret": "url" }, "validate": validate } }]));
    lab.converge().never_says("a-secret-text");
    assert_eq!(lab.site.read("gnu", "checks"), "\n");
}

#[test]
fn a_file_from_windows_keeps_its_form_and_a_plan_shows_each_edit() {
    let lab = Lab::new(&["gnu", "busybox"]);
    lab.paths("app.ini").iter().for_each(|path| put_with_mode(path, 0o664, b"\xef\xbb\xbfport=1\r\nlast"));
    lab.paths("latin").iter().for_each(|path| put_with_mode(path, 0o644, b"caf\xe9\n"));
    lab.set(json!([
        { "line": { "path": "app.ini", "match": "^port=\\d$", "text": "port=2" } },
        { "block": { "path": "app.ini", "marker": "; {mark}", "text": "a\nb\n", "after": "^port=2" } },
        { "line": { "path": "latin", "text": "tea", "after": "^caf" } },
        { "file": { "path": "latin", "mode": "0604" } },
    ]));
    lab.run("plan").exits(0).says("port=2\\r\\n+; BEGIN");
    lab.converge();
    for home in lab.paths("") {
        assert_eq!(
            fs::read(home.join("app.ini")).unwrap(),
            b"\xef\xbb\xbfport=2\r\n; BEGIN\r\na\r\nb\r\n; END\r\nlast"
        );
        assert_eq!(fs::read(home.join("latin")).unwrap(), b"caf\xe9\ntea\n");
        assert_eq!(["app.ini", "latin"].map(|name| mode_of(home.join(name))), [0o664, 0o604]);
    }
}
