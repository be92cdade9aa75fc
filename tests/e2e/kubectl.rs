//! The Kubernetes API of a real server, checked with the real kubectl.

use std::fs;

use garboard_bed::api_server::ApiServer;
use garboard_bed::relay::Relay;
use garboard_bed::sshd::SshNodes;
use serde_json::json;

use crate::harness::{Project, fits, nodes_of, other_address, shared_cluster, tunnelling_node, tunnels};

fn with_kubeconfig(stages: &str) -> Project {
    Project::with_puppet(&shared_cluster(), stages)
}

fn kubectl(line: &str) -> String {
    ApiServer::shared().kubectl(&line.split(' ').collect::<Vec<_>>()).unwrap().trim().to_owned()
}

/// What depends on something comes before it, as in a careless bundle.
const BUNDLE: &str = r#"
apiVersion: e2e.garboard.test/v1
kind: Widget
metadata: { name: first }
spec: { size: 3 }
---
# Nothing here.
---
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: ConfigMap, metadata: { name: settings }, data: { colour: red } }
  - { apiVersion: v1, kind: Service, metadata: { name: web }, spec: { ports: [{ port: 80 }] } }
  - { apiVersion: v1, kind: Secret, metadata: { name: login }, stringData: { password: correct-horse } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: web, image: "web:1", resources: { requests: { cpu: "0.5" } } }] }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: widgets.e2e.garboard.test }
spec:
  group: e2e.garboard.test
  scope: Namespaced
  names: { kind: Widget, plural: widgets }
  versions:
    - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } } }
---
{ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "applied" } }
"#;

#[test]
fn apply_converges_a_bundle_and_takes_over_other_managers_fields() {
    let project = with_kubeconfig(
        r#"
- name: bundle
  calls:
    - { read: bundle.yaml, local: true, as: bundle }
    - { apply: { result: bundle }, namespace: applied }
- name: contest
  action: reset
  calls:
    - { read: bundle.yaml, local: true, as: bundle }
    - { get: v1/ConfigMap, namespace: applied, name: settings, gives: { data: { colour: blue } } }
    - { apply: { result: bundle }, namespace: applied, gives: true }
    - { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: x }, dta: {} }, namespace: applied, fails: invalid, saying: dta }
    - { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: x } }, namespace: absent, fails: not-found, saying: absent }
    - { apply: { apiVersion: v1, kind: ConfigMop, metadata: { name: x } }, fails: not-found, saying: no kind ConfigMop }
    - { apply: { apiVersion: v1, kind: ConfigMap }, fails: invalid, saying: metadata.name }
    - { apply: "a: b\n c: [", fails: invalid, saying: line 2 }
    - { apply: "", gives: false }
"#,
    );
    project.write("bundle.yaml", BUNDLE);
    assert_eq!(project.play(&["apply"]).counts([1, 0, 0]).events("change").len(), 7);
    let versions = "get -n applied widgets,cm,svc,secrets,deploy -o jsonpath={..resourceVersion}";
    let before = kubectl(versions);
    project.play(&["apply"]).counts([0, 1, 0]);
    assert_eq!(kubectl(versions), before);
    assert_eq!(kubectl("get -n applied widget first -o jsonpath={.spec.size}"), "3");

    kubectl(r#"patch -n applied cm settings -p {"data":{"colour":"blue","theirs":"kept"}}"#);
    assert_eq!(project.play(&["run", "reset"]).events("change").len(), 1);
    assert_eq!(
        kubectl("get -n applied cm settings -o jsonpath={.data}"),
        r#"{"colour":"red","theirs":"kept"}"#
    );
}

#[test]
fn get_and_list_see_every_page() {
    kubectl("create namespace listed");
    let item = |number: u32| {
        let labels = json!({ "last": (number % 10).to_string() });
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": format!("c{number:03}"), "labels": labels } })
    };
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": (0..510).map(item).collect::<Vec<_>>() });
    let create = ["create", "--validate=false", "-n", "listed", "-f", "-"];
    ApiServer::shared().kubectl_with_input(&create, &list.to_string()).unwrap();
    kubectl("create -n listed secret generic login --from-literal=password=correct-horse");
    let run = with_kubeconfig(
        r#"
- name: read
  calls:
    - { list: v1/ConfigMap, namespace: listed, as: all }
    - { list: v1/ConfigMap, namespace: listed, labels: "last in (3, 4),last!=4", as: some }
    - { list: v1/ConfigMap, fields: metadata.name=c509, gives: [{ kind: ConfigMap, metadata: { namespace: listed } }] }
    - { list: v1/ConfigMap, namespace: listed, labels: "a b c", fails: invalid }
    - { list: nothing.garboard.test/v1/Thing, fails: not-found, saying: no kind Thing }
    - { get: v1/ConfigMap, namespace: listed, name: c007, gives: { metadata: { labels: { last: "7" } } } }
    - { get: v1/ConfigMap, namespace: listed, name: absent, gives: null }
    - { get: v1/ConfigMap, namespace: listed, fails: invalid, saying: name }
    - { get: v1/Namespace, name: listed, gives: { status: { phase: Active } } }
    - { get: v1/Secret, namespace: listed, name: login, as: secret }
    - { server_info: /livez, gives: ok }
    - { server_info: /readyz/etcd, gives: ok }
    - { server_info: /version, as: version }
    - { server_info: /metrics, fails: invalid }
    - create: { apiVersion: authorization.k8s.io/v1, kind: SelfSubjectAccessReview, spec: { resourceAttributes: { verb: get } } }
      intent: observe
      gives: { status: { allowed: true } }
"#,
    )
    .play(&["apply"])
    .counts([0, 1, 0])
    .never_says("Y29ycmVjdC1ob3JzZQ");
    let names = |name| -> Vec<_> {
        run.result(name).as_array().unwrap().iter().map(|item| item["metadata"]["name"].clone()).collect()
    };
    assert_eq!(names("all"), (0..510).map(|number| format!("c{number:03}")).collect::<Vec<_>>());
    assert_eq!(names("some"), (3..510).step_by(10).map(|number| format!("c{number:03}")).collect::<Vec<_>>());
    assert!(run.result("secret")["data"]["password"]["$secret"].is_string());
    assert_eq!(run.result("version").as_str().unwrap().trim(), kubectl("get --raw /version"));
}

