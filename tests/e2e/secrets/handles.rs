//! What a module can do with a handle, and what is left to see afterwards.

use std::fs;

use garboard_bed::http_server::{HttpServer, Reply};
use garboard_bed::sshd::{Spec, SshNodes};
use garboard_bed::tools;

use super::search::{files_with, piece_in};
use super::{DECLARED, TOKEN};
use crate::harness::{HERE, Project, Running, Site, mode_of, nodes_of, put_with_mode};

const FOUND: [&str; 3] = ["Ou7pUt3cAp9xQ2wE", "F1leC4pT8zRk5mNb", "Re5pOn2sE7vYt4Lq"];

const EVERY_USE: &str = r#"
- name: use
  nodes: all
  calls:
    - { exec: "cat >by-stdin", stdin: { secret: token } }
    - { exec: 'printf %s "$T" >by-env', env: { T: { secret: token } } }
    - { exec: [cp, "{{F}}", by-scratch], scratch: { F: { secret: token } } }
    - { write: by-file, content: { secret: token } }
    - { program: [tee, by-program], stdin: { secret: token } }
    - { http: SITE, method: PUT, headers: { X-Token: { secret: token } }, body: { secret: token }, via: n1, discard_body: true }
    - { exec: [cat, printed], capture: secret, show_output: true, as: printed }
    - { read_secret: kept, as: kept }
    - { http: SITE, capture: secret, as: answer }
    - { join: [{ result: printed/stdout }, "+", { result: kept }, "+", { result: answer/body }], as: all }
    - { exec: [tee, captured], stdin: { result: all }, show_output: true }
    - { write: kept, content: "no more" }
"#;

/// Logs the arguments of every program that is started from here on.
fn strace() -> String {
    format!(
        "{} -f --seccomp-bpf -qq -s 1000000 -e trace=execve -A -o",
        tools::find("strace").unwrap().display()
    )
}

#[test]
fn a_handle_delivers_its_text_and_no_argv_output_or_record_holds_it() {
    let project = Project::new("");
    let (shell, traces) =
        (project.path("traced-shell"), ["node.trace", "host.trace"].map(|name| project.path(name)));
    let script = format!("#!/bin/sh\nexec {} {} /bin/sh \"$@\"\n", strace(), traces[0].display());
    put_with_mode(&shell, 0o755, script);
    let site =
        Site { project, bed: SshNodes::start([Spec::new("n1").shell(shell.to_str().unwrap())]).unwrap() };
    let (project, server) = (&site.project, HttpServer::start(|_| Reply::ok(FOUND[2])).unwrap());
    project.set_puppet(&(nodes_of(&site.bed) + DECLARED), &EVERY_USE.replace("SITE", &server.url("/")));
    project.write("token.txt", TOKEN);
    site.write("n1", "printed", FOUND[0]);
    site.write("n1", "kept", FOUND[1]);
    let secrets = [TOKEN, FOUND[0], FOUND[1], FOUND[2]];

    project.run(&["-vv", "plan"]).exits(0).says("T=[secret token]").hides(project, &secrets);
    let traced = project.shell(&format!("exec {} host.trace \"$0\" --json -vv apply", strace()));
    let run = Running::start(traced).finish().as_expected().exits(0).hides(project, &secrets);
    for traced in ["reading a secret", "checked a permission", "a change", "[secret token]"] {
        assert!(run.stderr.contains(traced), "{run}");
    }
    project.run(&["log"]).exits(0).says("[secret token]").hides(project, &secrets);

    for file in ["by-stdin", "by-env", "by-scratch", "by-file"] {
        assert_eq!(site.read("n1", file), TOKEN, "{file}");
    }
    assert_eq!(mode_of(site.path("n1", "by-file")), 0o600);
    assert_eq!((project.read("by-program"), site.read("n1", "captured")), (TOKEN.into(), FOUND.join("+")));
    let put = server.requests().into_iter().find(|request| request.method == "PUT").unwrap();
    assert_eq!((put.header("x-token"), &put.body[..]), (Some(TOKEN), TOKEN.as_bytes()));

    let [on_node, on_host] = traces.map(|trace| fs::read_to_string(trace).unwrap());
    assert!(on_node.contains(r#"["tee", "captured"]"#) && on_host.contains(r#""by-program"]"#));
    for secret in secrets {
        assert_eq!([piece_in(&on_node, secret), piece_in(&on_host, secret)], [None, None]);
        assert_eq!(files_with(&site.notes("n1"), secret), [""; 0]);
    }
}

const SPILL: &str = r#"
case $1 in
slowly) printf '%s\n' "$T" | fold -w 1 | while IFS= read -r letter; do printf %s "$letter"; sleep 0.05; done ;;
encoded)
    printf %s "$T" | base64
    echo "admin:$T" | base64 >&2
    printf %s "$T" | od -An -tx1 | tr -d ' \n' ;;
# With so many bytes after it, the tail that is kept starts inside the secret.
cut) printf %s "$T"; yes . | head -c "$2"; exit 1 ;;
long-line) head -c 65524 /dev/zero | tr '\0' .; echo "$T" ;;
fail) echo "refused $T" >&2; exit 7 ;;
hang) printf %s "$T"; sleep 600 ;;
esac
"#;

