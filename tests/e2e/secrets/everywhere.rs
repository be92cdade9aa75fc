//! Plants something private in every way in, and searches every way out.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use garboard_bed::{
    api_server::ApiServer,
    certificates::Authority,
    http_server::{HttpServer, Reply},
    sshd::SshNodes,
};
use serde_json::json;

use super::search::{files_with, piece_in};
use crate::harness::{Finished, Project, chmod, puppet, put_with_mode};

const STEPS: &str = r#"
  - use: builtin:steps
    with:
      steps:
        - { name: source, file: { path: from-source, source: source.txt } }
        - { name: new-mode, file: { path: new-mode, content: "a <inline>\nb\n", mode: "0600" } }
        - { name: old-mode, file: { path: old-mode, source: replacement.txt } }
        - { name: unchanged, file: { path: unchanged, source: unchanged.txt } }
        - { name: key, file: { path: tls.key, source: tls.key, mode: "0644" } }
        - { name: opted-out, file: { path: opted-out, source: opted-out.txt, hide_diff: true } }
        - { name: opted-in, file: { path: opted-in, source: opted-in.txt, mode: "0600", show_diff: true } }
        - { name: removed, file: { path: removed, absent: true } }
        - { name: printed, file: { path: printed, source: printed.txt }, then: cat printed; false, action: fail }
        - { name: unused, file: { path: public, content: "nothing\n" } }
        - { name: variable, run: "true", env: { DB_PASSWORD: { var: db_password }, URL: "pg://app:<url>@db" } }
        - { name: pod, apply: pod.yaml, namespace: planted }
"#;

const STAGES: &str = r#"
- name: files
  nodes: all
  calls:
    - { read: was-read }
    - { sha256: was-hashed }
    - { download: downloaded, to: copies/downloaded }
    - { upload: local, local: true, from: source.txt }
- name: commands
  nodes: all
  calls:
    - { exec: [cat], stdin: "user: app\npassword: <stdin>\n", scratch: { FILE: "token = <scratch>\n" } }
    - { exec: "cat keys/*; cat public", intent: observe, show_output: true }
- name: web
  calls:
    - { http: "SITE/?token=<query>", headers: { X-Api-Key: <header> } }
    - { http: SITE/, method: POST, body: '{"client_secret": "<body>"}' }
- name: objects
  calls:
    - { list: v1/ConfigMap, namespace: planted }
    - { list: v1/Pod, namespace: planted }
"#;

const POD: &str = r#"
apiVersion: v1
kind: PodTemplate
metadata: { name: app }
template:
  spec:
    automountServiceAccountToken: false
    volumes: [{ name: tls, secret: { secretName: site-tls } }]
    containers:
      - { name: app, image: app, env: [{ name: DB_PASSWORD, value: <pod> }, { name: API_TOKEN, value: VALUE }] }
"#;

/// Gives each `<NAME>` in a text a random-looking value of its own, and remembers it.
#[derive(Default)]
struct Planted(Vec<(String, String)>);

impl Planted {
    fn fill(&mut self, text: &str) -> String {
        let mut parts = text.split(['<', '>']);
        let mut filled = parts.next().unwrap().to_owned();
        while let (Some(name), Some(rest)) = (parts.next(), parts.next()) {
            // Too short to be hidden merely for looking random.
            let mut hasher = DefaultHasher::new();
            name.hash(&mut hasher);
            let value = format!("Q7{:011x}", hasher.finish() >> 20);
            filled += &format!("{value}{rest}");
            self.0.push((name.into(), value));
        }
        filled
    }

    /// The lines that differ from one key to the next.
    fn key(&mut self, name: &str, text: String) -> String {
        let last = text.lines().rfind(|line| line.len() > 40 && !line.contains(' '));
        self.0.extend(last.map(|line| (name.to_owned(), line[line.len() - 32..].to_owned())));
        text
    }

    #[track_caller]
    fn is_not_in(&self, run: &Finished, stored: &[&Path]) {
        let mut found = Vec::new();
        for (name, value) in &self.0 {
            let shown = [&run.stdout, &run.stderr].into_iter().find_map(|text| piece_in(text, value));
            let places = stored.iter().flat_map(|path| files_with(path, value)).chain(shown);
            found.extend(places.map(|place| format!("{name}: {place}")));
        }
        assert!(found.is_empty(), "garboard {} leaked:\n{}", run.arguments, found.join("\n"));
    }
}

