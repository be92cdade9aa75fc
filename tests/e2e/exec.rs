//! Commands, on real sshd nodes and on this machine.

use std::fs;
use std::path::Path;

use garboard_bed::sshd::{Spec, SshNodes};

use crate::harness::{Project, nodes_of};

const OPTIONS: &str = r#"
- name: options
  nodes: all
  calls:
    - { exec: [printf, "<%s>", "a b", "", "$HOME", "it's", "*", "é\n", "-n"], gives: { stdout: "<a b><><$HOME><it's><*><é\n><-n>" } }
    - { exec: 'printf %s "$V"', env: { V: "x'y\n$z\n" }, intent: observe, gives: { stdout: "x'y\n$z\n" } }
    - { exec: 'printf %s "${V-unset}"', intent: observe, gives: { stdout: unset } }
    - { exec: [cat], intent: observe, gives: { stdout: "", status: 0, withheld: false } }
    - { exec: [tee, bytes], stdin: { hex: "00ff0a0d1b04" }, capture: true, gives: { stdout: { hex: "00ff0a0d1b04" } } }
    - { exec: [mkdir, "a folder"], check: true }
    - { exec: [touch, inside], cwd: a folder, check: true }
    - { exec: [touch, astray], cwd: missing, check: true, try: true, saying: missing }
    - { exec: [cat, "{{CONF}}"], scratch: { CONF: candidate }, intent: observe, gives: { stdout: candidate } }
    - { exec: 'printf %s "$CONF" >scratch-path; ls -lL "$CONF" | cut -c1-10', scratch: { CONF: x }, gives: { stdout: "-rw-------\n" } }
    - { exec: "echo out; echo err >&2; exit 3", gives: { status: 3, stdout: "out\n", stderr: "err\n" } }
    - { exec: "kill -9 $$", gives: { status: 137 } }
    - { exec: [no-such-program], intent: observe, gives: { status: 127 } }
    - { exec: "echo 'no' space >&2; exit 4", check: true, label: tidy, fails: exited, saying: tidy exited 4 }
    - { exec: [], fails: invalid, saying: needs a program }
    - { exec: [env], env: { "A=B": c }, fails: invalid, saying: A=B }
    - { exec: [seq, "20000"], intent: observe, as: tail }
    - { exec: [seq, "20000"], intent: observe, capture: true, as: whole }
    - { exec: "echo shown; printf 'no end' >&2", show_output: true }
    - { exec: "printf 'made-%s-here' $((6 * 7))", capture: secret, intent: observe, as: secret }
    - { exec: "cat >secret", stdin: { result: secret/stdout }, check: true }
    - { exec: [sleep, "600"], timeout: 200, intent: observe, fails: timeout, saying: sleep 600 }
    - { exec: [sleep, "600"], timeout: 200, fails: timeout }
- name: together
  nodes: all
  calls:
    - run_all:
        - { exec: "touch left; until test -e right; do sleep 0.05; done; echo 1", timeout: 120000 }
        - { exec: "touch right; until test -e left; do sleep 0.05; done; echo 2", timeout: 120000 }
        - { exec: ["false"], check: true, intent: observe }
      gives: [{ stdout: "1\n" }, { stdout: "2\n" }, { error: { code: exited } }]
    - { exec: "until test -e go; do sleep 0.05; done; echo went", timeout: 120000, start: job }
    - { exec: [touch, go] }
    - { wait: job, gives: { stdout: "went\n" } }
    - { exec: "sleep 0.2; touch never-awaited", start: left-alone }
"#;

