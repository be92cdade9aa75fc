//! Recording real servers, and planning against that once they are gone.

use std::fs;

use garboard_bed::{
    api_server::ApiServer,
    guests,
    http_server::{HttpServer, Reply},
    sshd::SshNodes,
};
use serde_json::{Value as Json, json};

use crate::harness::{Finished, HERE, Project, nodes_of, other_address};

const TOP: &str =
    "secrets: { token: { env: TOKEN }, pin: { file: pin.txt }, key: { command: [cat, key.txt] } }
state_key: { secret: key }
kubernetes: { kubeconfig: kubeconfig }";

const STAGES: &str = r#"
- name: files
  nodes: all
  calls:
    - { write: token, content: { secret: token } }
    - { join: ["user=app\npassword=", { secret: token }, "\npin=", { secret: pin }, "\n"], as: config }
    - { write: app.conf, content: { result: config } }
    - { write: motd, content: "MOTD\n" }
    - { exec: 'cat; echo "$PIN"; base64 token; cat token', intent: observe, stdin: { secret: token }, env: { PIN: { secret: pin } } }
    - { exec: cat issued, intent: observe, capture: secret, as: issued }
    - { write: issued.copy, content: { result: issued/stdout } }
    - { sha256: digested, try: true }
- name: state
  nodes: one
  calls:
    - { state_get: kept, as: kept }
    - { generate: 16, as: fresh, unless: { result: kept } }
    - { state_set: kept, value: { result: fresh }, unless: { result: kept } }
    - { state_get: kept, as: stored }
    - { write: kept, content: { result: stored } }
- name: web
  nodes: one
  calls:
    - { join: ["Bearer ", { secret: token }], as: bearer }
    - { http: SITE/echo, headers: { Authorization: { result: bearer } }, gives: { status: 200 } }
    - { http: SITE/private, capture: secret, as: private }
    - { write: private, content: { result: private/body } }
- name: objects
  nodes: one
  calls:
    - { join: ["postgres://app:", { secret: token }, "@db"], as: url }
    - { write: url, content: { result: url } }
    - apply: { apiVersion: v1, kind: Secret, metadata: { name: ours }, stringData: { token: { secret: token }, pin: { secret: pin }, url: { result: url } } }
      namespace: recorded
    - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: settings }, data: { token: { secret: token }, motd: steady } }
      namespace: recorded
    - { patch: v1/Secret, namespace: recorded, name: patched, with: { stringData: { token: { secret: token } } } }
    - { list: v1/ConfigMap, namespace: recorded }
    - { list: v1/Secret, namespace: recorded }
    - { get: v1/Secret, namespace: recorded, name: theirs, as: theirs }
    - { transform: { result: theirs/data/short }, how: from-base64, as: short }
    - { write: short, content: { result: short } }
"#;

const OLD: &str = "old/Tok3n+with=signs";
const NEW: &str = "new/S3cret&of more";
const OTHERS: [&str; 8] = [
    "q7Zx",
    "the-key-of-the-state",
    "issued-by-the-node",
    "for-your-eyes-only",
    "Jw9k",
    "Un5d",
    "unread-but-long",
    "pin is q7Zx",
];

fn with_token(project: &Project, token: &str, arguments: &[&str]) -> Finished {
    project.run_with(&[("TOKEN", token)], &[&["--json"], arguments].concat()).exits(0)
}

/// With no program to find, and no secret.
fn against(project: &Project, folder: &str, more: &[&str]) -> Finished {
    project.run_with(&[("PATH", "")], &[&["--json", "plan", "--against", folder], more].concat())
}

/// Without the diffs of the files that hold a secret, whose old lines only a live plan has.
fn changes(plan: &Finished) -> Vec<Json> {
    let mut changes = plan.events("change");
    for change in &mut changes {
        let summary = change["summary"].as_str().unwrap().replace(" (content not shown)", "");
        if ["update app.conf", "update url"].iter().any(|start| summary.starts_with(start)) {
            change["summary"] = summary.replace(", content not shown", "").into();
            change.as_object_mut().unwrap().remove("diff");
        }
    }
    changes
}

