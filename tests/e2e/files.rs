//! Files, on real sshd nodes, on the local node and in the operator's folders.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use garboard_bed::sshd::{Spec, SshNodes};

use crate::harness::{Project, mode_of, nodes_of, put, put_with_mode};

/// `AT` stands for where the files are, and `CHANGES` for whether this is the first run.
const CONVERGE: &str = r#"
- name: converge
  calls:
    - { write: "new/deep/a 'b'.conf", content: "one\n", AT, gives: CHANGES }
    - { write: "-binary", content: { hex: "00ff0d0a" }, mode: "0750", AT, gives: CHANGES }
    - { write: empty, content: "", AT, gives: CHANGES }
    - { write: kept-mode, content: new, AT, gives: CHANGES }
    - { write: only-mode, content: old, mode: "0604", AT, gives: CHANGES }
    - { write: through, content: new, AT, gives: CHANGES }
    - { write: dangling, content: new, AT, gives: CHANGES }
    - { write: secret, content: { secret: token }, AT, gives: CHANGES }
    - { make_directory: made/inner, mode: "0710", AT, gives: CHANGES }
    - { link: current, to: new/deep, AT, gives: CHANGES }
    - { link: moved, to: empty, AT, gives: CHANGES }
    - { remove: doomed, AT, gives: CHANGES }
    - { remove: to-kept, AT, recursive: true, gives: CHANGES }
    - { remove: tree, recursive: true, AT, gives: CHANGES }
    - { upload: copies/large, from: ../source/large, AT, gives: CHANGES }
    - { upload: copies/small, from: ../source/small, mode: "0755", AT, gives: CHANGES }
    - write_all: [{ path: batch/a, content: a, AT }, { path: batch/b, content: b, AT }, { path: same, content: old, AT }]
      gives: [CHANGES, CHANGES, false]
- name: look
  calls:
    - { stat: "-binary", AT, gives: { kind: file, size: 4, mode: "0750", target: null } }
    - { stat: current, AT, gives: { kind: symlink, target: new/deep } }
    - { stat: made/inner, AT, gives: { kind: directory, mode: "0710" } }
    - { read: "-binary", AT, gives: { hex: "00ff0d0a" } }
    - { read: "current/a 'b'.conf", AT, gives: "one\n" }
    - { read: moved, AT, gives: "" }
    - { sha256: empty, AT, gives: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855 }
    - { entries: batch, AT, gives: [a, b] }
    - { entries: made/inner, AT, gives: [] }
    - { read_secret: secret, AT, as: secret }
    - { equal: [{ result: secret }, { secret: token }], gives: true }
    - { stat: missing, AT, gives: null }
    - { read: missing/below, AT, gives: null }
    - { read: empty/below, AT, gives: null }
    - { read_secret: missing, AT, gives: null }
    - { sha256: missing, AT, gives: null }
    - { entries: missing, AT, gives: null }
    - read_all: [{ path: batch/b, AT }, { path: missing, AT }, { path: batch, AT }]
      gives: [b, null, { error: { code: failed } }]
    - { write: batch, content: x, AT, fails: failed, saying: "batch is a folder" }
    - { make_directory: empty, AT, fails: failed, saying: not a folder }
    - { link: batch, to: empty, AT, fails: failed, saying: is a folder }
    - { upload: copy, from: nowhere, AT, fails: not-found, saying: nowhere }
    - { write: "", content: x, AT, fails: invalid }
- name: refused
  action: reset
  calls:
    - { remove: batch, AT, fails: failed, saying: not empty }
    - { write: empty/below, content: x, AT, fails: failed, saying: empty }
    - { entries: empty, AT, fails: failed, saying: Not a directory }
    - { write: circle, content: x, AT, fails: failed, saying: circle }
    - { remove: slashed/, recursive: true, AT, gives: true }
    - { write: fresh/, content: x, AT, fails: invalid, saying: names a folder }
"#;