#[test]
fn every_option_holds_over_ssh_and_on_the_local_node() {
    let bed = SshNodes::with_nodes(["n1"]).unwrap();
    let project = Project::with_puppet(&format!("{}  here: {{ local: true }}", nodes_of(&bed)), OPTIONS);
    let run = project.play(&["apply"]).counts([4, 0, 0]).never_says("made-42-here");

    for home in [bed.node("n1").home(), project.path("")] {
        assert_eq!(fs::read(home.join("bytes")).unwrap(), b"\0\xff\n\r\x1b\x04");
        assert_eq!(fs::read(home.join("secret")).unwrap(), b"made-42-here");
        assert!(home.join("a folder/inside").exists() && home.join("never-awaited").exists());
        assert!(!home.join("astray").exists());
        let scratch = fs::read_to_string(home.join("scratch-path")).unwrap();
        assert!(scratch.starts_with('/') && !Path::new(&scratch).exists(), "{scratch}");
    }
    let numbers: String = (1..=20000).map(|number| format!("{number}\n")).collect();
    for ((_, tail), (_, whole)) in run.results("tail").into_iter().zip(run.results("whole")) {
        let tail = tail["stdout"].as_str().unwrap();
        assert!((16_000..=16_384).contains(&tail.len()) && numbers.ends_with(&format!("\n{tail}")));
        assert!(whole["stdout"] == numbers.as_str());
    }
    let mut shown: Vec<_> = run.events("output").iter().map(|line| line["text"].to_string()).collect();
    shown.sort();
    assert_eq!(shown, [r#""no end""#, r#""no end""#, r#""shown""#, r#""shown""#]);
    assert_eq!(bed.node("n1").logins(), 1);
}

#[test]
fn a_follow_up_is_owed_across_runs_until_it_succeeds() {
    let bed = SshNodes::with_nodes(["n1", "n2"]).unwrap();
    let stages = r#"
- name: owe
  nodes: n1
  calls:
    - { is_owed: restart, gives: false }
    - { is_owed: announce, gives: false }
    - { write: conf, content: new, owes: restart }
    - { exec: ["true"], owes: [reload, verify] }
    - { owe: announce }
    - { is_owed: announce, gives: true }
- name: fail
  nodes: n1
  calls:
    - { exec: ["false"], settles: restart }
    - { is_owed: restart, gives: true }
- name: pay
  nodes: n1
  calls:
    - { is_owed: restart, gives: true }
    - { is_owed: restart, node: n2, gives: false }
    - { exec: ["true"], settles: restart }
    - { is_owed: restart, gives: false }
    - { settle: reload }
- name: after
  nodes: n1
  calls:
    - { write: conf, content: new, owes: restart, gives: false }
    - { is_owed: restart, gives: false }
    - { is_owed: reload, gives: false }
    - { is_owed: verify, gives: true }
    - { is_owed: announce, gives: true }
"#;
    let project = Project::with_puppet(&nodes_of(&bed), stages);
    project.play(&["plan", "--only", "puppet/owe"]);
    for stage in ["puppet/owe", "puppet/fail", "puppet/pay", "puppet/after"] {
        project.play(&["apply", "--only", stage]);
        // The node's own notes are enough, as they must be for a colleague.
        fs::remove_dir_all(project.path(".garboard")).unwrap();
    }
}

#[test]
fn a_stage_asks_another_node_and_a_failure_shows_its_evidence() {
    let bed = SshNodes::with_nodes(["cp", "wk-1", "wk-2"]).unwrap();
    fs::write(bed.node("cp").home().join("token"), "join-me").unwrap();
    let stages = r#"
- name: join
  nodes: [wk-1, wk-2]
  calls:
    - { exec: [cat, token], node: cp, intent: observe, capture: true, as: token }
    - { exec: "cat >joined", stdin: { result: token/stdout } }
    - { exec: ["true"], node: cp-9, fails: invalid, saying: cp-9 }
    - { read: ., node: cp, fails: failed, saying: "on cp: . is a folder" }
    - { exec: [sleep, "600"], node: cp, timeout: 100, fails: timeout, saying: "on cp: " }
- { name: linger, nodes: cp, timeout: 3s, calls: [{ exec: [sleep, "600"] }] }
- name: break
  nodes: wk-2
  calls:
    - { exec: [ls, "no such file"], node: cp, check: true }
"#;
    let project = Project::with_puppet(&nodes_of(&bed), stages);
    project.play(&["apply", "--only", "puppet/join"]).counts([2, 0, 0]);
    for worker in ["wk-1", "wk-2"] {
        assert_eq!(fs::read(bed.node(worker).home().join("joined")).unwrap(), b"join-me");
    }
    assert!(!bed.node("cp").home().join("joined").exists());
    assert_eq!(bed.node("cp").logins(), 1);

    let failed = project.run(&["apply", "--only", "puppet/break"]).exits(1);
    failed.says("puppet/break").says("wk-2").says("on cp").says("ls 'no such file'").says("No such file");
    project.run(&["apply", "--only", "puppet/linger"]).exits(1).says("timeout");
}

#[test]
fn a_program_runs_in_the_environments_folder() {
    let stages = r#"
- name: programs
  calls:
    - { program: 'cat >made; printf %s "$V"', stdin: input, env: { V: value }, gives: { stdout: value } }
    - { program: [cat, made], intent: observe, gives: { stdout: input } }
    - { program: [no-such-program], fails: not-found, saying: no-such-program }
    - { program: ["true"], sudo: true, fails: invalid }
"#;
    let project = Project::with_puppet("", stages);
    project.play(&["apply"]).counts([1, 0, 0]);
    assert_eq!(project.read("made"), "input");
}

#[test]
fn sudo_takes_its_password_from_a_secret_needs_root() {
    let account = |name, rule| Spec::new(name).account("bed-ops", "/bin/sh", Some("open sesame"), &[rule]);
    let bed = SshNodes::start([account("n1", "bed-ops ALL=(ALL) ALL"), account("n2", "")]).unwrap();
    let stages = r#"
- name: allowed
  nodes: n1
  calls:
    - { exec: [id, -un], intent: observe, gives: { stdout: "bed-ops\n" } }
    - { exec: [id, -un], intent: observe, sudo: true, gives: { stdout: "root\n" } }
    - { exec: 'cat - "$F"; echo "$V"; touch by-root', sudo: true, stdin: a, scratch: { F: b }, env: { V: c }, gives: { stdout: "abc\n" } }
    - { stat: by-root, gives: { owner: root } }
- name: refused
  nodes: n2
  calls:
    - { exec: [touch, by-root], sudo: true, try: true, saying: sudo }
    - { exec: [id, -un], intent: observe, gives: { stdout: "bed-ops\n" } }
"#;
    let nodes = nodes_of(&bed).replacen("ssh: {", "ssh: { sudo_password: { secret: sudo },", 1);
    let project = Project::with_puppet(&format!("{nodes}secrets: {{ sudo: {{ file: password }} }}"), stages);
    project.write("password", "open sesame\n");
    project.play(&["apply"]).never_says("open sesame");
    assert!(
        bed.node("n1").home().join("by-root").exists() && !bed.node("n2").home().join("by-root").exists()
    );
}