/// A plan's changes and outcomes, in an order that doesn't depend on speed.
fn findings(plan: &Finished) -> Vec<String> {
    let outcome = |task: Json| json!([task["stage"], task["node"], task["outcome"], task["error"]]);
    let all = changes(plan).into_iter().chain(plan.events("task-ended").into_iter().map(outcome));
    let mut all: Vec<_> = all.map(|finding| finding.to_string()).collect();
    all.sort();
    all
}

/// Each secret and its common encodings, as another implementation spells them.
fn spellings(project: &Project, secrets: &[&str]) -> Vec<String> {
    const SPELL: &str = "import base64, hashlib, sys, urllib.parse as url
for text in map(str.encode, sys.argv[1:]):
    for form in text.decode(), base64.b64encode(text).decode().rstrip('='), text.hex(), url.quote(text, safe=''), hashlib.sha256(text).hexdigest():
        print(form)";
    let spelt = project.tool("python3", &[&["-c", SPELL], secrets].concat());
    spelt.lines().map(str::to_owned).collect()
}

#[test]
fn a_recording_holds_no_secret_and_gives_the_live_plan_without_any_server() {
    let (bed, cluster) = (SshNodes::with_nodes(["one", "two"]).unwrap(), ApiServer::shared());
    let (relay, through_relay) = other_address();
    let site = HttpServer::start(|request| match request.header("authorization") {
        Some(header) => Reply::ok(header).header("X-Seen", header),
        None => Reply::ok("for-your-eyes-only"),
    })
    .unwrap();
    for line in [
        "create namespace recorded",
        "create -n recorded secret generic patched",
        "create -n recorded secret generic theirs --save-config --from-literal=short=Jw9k --from-literal=a=Un5d --from-literal=b=unread-but-long",
    ] {
        cluster.kubectl(&line.split(' ').collect::<Vec<_>>()).unwrap();
    }
    for node in bed.nodes() {
        fs::write(node.home().join("issued"), "issued-by-the-node\n").unwrap();
        fs::write(node.home().join("digested"), "pin is q7Zx").unwrap();
    }
    let (project, top, stages) =
        (Project::new(""), format!("{}{TOP}", nodes_of(&bed)), STAGES.replace("SITE", &site.url("")));
    let set = |motd: &str| project.set_puppet(&top, &stages.replace("MOTD", motd));
    project.write("kubeconfig", cluster.kubeconfig().replace(&cluster.url(), &through_relay));
    project.write("pin.txt", "q7Zx\n");
    project.write("key.txt", "the-key-of-the-state");

    set("first");
    with_token(&project, OLD, &["apply"]);
    let converged = with_token(&project, OLD, &["record", "-o", "converged"]).counts([0, 5, 0]);
    with_token(&project, OLD, &["record", "-o", "again"]);
    assert_eq!(project.read("converged/recording.json"), project.read("again/recording.json"));
    set("second");
    let rotated = with_token(&project, NEW, &["plan"]).counts([3, 2, 0]);
    with_token(&project, NEW, &["record", "-o", "rotated"]);

    let kept = fs::read_to_string(bed.node("one").home().join("kept")).unwrap();
    let secrets = spellings(&project, &[&[OLD, NEW, &kept, cluster.token()], &OTHERS[..]].concat());
    for folder in ["converged", "rotated"] {
        assert_eq!(fs::read_dir(project.path(folder)).unwrap().count(), 1);
        let text = project.read(&format!("{folder}/recording.json"));
        for secret in &secrets {
            assert_eq!(text.lines().find(|line| line.contains(secret)), None, "{folder} holds {secret}");
        }
    }

    drop((bed, relay, site));
    ["kubeconfig", "pin.txt", "key.txt"].iter().for_each(|file| fs::remove_file(project.path(file)).unwrap());
    fs::remove_dir_all(project.path(".garboard")).unwrap();
    assert_eq!(findings(&against(&project, "rotated", &[]).exits(0)), findings(&rotated));
    set("first");
    assert_eq!(findings(&against(&project, "converged", &["--check"]).exits(0)), findings(&converged));

    let proposed = r#"
- { name: new, nodes: one, calls: [{ exec: ./enrol }, { write: motd, content: "third\n" }] }
- { name: file, nodes: one, calls: [{ write: unseen, content: x }] }
- { name: object, calls: [{ apply: { apiVersion: apps/v1, kind: DaemonSet, metadata: { name: agent } }, namespace: recorded }] }
- { name: look, nodes: two, calls: [{ exec: [uname], intent: observe }, { exec: ./never }] }
- { name: peek, calls: [{ reveal: { secret: token } }] }"#;
    project.set_puppet(&top, proposed);
    let plan = against(&project, "converged", &[]).exits(0).says("the recording lacks the result of `uname`");
    let summaries = plan.changes();
    let expected = ["./enrol", "update motd", "write unseen", "apply DaemonSet"];
    assert!(
        summaries.len() == 4 && summaries.iter().zip(expected).all(|(found, part)| found.contains(part)),
        "{plan}"
    );
    assert_eq!(
        plan.tasks("after-apply"),
        ["puppet/file one", "puppet/look two", "puppet/object -", "puppet/peek -"]
    );
}

