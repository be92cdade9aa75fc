//! Ways out of a granted folder, and ways to run what wasn't granted.

use std::{fs, os::unix::fs::symlink, path::Path};

use garboard_bed::sshd::SshNodes;

use crate::harness::{HERE, Project, nodes_of, put};

/// In `home`, only `open` is granted. `at` makes a call's path one of that machine.
fn stays_inside(project: &Project, home: &Path, top: &str, allow: &str, at: &str) {
    for folder in ["open", "open-too", "private"] {
        put(home.join(folder).join("file"), folder);
    }
    symlink("../private", home.join("open/to-folder")).unwrap();
    symlink(home.join("private/file"), home.join("open/to-file")).unwrap();
    symlink("../private/new", home.join("open/to-nothing")).unwrap();
    let calls = "
- { read: open/file, AT, gives: open }
- { write: open/deep/../new, content: x, AT, gives: true }
# Dots, and a name that only starts alike.
- { read: open/../private/file, DENIED }
- { write: open/absent/../../private/new, content: x, DENIED }
- { read: open-too/file, DENIED }
- { entries: open/.., DENIED }
- { remove: open/../private, recursive: true, DENIED }
# Symlinks that were there.
- { read: open/to-file, DENIED }
- { sha256: open/to-folder/file, DENIED }
- { stat: open/to-folder/file, DENIED }
- { read: open/to-folder/../open-too/file, DENIED }
- { write: open/to-file, content: x, DENIED }
- { write: open/to-nothing, content: x, DENIED }
- { make_directory: open/to-folder, mode: '0700', DENIED }
- { remove: open/to-folder/file, DENIED }
# Symlinks of its own, also in the granted folder's place.
- { link: open/mine, to: ../private, DENIED }
- { link: open/mine, to: to-folder, DENIED }
- { link: open/deep/here, to: .., AT, gives: true }
- { link: open/deep/here/mine, to: ../private, DENIED }
- { link: open/mine, to: deep/here/../private, AT, fails: invalid }
- { remove: open, recursive: true, AT, gives: true }
- { link: open, to: private, DENIED }";
    let calls = calls.replace("DENIED", "AT, fails: denied, saying: To allow it").replace("AT", at);
    project.attempt(top, allow, &calls);
    assert_eq!(fs::read_to_string(home.join("private/file")).unwrap(), "private");
    assert_eq!(fs::read_dir(home.join("private")).unwrap().count(), 1);
}

#[test]
fn out_of_a_folder_on_a_node() {
    let bed = SshNodes::with_nodes(["n1"]).unwrap();
    stays_inside(
        &Project::new(""),
        &bed.node("n1").home(),
        &nodes_of(&bed),
        "exec: [all], paths: [open]",
        "node: n1",
    );
}

#[test]
fn out_of_a_folder_on_the_operators_machine() {
    let project = Project::new("");
    stays_inside(&project, &project.path(""), "", "write: [open]", "local: true");
}

#[test]
fn by_a_transfer_whose_other_end_is_not_granted() {
    let project = Project::new("");
    project.write("open/file", "open");
    project.write("private", "private");
    let calls = "
- { upload: open/copy, from: private, node: here, fails: denied, saying: read private }
- { download: open/file, to: private, node: here, fails: denied, saying: write private }
- { download: private, to: open/copy, node: here, fails: denied, saying: 'paths: [open, ' }";
    project.attempt(HERE, "exec: [all], paths: [open], write: [open]", calls);
    assert!(project.read("private") == "private" && !project.has("open/copy"));
}

#[test]
fn to_the_environments_own_files_under_a_granted_folder() {
    let top = "extends: base.yaml
inventory: inventory.env
secrets: { token: { file: keys/token }, fetched: { command: [./fetch] } }
kubernetes: { kubeconfig: kubeconfig }
ssh: { config: ssh_config, key: keys/id, known_hosts: known_hosts }";
    let project = Project::new("");
    project.write("inventory.env", "CP_1=127.0.0.1\n");
    let files = ["keys/token", "keys/id", "kubeconfig", "base.yaml", "fetch", "ssh_config", "known_hosts"];
    files.iter().for_each(|file| project.write(file, "# as it was\n"));
    symlink("keys/token", project.path("alias")).unwrap();
    let calls = "
- { write: notes, content: x, local: true, gives: true }
- { read: base.yaml, local: true }
- { read: keys/token, GUARDED }
- { read: alias, GUARDED }
- { sha256: keys/id, GUARDED }
- { upload: notes, from: kubeconfig, GUARDED }
- { entries: .garboard/lab, GUARDED }
- { write: .garboard/lab/values.json, content: x, GUARDED }
- { write: garboard.yaml, content: x, GUARDED }
- { write: base.yaml, content: x, GUARDED }
- { write: inventory.env, content: x, GUARDED }
- { write: fetch, content: x, GUARDED }
- { write: ssh_config, content: x, GUARDED }
- { link: known_hosts, to: notes, GUARDED }
- { remove: keys, recursive: true, GUARDED }
- { remove: ., recursive: true, GUARDED }";
    let calls = calls.replace("GUARDED", "local: true, fails: denied, saying: the environment's own");
    for allow in ["write: [., keys]", "write: ['*']"] {
        project.attempt(top, allow, &calls);
        fs::remove_file(project.path("notes")).unwrap();
        files.iter().for_each(|file| assert_eq!(project.read(file), "# as it was\n"));
    }
}

#[test]
fn by_changing_what_a_granted_command_runs() {
    let project = Project::new("");
    project.write("victim", "");
    let calls = "
- { RUN: [ls, victim], AT gives: { status: 0 } }
- { RUN: [lsof], DENIED }
- { RUN: [./ls], DENIED }
- { RUN: ['ls; rm victim'], DENIED }
- { RUN: [ls], env: { PATH: . }, DENIED }
- { RUN: [ls], env: { LD_PRELOAD: ./mine.so }, DENIED }
- { RUN: [ls], scratch: { BASH_ENV: rm victim }, DENIED }
- { RUN: [ls, victim], env: { _setsid: echo }, DENIED }
- { RUN: [ls], env: { 'A=b; rm victim; C': d }, AT fails: invalid }
- { RUN: [ls, '; rm victim', '$(rm victim)'], AT gives: { stdout: '' } }";
    let calls = calls.replace("DENIED", "AT fails: denied, saying: To allow it");
    project.attempt(
        HERE,
        "exec: [all], commands: [ls]",
        &calls.replace("RUN", "exec").replace("AT ", "node: here, "),
    );
    project.attempt("", "process: [ls]", &calls.replace("RUN", "program").replace("AT ", ""));
    assert!(project.has("victim"));
}