fn large() -> Vec<u8> {
    (0..3_000_000u32).map(|number| (number % 251) as u8).collect()
}

fn converges(project: &Project, top: &str, at: &str, home: &Path) {
    for name in ["kept-mode", "only-mode", "same", "target", "doomed", "tree/inner/file", "kept/file"] {
        put_with_mode(home.join(name), 0o640, "old");
    }
    let links = [("through", "target"), ("dangling", "later"), ("moved", "target"), ("to-kept", "kept")];
    for (link, target) in
        links.into_iter().chain([("tree/out", "../kept"), ("slashed", "kept"), ("circle", "circle")])
    {
        symlink(target, home.join(link)).unwrap();
    }
    project.write("../source/large", large());
    project.write("../source/small", "#!/bin/sh\n");
    project.write("token.txt", "hush-hush-42");
    let top = format!("{top}secrets: {{ token: {{ file: token.txt }} }}");
    for (changes, counts) in [("true", [1, 1, 0]), ("false", [0, 2, 0])] {
        project.set_puppet(&top, &CONVERGE.replace("AT", at).replace("CHANGES", changes));
        project.play(&["apply"]).counts(counts).never_says("hush-hush-42");
    }
    project.play(&["run", "reset"]);

    let files: [(_, &[u8], _); _] = [
        ("new/deep/a 'b'.conf", b"one\n", 0o644),
        ("-binary", b"\0\xff\r\n", 0o750),
        ("empty", b"", 0o644),
        ("kept-mode", b"new", 0o640),
        ("only-mode", b"old", 0o604),
        ("target", b"new", 0o640),
        ("later", b"new", 0o644),
        ("secret", b"hush-hush-42", 0o600),
        ("kept/file", b"old", 0o640),
        ("copies/large", &large(), 0o644),
        ("copies/small", b"#!/bin/sh\n", 0o755),
        ("batch/a", b"a", 0o644),
    ];
    for (name, content, bits) in files {
        assert!(fs::read(home.join(name)).is_ok_and(|found| found == content), "{name} has other content");
        assert_eq!(mode_of(home.join(name)), bits, "{name}");
    }
    assert_eq!(mode_of(home.join("made/inner")), 0o710);
    for (link, target) in [("through", "target"), ("current", "new/deep"), ("moved", "empty")] {
        assert_eq!(fs::read_link(home.join(link)).unwrap(), Path::new(target));
    }
    for gone in ["doomed", "to-kept", "tree", "slashed", "fresh"] {
        assert!(fs::symlink_metadata(home.join(gone)).is_err(), "{gone} is still there");
    }
    assert_eq!(fs::read_dir(home.join("copies")).unwrap().count(), 2, "a temporary file is left");
}

#[test]
fn every_call_converges_over_ssh() {
    let bed = SshNodes::with_nodes(["n1"]).unwrap();
    converges(&Project::new(""), &nodes_of(&bed), "node: n1", &bed.node("n1").home());
}

#[test]
fn every_call_converges_on_the_local_node() {
    let project = Project::new("");
    converges(&project, crate::harness::HERE, "node: here", &project.path(""));
}

#[test]
fn every_call_converges_in_the_operators_folder() {
    let project = Project::new("");
    converges(&project, "", "local: true", &project.path(""));
}

#[test]
fn a_download_streams_what_is_too_large_to_read() {
    let bed = SshNodes::with_nodes(["n1"]).unwrap();
    fs::write(bed.node("n1").home().join("snapshot"), large()).unwrap();
    let stages = r#"
- name: fetch
  nodes: n1
  calls:
    - { read: snapshot, fails: limit, saying: download it }
    - { download: snapshot, to: backups/snapshot, gives: true }
    - { download: snapshot, to: backups/snapshot, gives: false }
    - { download: missing, to: backups/snapshot, fails: not-found, saying: n1 has no file missing }
    - { download: snapshot, to: backups, fails: failed, saying: is a folder }
    - { download: snapshot, to: other/, fails: invalid, saying: names a folder }
    - { download: backups/snapshot, local: true, to: copy, fails: invalid, saying: upload it }
"#;
    let project = Project::with_puppet(&format!("{}limits: {{ output: 1MiB }}", nodes_of(&bed)), stages);
    project.play(&["apply"]).counts([1, 0, 0]);
    assert!(fs::read(project.path("backups/snapshot")).unwrap() == large());
    assert_eq!(mode_of(project.path("backups/snapshot")), 0o600);
    assert_eq!(fs::read_dir(project.path("backups")).unwrap().count(), 1);
}

