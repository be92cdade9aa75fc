//! The stages of `builtin:kubeadm` that need only the API, against a real server and the real Helm.
//! The nodes' SSH port is one of ours that never answers, so no stage could run anything as a node.

use std::fs;
use std::net::TcpListener;
use std::sync::LazyLock;

use garboard_bed::{api_server::ApiServer, tools};
use serde_json::json;

use crate::harness::{Finished, Project, put_with_mode, wait_until};

const TOKEN: &str = "correct-horse-battery";

static SILENT: LazyLock<TcpListener> = LazyLock::new(|| TcpListener::bind("127.0.0.1:0").unwrap());

fn project(settings: &str) -> Project {
    let project = Project::new("");
    project.write("access", ApiServer::shared().kubeconfig());
    project.write("token", TOKEN);
    set(&project, settings);
    project
}

fn set(project: &Project, settings: &str) {
    let (helm, port) = (tools::find("helm").unwrap(), SILENT.local_addr().unwrap().port());
    let environment = format!(
        "name: lab
nodes:
  addons-cp: {{ address: 127.0.0.1, cluster_address: 127.0.0.2, groups: [control-plane] }}
  addons-wk: {{ address: 127.0.0.1, cluster_address: 127.0.0.3, groups: [worker] }}
ssh: {{ port: {port} }}
secrets: {{ token: {{ file: token }} }}
kubernetes: {{ kubeconfig: access }}
workflows:
  - use: builtin:kubeadm
    with: {{ version: 1.34.3, helm: {{ program: {helm:?} }}, {settings} }}
"
    );
    project.write("garboard.yaml", environment);
}

fn run(project: &Project, command: &str, stage: &str) -> Finished {
    project.run(&[command, "--only", stage, "--json"]).exits(0).never_says(TOKEN)
}

fn addons(colour: &str) -> String {
    format!(
        "addons: [
          {{ name: runtimes, manifest: runtimes.yaml }},
          {{ name: site, namespace: addons, helm: {{ chart: ./chart, values_files: [values.yaml],
             values: {{ colour: {colour}, token: {{ secret: token }} }} }} }},
          {{ name: ips, namespace: addons, patch: {{ kind: Service, name: site, with: {{ spec: {{ externalIPs: [192.0.2.9] }} }} }} }} ]"
    )
}

const TEMPLATE: &str = "
apiVersion: v1
kind: ConfigMap
metadata: { name: site }
data: {{ toJson .Values }}
---
apiVersion: v1
kind: Service
metadata: { name: site }
spec: { ports: [{ port: 80 }] }
";

/// Nothing runs Jobs here, so Helm waits for this hook until it is killed.
const ENDLESS_HOOK: &str = "
apiVersion: batch/v1
kind: Job
metadata: { name: endless, annotations: { helm.sh/hook: pre-upgrade } }
spec: { template: { spec: { restartPolicy: Never, containers: [{ name: main, image: none }] } } }
";

#[test]
fn a_chart_is_installed_left_alone_and_upgraded_even_after_an_interruption() {
    let server = ApiServer::shared();
    let data = || server.get(&["-n", "addons", "configmap", "site"]).unwrap()["data"].take();
    let project = project(&addons("red"));
    project.write("chart/Chart.yaml", "{ apiVersion: v2, name: site, version: 0.1.0 }");
    project.write("chart/templates/site.yaml", TEMPLATE);
    project.write("values.yaml", "\u{feff}size: large\r\ncolour: none\r\n");
    project.write(
        "runtimes.yaml",
        "{ apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: { name: addons }, handler: runsc }",
    );

    run(&project, "plan", "addons").says("--install").says("create Service addons/site");
    assert!(server.get(&["namespace", "addons"]).is_err());
    run(&project, "apply", "addons").counts([1, 0, 0]);
    assert_eq!(data(), json!({ "size": "large", "colour": "red", "token": TOKEN }));
    assert_eq!(
        server.get(&["-n", "addons", "service", "site"]).unwrap()["spec"]["externalIPs"],
        json!(["192.0.2.9"])
    );
    server.get(&["runtimeclass", "addons"]).unwrap();
    run(&project, "apply", "addons").counts([0, 1, 0]);
    project.run(&["plan", "--check", "--only", "addons"]).exits(0);

    set(&project, &addons("blue"));
    project.run(&["plan", "--check", "--only", "addons"]).exits(3).says("+  colour: blue").never_says(TOKEN);
    assert_eq!(data()["colour"], "red");
    run(&project, "apply", "addons").counts([1, 0, 0]);
    assert_eq!(data()["colour"], "blue");

    // Helm alone is killed, by a wrapper that knows its id, once the revision is pending.
    let helm = tools::find("helm").unwrap();
    let wrapper = format!(
        "#!/bin/sh\n[ \"$1\" = upgrade ] && [ -e chart/templates/hook.yaml ] && echo $$ >helm.pid\nexec {helm:?} \"$@\"\n"
    );
    put_with_mode(project.path("wrapper"), 0o755, wrapper);
    project.edit(&format!("{helm:?}"), "./wrapper");
    project.write("chart/templates/hook.yaml", ENDLESS_HOOK);
    let running = project.spawn(&["apply", "--only", "addons"]);
    wait_until(|| server.get(&["-n", "addons", "job", "endless"]).is_ok(), || "no hook".into());
    project.sh("kill -9 $(cat helm.pid)");
    running.finish().exits(1);

    fs::remove_file(project.path("chart/templates/hook.yaml")).unwrap();
    project.write("token", "a-rotated-password");
    run(&project, "apply", "addons").says("revision 3 of site was cut off").counts([1, 0, 0]);
    assert_eq!(data()["token"], "a-rotated-password");

    project.write("token", TOKEN);
    run(&project, "apply", "addons").counts([1, 0, 0]);
    assert_eq!(data()["token"], TOKEN);
}

#[test]
fn labels_and_taints_are_set_and_taken_back() {
    let server = ApiServer::shared();
    for name in ["addons-cp", "addons-wk"] {
        server.add_node(name, 1).unwrap();
    }
    server.kubectl(&["label", "node", "addons-wk", "theirs=1"]).unwrap();
    let worker = || server.get(&["node", "addons-wk"]).unwrap();
    let taints_before = worker()["spec"]["taints"].take();

    let project = project("nodes: { labels: { site: north }, taints: ['team=ml:NoSchedule'] }");
    run(&project, "plan", "nodes").says("north");
    run(&project, "apply", "nodes").counts([2, 0, 0]);
    let labels = json!({ "theirs": "1", "site": "north", "node-role.kubernetes.io/worker": "" });
    assert_eq!(worker()["metadata"]["labels"], labels);
    let ours = json!({ "key": "team", "value": "ml", "effect": "NoSchedule" });
    assert!(worker()["spec"]["taints"].as_array().unwrap().contains(&ours));
    run(&project, "apply", "nodes").counts([0, 2, 0]);

    set(&project, "nodes: { roles: [] }");
    run(&project, "apply", "nodes").counts([2, 0, 0]);
    assert_eq!(worker()["metadata"]["labels"], json!({ "theirs": "1" }));
    assert_eq!(worker()["spec"]["taints"], taints_before);
}