#[test]
fn an_earlier_secret_is_hidden_wherever_it_was_seen_and_so_is_a_hidden_file() {
    let project = Project::with_puppet(
        &format!("{HERE}secrets: {{ token: {{ env: TOKEN }} }}"),
        r#"
- name: rotate
  nodes: all
  calls:
    - { exec: "grep password app.conf | cut -d= -f2", intent: observe }
    - { join: ["user=app\npassword=", { secret: token }, "\n"], as: config }
    - { write: app.conf, content: { result: config } }
    - { write: changed, content: other, hide_diff: true }
- { name: read, nodes: all, calls: [{ read: ./same }] }
- { name: hidden, nodes: all, calls: [{ write: same, content: private words, hide_diff: true }] }"#,
    );
    project.write("app.conf", "user=app\npassword=hunter\n");
    project.write("changed", "former words");
    project.write("same", "private words");
    let live = with_token(&project, NEW, &["record", "-o", "recording"]).counts([1, 2, 0]);
    let text = project.read("recording/recording.json");
    for secret in spellings(&project, &["hunter", "former words", "private words"]) {
        assert!(!text.contains(&secret), "{secret} in {text}");
    }
    let plan = against(&project, "recording", &[]).exits(0).says("lacks the content of ./same");
    assert_eq!(changes(&plan)[..2], changes(&live));
    assert_eq!(
        ["changed", "after-apply", "unchanged"].map(|outcome| plan.tasks(outcome)),
        [["puppet/rotate here"], ["puppet/read here"], ["puppet/hidden here"]]
    );
}

#[test]
fn requests_that_differ_only_in_their_tls_options_keep_their_own_answers() {
    let project = Project::new("");
    let [open, mutual] = project.tls_servers(".", ["open", "mutual"]);
    let stages = r#"
- name: tls
  calls:
    - { read: ca.pem, local: true, as: ca }
    - { read: client.pem, local: true, as: client }
    - { read_secret: client.key, local: true, as: key }
    - { http: OPEN, fails: unreachable, saying: certificate }
    - { http: OPEN, trust: { result: ca }, gives: { body: open } }
    - { http: OPEN, insecure: true, gives: { body: open } }
    - { http: MUTUAL, insecure: true, try: true, saying: ertificate }
    - { http: MUTUAL, insecure: true, client_certificate: [{ result: client }, { result: key }], gives: { body: mutual } }
"#;
    let stages = stages.replace("OPEN", &open.url("/")).replace("MUTUAL", &mutual.url("/"));
    project.set_puppet("", &stages);
    project.run(&["record", "-o", "recording"]).exits(0);

    drop((open, mutual));
    assert_eq!(against(&project, "recording", &[]).exits(0).tasks("unchanged"), ["puppet/tls -"]);
}