#[test]
fn output_hides_a_secret_however_it_is_chunked_cut_or_encoded() {
    let stages = r#"
- name: spill
  nodes: all
  calls:
    - { exec: [sh, spill, slowly], WITH, show_output: true }
    - { exec: [sh, spill, encoded], WITH, show_output: true }
    - { exec: [sh, spill, cut, "16372"], WITH }
    - { exec: [sh, spill, cut, "4084"], WITH, check: true, fails: exited }
    - { exec: [sh, spill, long-line], WITH, show_output: true }
    - { exec: [sh, spill, hang], WITH, show_output: true, timeout: 1000, fails: timeout }
    - { transform: { secret: token }, how: url, as: url }
    - { exec: [cat], stdin: { result: url }, show_output: true }
    - { poll: { exec: [sh, spill, fail], intent: observe, WITH, check: true }, timeout: 300, fails: timeout }
    - { exec: [sh, spill, fail], WITH, check: true }
"#;
    let site = Site::new(&["n1"], DECLARED, &stages.replace("WITH", "env: { T: { secret: token } }"));
    let project = &site.project;
    project.write("token.txt", TOKEN);
    site.write("n1", "spill", SPILL);
    let run = project.run(&["--json", "-vv", "apply"]).exits(1).as_expected().hides(project, &[TOKEN]);
    assert_eq!(run.events("output")[0]["text"], "[secret token]");
    run.says("[secret token, encoded]").says("[cut]");
    project.run(&["apply"]).exits(1).says("refused [secret token]").hides(project, &[TOKEN]);
    assert_eq!(files_with(&site.notes("n1"), TOKEN), [""; 0]);
}

#[test]
fn a_module_makes_and_compares_secrets_without_reading_them() {
    let stages = r#"
- name: make
  calls:
    - { generate: 16, as: made }
    - { generate: 16, as: other }
    - { generate: 0, fails: invalid }
    - { write: made, local: true, content: { result: made } }
    - { read_secret: made, local: true, as: read }
    - { equal: [{ result: made }, { result: read }], gives: true }
    - { equal: [{ result: made }, { result: other }], gives: false }
    - { transform: { secret: token }, how: base64, as: encoded }
    - { transform: { result: encoded }, how: from-base64, as: decoded }
    - { equal: [{ result: decoded }, { secret: token }], gives: true }
    - { check_secret: { secret: token } }
    - { fill: { list: [{ secret: token }, 1] }, as: filled }
    - { write: filled, local: true, content: { result: filled } }
    - { equal: [{ result: filled }, { secret: token }], fails: denied }
    - { transform: { secret: token }, how: json, as: quoted }
    - { join: ["token: ", { result: quoted }, "\nmade: ", { result: made }], as: joined }
    - { write: joined, local: true, content: { result: joined } }
    - { join: [a, b], gives: ab }
    - { program: [cat, joined], show_output: true, capture: secret }
    - { program: [cat, made] }
"#;
    let project = Project::with_puppet(DECLARED, stages);
    project.write("token.txt", TOKEN);
    let run = project.play(&["-vv", "apply"]);
    let made = project.read("made");
    assert_eq!(hex::decode(&made).unwrap().len(), 16);
    assert_eq!(project.read("joined"), format!("token: {}\nmade: {made}", serde_json::json!(TOKEN)));
    assert_eq!(project.read("filled"), serde_json::json!({ "list": [TOKEN, 1] }).to_string());
    run.hides(&project, &[TOKEN, &made]);
}

#[test]
fn a_kept_secret_is_encrypted_and_opens_only_with_its_key() {
    let stages = "
- name: keep
  calls:
    - { state_get: password, as: old }
    - { generate: 16, as: new }
    - { state_set: password, value: { result: new }, unless: { result: old } }
    - { state_get: password, as: kept }
    - { write: password, local: true, content: { result: kept } }";
    let project = Project::with_puppet(DECLARED, stages);
    project.write("token.txt", TOKEN);
    project.run(&["apply"]).exits(1).says("add `state_key: { secret: NAME }`");
    assert!(!project.has("password"));

    project.set_puppet(&format!("{DECLARED}state_key: {{ secret: token }}"), stages);
    let first = project.play(&["-vv", "apply"]).counts([1, 0, 0]);
    let password = project.read("password");
    first.hides(&project, &[TOKEN, &password]);

    project.write("token.txt", "another key");
    project
        .run(&["apply"])
        .exits(1)
        .says("is not the key that it was stored with")
        .hides(&project, &[&password]);
    project.write("token.txt", TOKEN);
    project.play(&["-vv", "apply"]).counts([0, 1, 0]).hides(&project, &[TOKEN, &password]);

    project.set_puppet(DECLARED, stages);
    project.run(&["apply"]).exits(1).says("add `state_key: { secret: NAME }`");
    assert_eq!(project.read("password"), password);
}

#[test]
fn revealed_text_is_still_hidden_and_kept_out_of_argv_and_state() {
    let stages = r#"
- name: tell
  nodes: all
  calls:
    - { reveal: { secret: token }, as: text }
    - { write: plain, content: { result: text } }
    - { exec: [cat], env: { T: { result: text } }, stdin: { result: text }, label: { result: text } }
    - { exec: [echo, { result: text }], fails: invalid, saying: pass its handle }
    - { state_set: kept, value: { result: text }, fails: invalid, saying: pass its handle }
    - { step: { result: text } }
    - { warn: { result: text } }
    - { print: { result: text } }
    - { table: { result: text }, header: [{ result: text }], rows: [[{ result: text }]] }
    - { fail: { result: text } }
"#;
    let project = Project::with_puppet(&format!("{HERE}{DECLARED}"), stages);
    project.write("token.txt", TOKEN);
    project.run(&["-vv", "plan"]).says("+[secret token]").hides(&project, &[TOKEN]);
    project.run(&["--json", "-vv", "apply"]).exits(1).as_expected().hides(&project, &[TOKEN]);
    project.run(&["apply"]).exits(1).says("[secret token]").hides(&project, &[TOKEN]);
    assert_eq!(project.read("plain"), TOKEN);
}
