//! What kubectl reads gets from disk, through `builtin:steps`, to a real API server.

use std::fs;

use garboard_bed::api_server::ApiServer;
use serde_json::{Value as Json, json};

use crate::harness::{Project, puppet, shared_cluster};

/// A project whose one step applies the folder `manifests`, with more keys for the step.
fn project(namespace: &str, keys: &str) -> Project {
    let server = ApiServer::shared();
    server.kubectl(&["create", "namespace", namespace]).unwrap();
    let project = Project::new(&format!(
        "name: lab\nkubernetes: {{ kubeconfig: kubeconfig }}\nworkflows:\n  - use: builtin:steps\n    with:\n      \
         steps: [{{ name: site, apply: manifests, namespace: {namespace}, {keys} }}]\n"
    ));
    project.write("kubeconfig", server.kubeconfig());
    project
}

fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  key: {value}\n")
}

/// The name and the content of each object.
fn contents(namespace: &str, kinds: &str) -> Vec<Json> {
    let list = ApiServer::shared().get(&[kinds, "--namespace", namespace]).unwrap();
    let content = |item: &Json| json!([item["metadata"]["name"], item["data"], item["spec"]]);
    list["items"].as_array().unwrap().iter().map(content).collect()
}

const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 2.0
  paused: y
  minReadySeconds: 1_0
  revisionHistoryLimit: 0x10
  progressDeadlineSeconds: 1e3
  selector: { matchLabels: &labels { app: web, on: 'x', 010: 1_a } }
  template:
    metadata: { labels: { <<: *labels, 1.50: 2001-12-14 } }
    spec:
      containers:
      - name: first
        name: web
        image:\tweb
        args: [a,
      \"it\\'s\", http:]
      volumes: [{ name: settings, configMap: { name: settings, defaultMode: 0644 } }]
";

#[test]
fn a_folder_of_everything_that_kubectl_reads_ends_as_kubectl_leaves_it() {
    let project = project("input-ours", "");
    let object =
        |name: &str| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name } });
    let powershell =
        format!("\u{feff}{}", config_map("powershell", "|\n    café\n    two").replace('\n', "\r\n"));
    project
        .write("manifests/a.yaml", powershell.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    project.write("manifests/b.json", format!("{}\n{:#}{}", object("one"), object("two"), object("three")));
    project.write(
        "manifests/c.yml",
        "apiVersion: v1\nitems:\n- metadata: { name: item }\nkind: ConfigMapList\n",
    );
    project.write("manifests/d.yaml", "apiVersion: v1\nkind: List\nitems: []\n");
    project.write("manifests/e.yaml", [b"# caf\xe9\n", config_map("latin", "a").as_bytes()].concat());
    project.write("manifests/f.yaml", DEPLOYMENT);
    project.write("manifests/g.yaml", "--- # nothing\n".repeat(2000) + &config_map("last", "a"));
    project.write("manifests/folder.yaml/inner.yaml", config_map("inner", "a"));
    project.run(&["apply"]).exits(0);

    let (server, folder) = (ApiServer::shared(), project.path("manifests"));
    server.kubectl(&["create", "namespace", "input-theirs"]).unwrap();
    server
        .kubectl(&["apply", "--server-side", "-n", "input-theirs", "-f", folder.to_str().unwrap()])
        .unwrap();
    let ours = contents("input-ours", "configmaps,deployments");
    assert_eq!(ours, contents("input-theirs", "configmaps,deployments"));
    assert_eq!(ours.len(), 8);
    project.run(&["plan", "--check"]).exits(0);
}

#[test]
fn a_mistake_in_the_last_file_names_its_place_and_nothing_is_applied() {
    let project = project("input-mistake", "");
    project.write("manifests/a.yaml", config_map("a", "a"));
    project.write("manifests/b.yaml", config_map("b", "hunter2: oops"));
    project.run(&["apply"]).exits(1).says("manifests/b.yaml: line 6, column 15").never_says("hunter2");
    assert_eq!(contents("input-mistake", "configmaps").len(), 0);
}

/// The file is larger than a module may read. Comments make up its size, so that the server has little to do.
#[test]
fn one_file_of_64_mib_is_applied_under_the_default_limits() {
    let project = project("input-large", "");
    let padding = format!("# {}\n", "x".repeat(1021)).repeat(16 << 10);
    let document = |name| format!("{padding}{}---\n", config_map(name, &"v".repeat(1_000_000)));
    project.write("manifests/all.yaml", ["a", "b", "c", "d"].map(document).concat());
    project.run(&["apply"]).exits(0);
    assert_eq!(contents("input-large", "configmaps").len(), 4);
}

#[test]
fn files_that_pass_a_limit_together_are_refused_in_words_that_name_it() {
    let project = project("input-limits", "");
    project.write("manifests/a.yaml", config_map("a", "a"));
    fs::File::create(project.path("manifests/b.yaml")).unwrap().set_len(128 << 20).unwrap();
    project.run(&["apply"]).exits(1).says("manifests/b.yaml").says("limit of 128 MiB");

    let item = |number| format!(r#"{{"metadata":{{"name":"n{number}"}}}}"#);
    let items = (0..50_000).map(item).collect::<Vec<_>>().join(",");
    project.write(
        "manifests/b.yaml",
        format!(r#"{{"apiVersion":"v1","kind":"ConfigMapList","items":[{items}]}}"#),
    );
    project.run(&["apply"]).exits(1).says("limit of 50000 objects");
    assert_eq!(contents("input-limits", "configmaps").len(), 0);
}

#[test]
fn a_step_leaves_its_ignored_fields_alone() {
    let project = project("input-ignored", "ignore_fields: ['ConfigMap/a:/data/key']");
    for value in ["first", "second"] {
        project.write("manifests/a.yaml", config_map("a", value));
        project.write("manifests/b.yaml", config_map("b", value));
        project.run(&["apply"]).exits(0);
    }
    let expected = [json!(["a", { "key": "first" }, null]), json!(["b", { "key": "second" }, null])];
    assert_eq!(contents("input-ignored", "configmaps"), expected);
}

#[test]
fn local_manifests_need_the_permission_to_read_them() {
    let stages = "- { name: a, calls: [{ apply: '', local: [a.yaml], fails: denied, saying: a.yaml }] }";
    let project = Project::new("");
    let workflow = puppet(&["allow: { kubectl: ['*'] }"], stages);
    project.set_workflows(&shared_cluster(), &[workflow]);
    project.write("a.yaml", config_map("unread", "a"));
    project.play(&["apply"]);
}