fn recorded_steps() -> Project {
    let project =
        Project::with_steps(&["here"], &[r#"{ name: motd, file: { path: motd, content: "hello\n" } }"#]);
    project.write("motd", "goodbye\r\n");
    project.run(&["record", "-o", "recording"]).exits(0).says("saved in recording");
    project
}

#[test]
fn a_swapped_module_keeps_the_id_but_not_the_pin_or_a_bundled_modules_rights() {
    let project = recorded_steps();
    fs::copy(guests::build("puppet").unwrap(), project.path("new.wasm")).unwrap();
    let environment = |keys: &str| {
        let with = "with: { stages: [{ name: s, nodes: all, calls: [{ exec: touch touched }] }] }";
        let pin = "ab".repeat(32);
        project.write(
            "garboard.yaml",
            format!("name: lab\n{HERE}workflows: [{{ {keys}, sha256: {pin}, {with} }}]"),
        );
    };
    let swap = ["--module", "steps=new.wasm"];
    environment("use: 'builtin:steps'");
    against(&project, "recording", &swap).exits(1).says("denied").says("steps may not").says("exec: [here]");
    environment("use: absent.wasm, id: steps, allow: { exec: [here] }");
    let plan = against(&project, "recording", &swap).exits(0).says("touch touched");
    assert_eq!(plan.tasks("changed"), ["steps/s here"]);

    project.run(&["plan", swap[0], swap[1]]).exits(2).says("--module needs --against");
    project.run(&["apply", swap[0], swap[1]]).exits(2);
    against(&project, "recording", &["--module", "other=new.wasm"]).exits(2).says("has: steps");
    against(&project, "recording", &["--module", "steps=recording"]).exits(2).says("not a file");
    against(&project, "recording", &[swap, swap].concat()).exits(2).says("given twice");
    assert!(!project.has("touched"));

    project.set_puppet(HERE, "- { name: s, calls: [{ note: hello }] }");
    against(&project, "recording", &["--module", "puppet=new.wasm"]).exits(0);
}

#[test]
fn a_recording_loads_as_git_saves_it_and_a_wrong_one_is_refused() {
    let project = recorded_steps();
    let (text, live) = (project.read("recording/recording.json"), project.run(&["--json", "plan"]));
    fs::remove_file(project.path("motd")).unwrap();
    let with = |text: String| {
        project.write("recording/recording.json", text);
        against(&project, "recording", &[])
    };
    assert_eq!(findings(&with(format!("\u{feff}{}", text.replace('\n', "\r\n"))).exits(0)), findings(&live));
    with(text.replace("\"lab\"", "\"prod\"")).exits(2).says("a recording of prod").says("describes lab");
    with(text.replace("\"format\": 1", "\"format\": 2"))
        .exits(2)
        .says("has format 2")
        .says("upgrade Garboard");
    with(text[..text.len() / 2].into()).exits(2).says("recording.json is damaged").says("garboard record -o");
    against(&project, "absent", &[]).exits(2).says("absent/recording.json");
}

#[test]
fn a_failed_plan_leaves_the_earlier_recording() {
    let project = recorded_steps();
    let earlier = project.read("recording/recording.json");
    project.set_puppet(HERE, "- { name: s, calls: [{ fail: broken }] }");
    project.run(&["record", "-o", "recording"]).exits(1).says("nothing was saved");
    project.set_puppet(&format!("{HERE}secrets: {{ unused: {{ env: UNSET }} }}"), "- { name: s, calls: [] }");
    project.run(&["record", "-o", "recording"]).says("must know every secret").never_says("Read it");
    assert_eq!(project.read("recording/recording.json"), earlier);
}

#[test]
fn the_inventorys_program_is_not_run_again() {
    let project = Project::with_puppet(
        "inventory: { command: [cat, nodes.json] }",
        "- { name: s, nodes: worker, calls: [{ note: hello }] }",
    );
    project.write(
        "nodes.json",
        r#"{"nodes": {"value": {"wk-1": {"address": "127.0.0.1", "groups": ["worker"], "ssh": false}}}}"#,
    );
    project.run(&["record", "-o", "recording"]).exits(0);
    fs::remove_file(project.path("nodes.json")).unwrap();
    assert_eq!(against(&project, "recording", &[]).exits(0).tasks("unchanged"), ["puppet/s wk-1"]);
}