#[test]
fn owners_are_set_and_kept_needs_root() {
    let rule = "bed-ops ALL=(ALL) NOPASSWD: ALL";
    let bed = SshNodes::start([Spec::new("n1").account("bed-ops", "/bin/sh", None, &[rule])]).unwrap();
    let stages = r#"
- name: owners
  nodes: n1
  calls:
    - { write: theirs, content: a, sudo: true, owner: bed-ops, group: "4242", mode: "2750", gives: true }
    - { write: theirs, content: a, sudo: true, owner: bed-ops, group: "4242", mode: "2750", gives: false }
    - { write: theirs, content: b, sudo: true, gives: true }
    - { stat: theirs, gives: { owner: bed-ops, mode: "2750" } }
    - { make_directory: private, sudo: true, mode: "0700", gives: true }
    - { write: private/key, content: k, sudo: true, gives: true }
    - { write: private/key, content: k, sudo: true, owner: "4243", gives: true }
    - { read: private/key, sudo: true, gives: k }
    - { download: private/key, sudo: true, to: key, gives: true }
    - { upload: private/copy, sudo: true, from: key, gives: true }
    - { read: private/key, fails: failed, saying: private }
    - { write: private/other, content: x, fails: failed, saying: private }
    - { write: theirs, content: c, sudo: true, owner: no-such-user, fails: failed, saying: no-such-user }
"#;
    Project::with_puppet(&nodes_of(&bed), stages).play(&["apply"]);
    let home = bed.node("n1").home();
    let owners = |name| fs::metadata(home.join(name)).map(|found| (found.uid(), found.gid())).unwrap();
    assert_eq!(owners("theirs"), (owners(".").0, 4242));
    assert_eq!([owners("private/key"), owners("private/copy")], [(4243, 0), (0, 0)]);
    assert_eq!(fs::read(home.join("theirs")).unwrap(), b"b");
    assert_eq!(fs::read(home.join("private/copy")).unwrap(), b"k");
}

#[test]
fn copies_pass_through_the_real_age_and_damage_is_refused() {
    let bed = SshNodes::with_nodes(["n1"]).unwrap();
    let home = bed.node("n1").home();
    let content = b"the cluster's keys\n".repeat(50_000);
    fs::write(home.join("plain"), &content).unwrap();
    let project = Project::new("");
    let recipient = project.age_key("key");
    project.age_key("other");
    let stages = r#"
- name: seal
  nodes: n1
  calls:
    - { download: plain, to: sealed, through: [{ program: [age, -r, RECIPIENT], intent: observe }], gives: true }
    - { download: plain, to: none, through: [{ program: [age, -r, nobody], intent: observe }], fails: exited, saying: nobody }
    - { download: plain, to: none, through: [{ program: [age] }], fails: invalid, saying: observing }
- name: open
  nodes: n1
  action: reset
  calls:
    - { read_secret: key, local: true, as: key }
    - { upload: opened, from: sealed, through: [{ program: [age, -d, -i, "{{KEY}}"], scratch: { KEY: { result: key } }, intent: observe }] }
    - { upload: opened, from: sealed, through: [{ program: [age, -d, -i, key], intent: observe }], gives: false }
    - { upload: none, from: sealed, through: [{ program: [age, -d, -i, other], intent: observe }], fails: exited, saying: no identity }
    - { upload: none, from: cut, through: [{ program: [age, -d, -i, key], intent: observe }], fails: exited }
"#;
    project.set_puppet(&nodes_of(&bed), &stages.replace("RECIPIENT", &recipient));
    project.play(&["apply"]);
    let sealed = fs::read(project.path("sealed")).unwrap();
    assert!(sealed.starts_with(b"age-encryption.org/v1\n") && !project.has("none"));
    project.write("cut", &sealed[..sealed.len() - 1]);

    project.play(&["plan", "reset"]);
    assert!(!home.join("opened").exists());
    project.play(&["run", "reset", "--yes"]);
    assert!(fs::read(home.join("opened")).unwrap() == content && !home.join("none").exists());
    assert_eq!(mode_of(home.join("opened")), 0o600);
}