#[test]
fn nothing_private_gets_out() {
    let (bed, cluster, project) =
        (SshNodes::with_nodes(["n1"]).unwrap(), ApiServer::shared(), Project::new(""));
    let (mut planted, home) = (Planted::default(), bed.node("n1").home());
    let (answer, header) = (planted.fill(r#"{"access_token":"<answer>"}"#), planted.fill("<answered>"));
    let site =
        HttpServer::start(move |_| Reply::ok(answer.clone()).header("X-Vault-Token", &header)).unwrap();

    for (path, mode, content) in [
        (project.path("source.txt"), 0o600, "a <source>\nb\n"),
        (project.path("printed.txt"), 0o600, "a <printed>\nb\n"),
        (project.path("replacement.txt"), 0o644, "a <replacement>\nb\n"),
        (project.path("unchanged.txt"), 0o644, "a <unchanged>\nb\n"),
        (project.path("opted-out.txt"), 0o644, "a <opted out>\nb\n"),
        (project.path("opted-in.txt"), 0o644, "port 443\npassword=<opted in>\n"),
        (project.path("file.txt"), 0o600, "<file secret>"),
        (project.path("program.txt"), 0o600, "<program secret>"),
        (project.path("hosts.ini"), 0o644, "n1 vsphere_password=<inventory>\n"),
        (home.join("old-mode"), 0o640, "a <old>\nb\n"),
        (home.join("unchanged"), 0o600, "a <unchanged>\nb\n"),
        (home.join("removed"), 0o600, "a <removed>\nb\n"),
        (home.join("was-read"), 0o600, "<read>\n"),
        (home.join("was-hashed"), 0o600, "<hashed>\n"),
        (home.join("downloaded"), 0o600, "a <downloaded>\nb\n"),
        (home.join("public"), 0o644, "a <file secret>\nb <program secret>\nc <inventory>\n"),
    ] {
        put_with_mode(path, mode, planted.fill(content));
    }
    let pem = || Authority::new().unwrap().server().unwrap().key;
    project.write("tls.key", planted.key("uploaded key", pem()));
    let encoded = planted.key("encoded key", STANDARD.encode(pem())[..200].to_owned());
    put_with_mode(home.join("keys/kubeconfig"), 0o644, format!("data: {encoded}\n"));
    let age = project.tool("age-keygen", &[]);
    put_with_mode(home.join("keys/age"), 0o644, planted.key("age key", age + "\n"));
    project.tool("ssh-keygen", &["-qN", "", "-t", "ed25519", "-f", home.join("keys/ssh").to_str().unwrap()]);
    fs::remove_file(home.join("keys/ssh.pub")).unwrap();
    chmod(home.join("keys/ssh"), 0o644);
    planted.key("ssh key", fs::read_to_string(home.join("keys/ssh")).unwrap());

    cluster.kubectl(&["create", "namespace", "planted"]).unwrap();
    let data =
        json!({ "tls.pem": planted.key("key in a map", pem()), "app.ini": planted.fill("secret = <map>") });
    let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "app" }, "data": data });
    let apply = ["apply", "-n", "planted", "-f", "-"];
    cluster.kubectl_with_input(&apply, &map.to_string()).unwrap();
    cluster.kubectl_with_input(&apply, &planted.fill(&POD.replace("VALUE", "<old token>"))).unwrap();
    project.write("pod.yaml", planted.fill(&POD.replace("VALUE", "<new token>")));
    project.write("kubeconfig", cluster.kubeconfig());
    let top = format!(
        "inventory: hosts.ini\nssh: {{ config: {} }}\nkubernetes: {{ kubeconfig: kubeconfig }}
vars: {{ db_password: <var> }}
secrets: {{ token: {{ file: file.txt }}, password: {{ command: [cat, program.txt] }} }}",
        json!(bed.ssh_config())
    );
    let stages = planted.fill(STAGES).replace("SITE", &site.url(""));
    project
        .set_workflows(&planted.fill(&top), &[planted.fill(STEPS), puppet(&["allow: requested"], &stages)]);

    let stored = ["out", ".garboard"].map(|folder| project.path(folder));
    let (notes, own_notes) = (bed.node("n1").notes(), home.join(".garboard"));
    fs::create_dir(&stored[0]).unwrap();
    let run = |line: &str| {
        let run = project.run(&line.split('|').collect::<Vec<_>>());
        planted.is_not_in(&run, &[&notes, &own_notes]);
        run
    };
    let plan = run("-vv|plan").exits(0).says("+port 443").says("value: (hidden, changed)");
    plan.says("DB_PASSWORD=(hidden)").says("-a [secret token]").says("-b [secret password]");
    run("plan|--markdown|--junit|out/plan.xml").exits(0);
    let live = run("--json|record|-o|out/recording").exits(0);
    let replay = run("--json|plan|--against|out/recording").exits(0);
    let steps = |plan: &Finished, outcome| {
        Vec::from_iter(plan.tasks(outcome).into_iter().filter(|task| !task.starts_with("puppet/files")))
    };
    assert_eq!(steps(&replay, "unchanged"), ["puppet/objects -", "steps/unchanged n1"], "{replay}");
    assert_eq!(steps(&replay, "changed"), steps(&live, "changed"), "{replay}");
    let recording = project.read("out/recording/recording.json");
    let digest = project.tool("sha256sum", &[home.join("was-hashed").to_str().unwrap()]);
    assert!(!recording.contains(&digest[..64]));
    assert!(recording.contains("site-tls") && recording.contains(r#""automountServiceAccountToken": false"#));

    for line in ["config", "--json|config", "config|--node|n1", "--json|inventory"] {
        run(line).exits(0).says("vsphere_password").says("(hidden)");
    }
    run("config").says("file: file.txt");
    run("-f|first.yaml|init|--from|hosts.ini").exits(0);

    run("exec|--|cat public keys/*; exit 1").exits(1).says("[secret token]");
    run(&format!("exec|--|true|--password|{}", Planted::default().fill("<old>"))).exits(0);
    for line in
        ["log", "-vv|--json|apply|--junit|out/apply.xml", "log", "--json|log", "status", "--json|status"]
    {
        run(line).exits(0);
    }
    run("run|fail").exits(1).says("(hidden)");
    let first = project.path("first.yaml");
    planted.is_not_in(&run("inventory").exits(0), &[&stored[0], &stored[1], &first, &project.home()]);
    assert_eq!(fs::read(home.join("from-source")).unwrap(), fs::read(project.path("source.txt")).unwrap());
}