#[test]
fn patch_create_wait_and_delete_change_only_what_differs() {
    kubectl("create namespace changed");
    kubectl("create -n changed deployment web --image=web:1");
    kubectl("create -n changed configmap doomed");
    let stages = r#"
- name: change
  calls:
    - { patch: WEB, with: { metadata: { labels: { tier: front, app: null } } }, gives: true }
    - { patch: WEB, with: { metadata: { labels: { tier: front } } }, gives: false }
    - { patch: WEB, style: strategic, with: { spec: { template: { spec: { containers: [{ name: side, image: "side:1" }] } } } }, gives: true }
    - { patch: WEB, style: json, with: [{ op: add, path: /spec/minReadySeconds, value: 7 }], gives: true }
    - { patch: WEB, style: json, with: [{ op: add, path: /spec/minReadySeconds, value: 7 }], gives: false }
    - { patch: WEB, subresource: scale, with: { spec: { replicas: 2 } }, gives: true }
    - { get: WEB, subresource: scale, gives: { kind: Scale, spec: { replicas: 2 } } }
    - { patch: WEB, with: { spec: { replicas: -1 } }, fails: invalid, saying: spec.replicas }
    - { patch: WEB, with: { metadata: { resourceVersion: "1" }, spec: { replicas: 3 } }, fails: conflict }
    - { patch: WEB, style: other, with: {}, fails: invalid, saying: strategic }
    - { patch: v1/ConfigMap, namespace: changed, name: absent, with: {}, fails: not-found, saying: absent }
    - { wait_for: WEB, until: exists }
    - { wait_for: WEB, until: rollout, timeout: 200, fails: timeout, saying: its controller has not seen it }
    - { wait_for: WEB, until: ready, fails: invalid, saying: condition=TYPE }
    - { patch: WEB, subresource: status, with: { status: { observedGeneration: 4, replicas: 2, updatedReplicas: 2 } }, gives: true }
    - { wait_for: WEB, until: rollout, timeout: 200, fails: timeout, saying: "2 of 2 updated, 0 available" }
    - { patch: WEB, subresource: status, with: { status: { readyReplicas: 2, availableReplicas: 2 } } }
    - { wait_for: WEB, until: rollout, timeout: 10000 }
    - { create: { apiVersion: v1, kind: ConfigMap, metadata: { generateName: made-, namespace: changed } }, as: made }
    - { create: { apiVersion: v1, kind: ConfigMap, metadata: { name: doomed, namespace: changed } }, fails: conflict }
    - { create: { apiVersion: v1, kind: ConfigMap, metadata: { name: x } }, intent: observe, fails: invalid }
    - { delete: v1/ConfigMap, namespace: changed, fails: invalid, saying: name }
    - { delete: v1/ConfigMap, namespace: changed, name: doomed, gives: true }
    - { delete: v1/ConfigMap, namespace: changed, name: doomed, gives: false }
    - { wait_for: v1/ConfigMap, namespace: changed, name: doomed, until: deleted }
    - { wait_for: WEB, until: condition=Available }
"#;
    let project =
        with_kubeconfig(&stages.replace("WEB", "apps/v1/Deployment, namespace: changed, name: web"));
    let mut running = project.spawn(&["--json", "apply"]);
    running.wait_for_output("no condition Available yet");
    let available = r#"{"status":{"conditions":[{"type":"Available","status":"True"}]}}"#;
    kubectl(&format!("patch -n changed deploy web --subresource=status -p {available}"));
    let run = running.finish().as_expected().exits(0);

    let web = ApiServer::shared().get(&["-n", "changed", "deploy", "web"]).unwrap();
    let pod = json!({ "spec": { "containers": [{ "name": "side" }, { "name": "web" }] } });
    assert!(fits(&web["spec"], &json!({ "replicas": 2, "minReadySeconds": 7, "template": pod })), "{web}");
    assert_eq!(web["metadata"]["labels"], json!({ "tier": "front" }));
    let left = kubectl("get -n changed cm -o jsonpath={.items[*].metadata.name}");
    assert_eq!(run.result("made")["metadata"]["name"], left);
}