#[test]
fn a_write_on_this_machine_changes_only_the_content() {
    let stages = r#"
- name: write
  calls:
    - { write: files/acl, content: new, local: true, gives: true }
    - { write: files/linked, content: n, local: true, gives: true }
    - { upload: files/xattr, from: files/linked, local: true, gives: true }
    - { write: files/shared/plain, content: longer, local: true, gives: true }
    - { write: files/closed/own, content: longer, local: true, gives: true }
    - { write: files/shared/new, content: new, local: true, gives: true }
"#;
    let project = Project::with_puppet("", stages);
    let sh = |script: &str| project.sh(script);
    sh("mkdir -p files/shared files/closed; cd files; for file in acl linked xattr shared/plain closed/own; do
        echo old >$file; done; chmod 600 acl; setfacl -m u:daemon:rw acl; setfattr -n user.origin -v site xattr
        chown daemon:bin xattr || true; ln linked other-name; chmod 555 closed
        setfacl -d -m u:bin:rw,o::- shared; echo >shared/by-shell");
    let describe =
        "cd files; set -- acl linked xattr */plain */own; stat -c '%a %u %g %h' $@; getfattr -d -m - $@";
    let before = sh(describe);
    project.play(&["apply"]);
    assert_eq!(sh(describe), before);
    assert_eq!(sh("cd files; chmod 755 closed; cat acl other-name xattr */plain */own"), "newnnlongerlonger");
    assert_eq!(sh("getfacl -c files/shared/new"), sh("getfacl -c files/shared/by-shell"));
    assert_eq!(sh("find . -name '.garboard-*'"), "");
}

#[test]
fn a_plan_says_where_links_lead() {
    let bed = SshNodes::with_nodes(["n1"]).unwrap();
    let stages = r#"
- name: write
  calls:
    - { write: through, content: new, AT }
    - { write: dangling, content: new, AT }
    - { write: folder/new, content: new, AT }
    - { remove: folder/old, AT }
    - { remove: through, AT }
    - { write: real/plain, content: new, AT }
"#;
    for at in ["node: n1", "local: true"] {
        let project = Project::with_puppet(&nodes_of(&bed), &stages.replace("AT", at));
        let home = if at == "node: n1" { bed.node("n1").home() } else { project.path("") };
        put(home.join("real/old"), "old");
        put(home.join("real/file"), "old");
        for (link, target) in [("through", "real/file"), ("dangling", "real/later"), ("folder", "real")] {
            symlink(target, home.join(link)).unwrap();
        }
        let (changes, home) =
            (project.run(&["plan", "--json"]).exits(0).changes(), home.canonicalize().unwrap());
        let real = changes.iter().map(|change| Some(Path::new(change.split_once(", through a link to ")?.1)));
        let led_to: Vec<_> =
            real.map(|real| real.map(|real| real.strip_prefix(&home).unwrap().to_str().unwrap())).collect();
        let expected =
            [Some("real/file"), Some("real/later"), Some("real/new"), Some("real/old"), None, None];
        assert_eq!(led_to, expected, "{at}");
    }
}
