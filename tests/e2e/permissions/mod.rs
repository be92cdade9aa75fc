//! Each `allow` key and limit: what it refuses, and that the advice in the refusal works.

mod limits;
mod programs;

use garboard_bed::api_server::ApiServer;
use garboard_bed::guests;
use garboard_bed::http_server::{HttpServer, Reply};

use crate::harness::{Finished, Project, puppet, shared_cluster};

const NODES: &str = "nodes:\n  cp-1: { local: true }\n  wk-1: { local: true, groups: [worker] }\n";

fn allow_line(run: &Finished) -> String {
    let mut lines = run.stdout.lines().chain(run.stderr.lines()).map(str::trim);
    lines.rfind(|line| line.starts_with("allow: ")).unwrap_or_else(|| panic!("no hint in {run}")).to_owned()
}

/// Under `allow: { before }` the calls are denied, with the line `allow: { after }`. Pasted in, it fixes
/// that. `has_happened` must be false in between, and true at the end.
#[track_caller]
fn is_fixed(
    project: &Project,
    top: &str,
    calls: &str,
    [before, after]: [&str; 2],
    has_happened: impl Fn() -> bool,
) {
    let apply = |allow: &str| {
        project.set_workflows(top, &[puppet(&[allow], &format!("- {{ name: act, calls: [{calls}] }}"))]);
        project.run(&["apply"])
    };
    let denied = apply(&format!("allow: {{ {before} }}")).exits(1).says("puppet may not");
    assert!(!has_happened(), "{denied}");
    assert_eq!(allow_line(&denied), format!("allow: {{ {after} }}"));
    let fixed = apply(&allow_line(&denied)).exits(0);
    assert!(has_happened(), "{fixed}");
}

/// For calls whose effect is the project's file `done`.
#[track_caller]
fn hint_makes_done(top: &str, calls: &str, allow: [&str; 2]) {
    let project = Project::new("");
    project.write("in/source", "text");
    project.write("token.txt", "hush-hush-42");
    let real = project.path("").canonicalize().unwrap();
    let after = allow[1].replace("PROJECT", real.to_str().unwrap());
    is_fixed(&project, top, calls, [allow[0], &after], || project.has("done"));
}

#[test]
fn exec_grants_commands_and_files_on_its_nodes() {
    hint_makes_done(NODES, "{ exec: [touch, done], node: wk-1 }", ["", "exec: [wk-1]"]);
    let calls = "{ exec: ['true'], node: wk-1 }, { write: done, content: x, node: cp-1 }";
    hint_makes_done(NODES, calls, ["exec: [worker]", "exec: [worker, cp-1]"]);
}

#[test]
fn sudo_grants_root_needs_root() {
    for call in [
        "{ exec: [touch, done], node: wk-1, sudo: true }",
        "{ write: done, content: x, node: wk-1, sudo: true }",
    ] {
        hint_makes_done(NODES, call, ["exec: [all]", "exec: [all], sudo: [wk-1]"]);
    }
}