#[test]
fn an_eviction_waits_for_its_budget() {
    let setup = r#"
- name: drain
  calls:
    - apply: |
        { apiVersion: v1, kind: Namespace, metadata: { name: drained } }
        ---
        { apiVersion: v1, kind: ServiceAccount, metadata: { name: default } }
        ---
        { apiVersion: v1, kind: Pod, metadata: { name: app, labels: { app: a } }, spec: { containers: [{ name: a, image: a }] } }
        ---
        { apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: { name: budget }, spec: { minAvailable: 1, selector: {} } }
      namespace: drained
    - { patch: v1/Pod, namespace: drained, name: app, subresource: status, with: { status: { phase: Running, conditions: [{ type: Ready, status: "True" }] } } }
    - { patch: BUDGET, with: { status: { observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 } } }
    - { evict: drained/app, fails: busy, saying: disruption budget }
    - { wait_for: v1/Pod, namespace: drained, labels: app=a, until: condition=Ready }
    - { patch: BUDGET, with: { status: { disruptionsAllowed: 1 } } }
    - { evict: drained/app, gives: true }
    - { evict: drained/app, gives: false }
"#;
    let budget = "policy/v1/PodDisruptionBudget, namespace: drained, name: budget, subresource: status";
    with_kubeconfig(&setup.replace("BUDGET", budget)).play(&["apply"]);
    assert_eq!(kubectl("get -n drained pods -o name"), "");
    assert_eq!(kubectl("get -n drained pdb budget -o jsonpath={.status.disruptionsAllowed}"), "0");
}

/// A port of the API server that only this test uses, and a kubeconfig for it.
fn private_port() -> (Relay, String) {
    let (server, (relay, url)) = (ApiServer::shared(), other_address());
    (relay, server.kubeconfig().replace(&server.url(), &url))
}

#[track_caller]
fn all_came_through(bed: &SshNodes, node: &str, relay: &Relay) {
    assert!(relay.accepted() > 0);
    assert_eq!(tunnels(bed.node(node), relay.port()), relay.accepted());
}

#[test]
fn via_sends_every_request_through_the_node() {
    let (bed, (relay, kubeconfig)) = (SshNodes::start([tunnelling_node("cp")]).unwrap(), private_port());
    let stages = r#"
- name: use
  calls:
    - { apply: { apiVersion: v1, kind: Namespace, metadata: { name: by-via } }, gives: true }
    - { program: [KUBECTL, get, namespace, by-via, -o, name], with_kubeconfig: true, intent: observe, gives: { stdout: "namespace/by-via\n" } }
"#
    .replace("KUBECTL", &json!(garboard_bed::tools::find("kubectl").unwrap()).to_string());
    let top = format!("{}kubernetes: {{ kubeconfig: kubeconfig, via: cp }}", nodes_of(&bed));
    let project = Project::with_puppet(&top, &stages);
    project.write("kubeconfig", kubeconfig);
    project.play(&["apply"]);
    assert_eq!(kubectl("get namespace by-via -o name"), "namespace/by-via");
    all_came_through(&bed, "cp", &relay);
    assert_eq!(bed.node("cp").logins(), 1);

    bed.node("cp").stop().unwrap();
    project.run(&["apply"]).exits(1).says("cp").says("refused");
    all_came_through(&bed, "cp", &relay);
}

#[test]
fn a_published_connection_serves_later_stages_and_runs() {
    let (bed, (relay, kubeconfig)) = (SshNodes::start([tunnelling_node("cp")]).unwrap(), private_port());
    fs::write(bed.node("cp").home().join("admin.conf"), kubeconfig).unwrap();
    let stages = r#"
- name: publish
  nodes: cp
  calls:
    - { server_info: /livez, fails: unreachable, saying: "kubernetes: { kubeconfig" }
    - { publish: admin.conf }
- name: use
  calls:
    - { apply: { apiVersion: v1, kind: Namespace, metadata: { name: published } } }
- name: for-one-run
  action: backup
  nodes: cp
  calls:
    - { read_secret: admin.conf, as: kubeconfig }
    - { publish_value: { result: kubeconfig }, server: "DIRECT" }
    - { server_info: /livez, gives: ok }
"#;
    let project =
        Project::with_puppet(&nodes_of(&bed), &stages.replace("DIRECT", &ApiServer::shared().url()));
    project.play(&["apply"]).counts([1, 1, 0]);
    assert_eq!(kubectl("get namespace published -o name"), "namespace/published");
    let first = relay.accepted();

    project.play(&["run", "backup"]);
    assert_eq!(relay.accepted(), first);

    project.play(&["apply", "--only", "puppet/use"]).counts([0, 1, 0]);
    assert!(relay.accepted() > first);
    all_came_through(&bed, "cp", &relay);

    fs::remove_file(bed.node("cp").home().join("admin.conf")).unwrap();
    project.run(&["apply", "--only", "puppet/use"]).exits(1).says("cp has no kubeconfig at admin.conf");
}