#[test]
fn commands_narrows_to_prefixes_and_named_variables() {
    let calls = "{ exec: [ls, in], node: wk-1 }, { exec: [touch, done], env: { TZ: UTC }, node: wk-1 }";
    let allow =
        ["exec: [all], commands: [ls, touch]", r#"exec: [all], commands: [ls, touch, "TZ= touch done"]"#];
    hint_makes_done(NODES, calls, allow);
}

#[test]
fn paths_narrows_to_folders() {
    let calls = "{ read: in/source, node: wk-1 }, { write: done, content: x, node: wk-1 }";
    hint_makes_done(NODES, calls, ["exec: [all], paths: [in]", "exec: [all], paths: [in, PROJECT/done]"]);
}

#[test]
fn process_grants_programs() {
    hint_makes_done(
        "",
        "{ program: [touch, done] }",
        ["process: [touch other]", r#"process: ["touch other", touch]"#],
    );
    let call = "{ program: [touch, done], env: { HOME: /nowhere } }";
    hint_makes_done("", call, ["process: [touch]", r#"process: [touch, "HOME= touch"]"#]);
}

#[test]
fn read_and_write_grant_local_paths() {
    let call = "{ upload: done, from: in/source, local: true }";
    hint_makes_done("", call, ["write: [done]", "read: [in/source], write: [done]"]);
    hint_makes_done("", call, ["read: [.]", "read: [.], write: [done]"]);
}

#[test]
fn reveal_grants_the_text_of_each_kind_of_secret() {
    let top = "secrets: { token: { file: token.txt } }";
    for (obtain, name) in [
        ("echo: { secret: token }", "token"),
        ("generate: 16", "generated"),
        ("read_secret: in/source, local: true", "captured"),
    ] {
        let calls = format!(
            "{{ {obtain}, as: x }}, {{ reveal: {{ result: x }} }}, {{ write: done, content: x, local: true }}"
        );
        hint_makes_done(top, &calls, ["write: [done, in]", &format!("write: [done, in], reveal: [{name}]")]);
    }
}

#[test]
fn reveal_grants_another_workflows_secret_output() {
    let project = Project::new("");
    let apply = |allow: &str| {
        let give = "- { name: give, calls: [{ state_set: key, store: outputs, value: { secret: token } }] }";
        let take = "- { name: take, calls: [{ state_get: key, store: outputs/giver }] }";
        let top = "secrets: { token: { command: [echo, hush-hush-42] } }\nstate_key: { secret: token }";
        project.set_workflows(top, &[puppet(&["id: giver"], give), puppet(&[allow], take)]);
        project.run(&["apply"])
    };
    let line = allow_line(&apply("allow: {}").exits(1));
    assert_eq!(line, "allow: { reveal: [giver/key] }");
    apply(&line).exits(0).says("$secret").never_says("hush-hush-42");
}

#[test]
fn http_grants_url_prefixes() {
    let server = HttpServer::start(|_| Reply::ok("")).unwrap();
    let (open, closed) = (server.url("/open"), server.url("/closed"));
    let calls = format!("{{ http: '{open}/page' }}, {{ http: '{closed}?query' }}");
    let allow = [&*format!("http: ['{open}']"), &format!("http: [{open:?}, {closed:?}]")];
    let was_asked = || server.requests().iter().any(|request| request.target == "/closed?query");
    is_fixed(&Project::new(""), "", &calls, allow, was_asked);
}

#[test]
fn kubectl_and_cluster_kinds_grant_namespaces_and_kinds() {
    let (server, project) = (ApiServer::shared(), Project::new(""));
    let hint = |calls, allow, object: &str| {
        let exists = || server.get(&["-n", "granted", object]).is_ok();
        is_fixed(&project, &shared_cluster(), calls, allow, exists);
    };
    let calls = "{ apply: { apiVersion: v1, kind: Namespace, metadata: { name: granted } } }";
    hint(calls, ["kubectl: ['*']", r#"kubectl: ["*"], cluster_kinds: [Namespace]"#], "namespace/granted");
    let calls = "{ apply: { apiVersion: v1, kind: Secret, metadata: { name: a }, data: { a: eA== } }, namespace: granted }";
    hint(calls, ["kubectl: [default]", "kubectl: [default, granted]"], "secret/a");
    let calls = "{ get: v1/Secret, namespace: granted, name: a, as: a }, { reveal: { result: a/data/a } }, \
                 { apply: { apiVersion: v1, kind: Secret, metadata: { name: b } }, namespace: granted }";
    hint(calls, ["kubectl: [granted]", "kubectl: [granted], reveal: [kubernetes]"], "secret/b");
}

#[test]
fn allow_narrows_a_bundled_module_key_by_key() {
    let project = Project::new("");
    let apply = |allow: &str, step: &str| {
        let steps =
            format!("  - use: builtin:steps\n    {allow}\n    with: {{ steps: [{{ name: s, {step} }}] }}\n");
        project.set_workflows(NODES, &[steps]);
        project.run(&["apply"])
    };
    apply("allow: { http: [] }", "nodes: cp-1, run: 'true'").exits(0);
    apply("allow: { exec: [worker] }", "nodes: wk-1, run: 'true'").exits(0);
    let as_root = apply("allow: { exec: [worker] }", "nodes: cp-1, sudo: true, run: touch done").exits(1);
    assert_eq!(allow_line(&as_root), "allow: { exec: [worker], sudo: [worker, cp-1] }");
    let denied = apply("allow: { exec: [worker], http: [] }", "nodes: cp-1, run: touch done").exits(1);
    assert_eq!(allow_line(&denied), "allow: { exec: [worker, cp-1], http: [] }");
    assert!(!project.has("done"));
    apply(&allow_line(&denied), "nodes: cp-1, run: touch done").exits(0);
    assert!(project.has("done"));
}

#[test]
fn nothing_grants_what_a_module_did_not_ask_for() {
    let (project, module) = (Project::new(""), guests::build("unruly").unwrap());
    for allow in ["requested", "{ exec: [all] }"] {
        let workflow = format!("  - {{ use: {module:?}, allow: {allow}, with: {{ do: overlap }} }}\n");
        project.set_workflows("nodes: { n1: { local: true } }", &[workflow]);
        project.run(&["apply"]).exits(1).says("unruly may not").says("its module doesn't ask for that");
    }
}

#[test]
fn a_denial_that_a_module_swallows_is_still_shown() {
    let project = Project::new("");
    project.set_workflows("", &[puppet(&[], "- { name: act, calls: [{ program: ['true'], try: true }] }")]);
    let warnings = project.play(&["apply"]).events("warning");
    assert!(
        warnings[0]["text"].as_str().unwrap().ends_with(r#"allow: { process: ["true"] }"#),
        "{warnings:?}"
    );
}

#[test]
fn inspect_shows_what_a_module_asks_for_and_what_that_means() {
    let project = Project::new("");
    let inspect = |name| project.run(&["inspect", guests::build(name).unwrap().to_str().unwrap()]).exits(0);
    inspect("unruly").says("It asks for nothing");
    let mut run =
        inspect("puppet").says("owns that node").says("outside the sandbox").says("could learn any secret");
    for key in "exec sudo commands paths kubectl cluster_kinds http process read write reveal".split(' ') {
        run = run.says(&format!("{key}: [\"*\"]"));
    }
}
