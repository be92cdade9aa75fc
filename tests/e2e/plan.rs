//! A plan runs the guest, shows what would change, and changes nothing.

use garboard_bed::{
    api_server::ApiServer,
    http_server::{HttpServer, Reply},
};
use serde_json::{Value as Json, json};

use crate::harness::{Finished, Project, Site, put_with_mode, shared_cluster};

const FILES: &str = r#"
- name: files
  nodes: all
  calls:
    - { write: app.conf, content: "port 443\nlog info\n", owes: restart }
    - { write: key, content: "same\n", mode: "0600" }
    - { write: new/deep/file, content: "new\n" }
    - { make_directory: data, mode: "0750" }
    - { link: current, to: new }
    - { remove: old, recursive: true }
    - { state_set: version, value: "2" }
- name: restart
  nodes: all
  calls:
    - { is_owed: restart, as: owed }
    - { exec: echo restarted >> ledger, settles: restart, if: { result: owed } }
"#;

fn drifted(top: &str, stages: &str) -> Site {
    let site = Site::new(&["n1", "n2"], top, stages);
    for node in ["n1", "n2"] {
        site.write(node, "app.conf", "port 80\nlog info\n");
        site.write(node, "old/file", "old\n");
        put_with_mode(site.path(node, "key"), 0o644, "same\n");
    }
    site
}

#[test]
fn a_plan_changes_nothing_and_foretells_the_apply() {
    for state in ["state: local", "state: { node: n1 }"] {
        let server = HttpServer::start(|_| Reply::ok("fine")).unwrap();
        let url = server.url("/hook");
        let hook = format!(
            "- {{ name: hook, calls: [{{ http: '{url}' }}, {{ http: '{url}', method: POST, body: hello }}] }}"
        );
        let site = drifted(state, &format!("{FILES}{hook}"));
        let before = site.everything();
        let plan = site.project.play(&["plan"]).counts([5, 0, 0]);
        assert_eq!(site.everything(), before);
        assert_eq!(server.requests().iter().map(|request| &request.method).collect::<Vec<_>>(), ["GET"]);

        let sorted = |run: &Finished| {
            let mut changes = run.changes();
            changes.sort();
            changes
        };
        assert_eq!(sorted(&site.project.play(&["apply"])), sorted(&plan));

        // Now there are notes, journals and values to leave alone.
        site.set(state, &FILES.replace("443", "8443").replace(r#"value: "2""#, r#"value: "3""#));
        let before = site.everything();
        site.project.play(&["plan"]).counts([4, 0, 0]);
        assert_eq!(site.everything(), before);
    }
}

#[test]
fn check_exits_3_on_drift_and_0_once_converged() {
    let site = drifted("", FILES);
    let plan = site.project.run(&["plan", "--check"]).exits(3).says("-port 80").says("+port 443");
    let plan = plan.says("update key (mode 0644 -> 0600)").says("create the folder data (mode 0750)");
    let plan = plan.says("remove old (with all that is in it)").says("echo restarted >> ledger");
    plan.says("Next, to make these changes: garboard apply").never_says("\x1b");

    let coloured = site.project.run_with(&[("CLICOLOR_FORCE", "1")], &["plan"]).exits(0);
    coloured.says("\x1b[31mport 80").says("\x1b[32mport 443");

    site.project.run(&["apply"]).exits(0);
    site.project.run(&["plan", "--check", "--json"]).exits(0).counts([0, 4, 0]);
    site.write("n2", "key", "edited\n");
    assert_eq!(
        site.project.run(&["plan", "--check", "--json"]).exits(3).tasks("changed"),
        ["puppet/files n2"]
    );
}

#[test]
fn a_change_of_owner_is_shown() {
    let stages = "- { name: own, nodes: n1, calls: [{ write: file, content: same, owner: '12345' }] }";
    let site = Site::new(&["n1"], "", stages);
    site.write("n1", "file", "same");
    let expected = format!("update file (owner {} -> 12345)", site.bed.node("n1").user());
    assert_eq!(site.project.play(&["plan"]).changes(), [expected]);
}

/// Each `gives` must hold in the plan, and then for real.
#[test]
fn later_reads_see_planned_files_state_and_follow_ups() {
    let reads = r#"
- name: look
  nodes: all
  calls:
    - { read: app.conf, gives: "port 443\nlog info\n" }
    - { read: ./new/../app.conf, gives: "port 443\nlog info\n" }
    - { write: app.conf, content: "port 443\nlog info\n", gives: false }
    - { stat: key, gives: { mode: "0600", size: 5 } }
    - { read: key, gives: "same\n" }
    - { stat: data, gives: { mode: "0750" } }
    - { entries: data, gives: [] }
    - { entries: new, gives: [deep] }
    - { read: old/file, gives: null }
    - { entries: old, gives: null }
    - { stat: current, gives: { target: new } }
    - { read: current/deep/file, gives: "new\n" }
    - { entries: current, gives: [deep] }
    - { write: current/through, content: linked }
    - { read: new/through, gives: linked }
    - { state_get: version, gives: "2" }
    - { state_keys: ver, gives: [version] }
    - { is_owed: restart, gives: false }
"#;
    let site = drifted("", &format!("{FILES}{reads}"));
    site.project.play(&["plan"]).counts([6, 0, 0]);
    site.project.play(&["apply"]).counts([6, 0, 0]);
}

#[test]
fn what_needs_a_withheld_result_is_known_after_apply() {
    let stages = "
- { name: install, nodes: n1, calls: [{ exec: touch tool, gives: { withheld: true } }] }
- { name: use, nodes: n1, calls: [{ exec: test -e tool, intent: observe, check: true }] }
- { name: await, nodes: n1, calls: [{ poll: { read: tool }, timeout: 3000000 }] }
- { name: later, nodes: n1, calls: [{ write: later, content: x }] }";
    let site = Site::new(&["n1"], "", stages);
    let plan = site.project.play(&["plan"]).counts([2, 0, 0]);
    assert_eq!(plan.tasks("after-apply"), ["puppet/await n1", "puppet/use n1"]);
    site.project.run(&["plan", "--check"]).exits(3).says("2 known after apply");
}

#[test]
fn a_real_failure_is_still_a_failure() {
    let elsewhere = "- { name: install, nodes: n1, calls: [{ exec: touch tool }] }";
    for failing in [
        "{ exec: exit 7, intent: observe, check: true, node: n2 }",
        "{ fail: the version is too old }",
        "{ write: folder, content: x, node: n2 }",
    ] {
        let site =
            Site::new(&["n1", "n2"], "", &format!("{elsewhere}\n- {{ name: bad, calls: [{failing}] }}"));
        site.write("n2", "folder/file", "");
        site.project.run(&["plan", "--check", "--json"]).exits(1).counts([1, 0, 1]);
    }
    // A withheld file explains nothing about another file; a withheld command might.
    for (earlier, status) in [("write: motd, content: x", 1), ("exec: rm -r folder", 0)] {
        let stages = format!(
            "- {{ name: both, nodes: n1, calls: [{{ {earlier} }}, {{ write: folder, content: x }}] }}"
        );
        let site = Site::new(&["n1"], "", &stages);
        site.write("n1", "folder/file", "");
        site.project.run(&["plan"]).exits(status).says("is a folder");
    }
    let site = Site::new(&["n1"], "", elsewhere);
    site.bed.node("n1").stop().unwrap();
    site.project.run(&["plan", "--json"]).exits(1).counts([0, 0, 1]);
}

#[test]
fn another_action_is_planned_without_consent() {
    let stages = "
- { name: wipe, action: reset, nodes: n1, destructive: true, calls: [{ remove: data, recursive: true }] }
- { name: forget, action: reset, nodes: n1, calls: [{ destroy: the keys }, { exec: rm keys }] }";
    let site = Site::new(&["n1"], "", stages);
    site.write("n1", "data/file", "precious");
    let before = site.everything();
    let plan = site.project.run(&["plan", "reset", "--check"]).exits(3).says("remove data").says("rm keys");
    plan.says("Next, to make these changes: garboard run reset");
    assert_eq!(site.everything(), before);
}

/// A namespace with the ConfigMaps `kept`, `edited` and `gone`, each holding `a: old`.
fn cluster(namespace: &str, calls: &str) -> Project {
    let server = ApiServer::shared();
    server.kubectl(&["create", "namespace", namespace]).unwrap();
    let map = |name| {
        let metadata = json!({ "name": name, "namespace": namespace });
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "a": "old" } })
    };
    let maps = json!({ "apiVersion": "v1", "kind": "List", "items": (["kept", "edited", "gone"].map(map)) });
    server.kubectl_with_input(&["create", "-f", "-"], &maps.to_string()).unwrap();
    let project = Project::new("");
    set_calls(&project, namespace, calls);
    project
}

/// `MAP` stands for a ConfigMap's type, and `NS` for the namespace.
fn set_calls(project: &Project, namespace: &str, calls: &str) {
    let calls = calls.replace("MAP", "apiVersion: v1, kind: ConfigMap").replace("NS", namespace);
    let top = shared_cluster();
    project.set_puppet(&top, &format!("- name: objects\n  calls:{}", calls.replace('\n', "\n    ")));
}

/// Whole objects, with their resource versions.
fn maps(namespace: &str) -> Json {
    ApiServer::shared().get(&["configmaps", "-n", namespace]).unwrap()["items"].take()
}

#[test]
fn kubernetes_diffs_come_from_a_dry_run_and_later_reads_see_them() {
    let calls = "
- { apply: { MAP, metadata: { name: edited }, data: { a: new } }, namespace: NS, gives: true }
- { apply: { MAP, metadata: { name: added }, data: { a: new } }, namespace: NS, gives: true }
- { apply: { apiVersion: v1, kind: Service, metadata: { name: web }, spec: { ports: [{ port: 80 }] } }, namespace: NS }
- { delete: v1/ConfigMap, namespace: NS, name: gone, gives: true }
- { get: v1/ConfigMap, namespace: NS, name: edited, gives: { data: { a: new } } }
- { get: v1/ConfigMap, namespace: NS, name: gone, gives: null }
- { list: v1/ConfigMap, namespace: NS, as: maps }";
    let project = cluster("plan-diffs", calls);
    let before = maps("plan-diffs");
    let plan = project.play(&["plan"]);
    let listed = plan.result("maps");
    let mut names: Vec<_> = listed.as_array().unwrap().iter().map(|map| &map["metadata"]["name"]).collect();
    names.sort_by_key(|name| name.to_string());
    assert_eq!(names, ["added", "edited", "kept"]);
    // Only the server knows a Service's defaults.
    let shown = project.run(&["plan", "--check"]).exits(3).says("-  a: old").says("+  a: new");
    shown.says("sessionAffinity: None").says("delete ConfigMap plan-diffs/gone");
    assert_eq!(maps("plan-diffs"), before);
    assert_eq!(ApiServer::shared().get(&["services", "-n", "plan-diffs"]).unwrap()["items"], json!([]));

    assert_eq!(project.play(&["apply"]).changes(), plan.changes());
    project.run(&["plan", "--check"]).exits(0);
}

#[test]
fn changes_to_one_object_build_on_each_other() {
    let calls = "
- { apply: { MAP, metadata: { name: edited }, data: { a: new } }, namespace: NS }
- { patch: v1/ConfigMap, namespace: NS, name: edited, with: { data: { b: patched } }, gives: true }
- { patch: v1/ConfigMap, namespace: NS, name: edited, with: { data: { b: patched } }, gives: false }
- { get: v1/ConfigMap, namespace: NS, name: edited, gives: { data: { a: new, b: patched } } }
- { delete: v1/ConfigMap, namespace: NS, name: gone }
- { patch: v1/ConfigMap, namespace: NS, name: gone, with: { data: { b: x } }, fails: not-found }
- { apply: { MAP, metadata: { name: gone }, data: { a: old } }, namespace: NS, gives: true }
- { get: v1/ConfigMap, namespace: NS, name: gone, gives: { data: { a: old } } }
- { patch: v1/ConfigMap, namespace: NS, name: kept, with: { data: { a: brief } }, gives: true }
- { patch: v1/ConfigMap, namespace: NS, name: kept, with: { data: { a: old } }, gives: true }
- { get: v1/ConfigMap, namespace: NS, name: kept, gives: { data: { a: old } } }
- { delete: v1/ConfigMap, namespace: NS, name: kept }
- { create: { MAP, metadata: { name: kept, namespace: NS }, data: { c: made } } }
- { get: v1/ConfigMap, namespace: NS, name: kept, gives: { data: { a: null, c: made } } }";
    let project = cluster("plan-twice", calls);
    let plan = project.play(&["plan"]).counts([1, 0, 0]);
    assert_eq!(project.play(&["apply"]).changes(), plan.changes());
}

#[test]
fn a_planned_object_has_no_resource_version_to_go_stale() {
    let calls = "
- { patch: v1/ConfigMap, namespace: NS, name: kept, with: { data: { a: new } } }
- { get: v1/ConfigMap, namespace: NS, name: kept, gives: { data: { a: new }, metadata: { resourceVersion: null } } }";
    cluster("plan-versions", calls).play(&["plan"]);
}

#[test]
fn a_patch_that_a_plan_cannot_work_out_makes_later_reads_unknown() {
    let calls = "
- { apply: { MAP, metadata: { name: added }, data: { a: new } }, namespace: NS }
- { patch: v1/ConfigMap, namespace: NS, name: added, style: json, with: [{ op: remove, path: /data/a }] }
- { get: v1/ConfigMap, namespace: NS, name: added, fails: withheld }
- { list: v1/ConfigMap, namespace: NS, fails: withheld }";
    let plan = cluster("plan-blurred", calls).play(&["plan"]);
    assert_eq!(plan.changes(), ["create ConfigMap plan-blurred/added", "patch ConfigMap plan-blurred/added"]);
}

#[test]
fn an_object_is_planned_although_its_namespace_and_definition_are_only_planned() {
    let calls = "
- apply:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: { name: widgets.plan.example.com }
    spec:
      group: plan.example.com
      scope: Namespaced
      names: { plural: widgets, kind: Widget }
      versions:
        - name: v1
          served: true
          storage: true
          schema: { openAPIV3Schema: { type: object, properties: { size: { type: integer } } } }
- apply: { apiVersion: v1, kind: Namespace, metadata: { name: NS-new } }
- { apply: { MAP, metadata: { name: inside }, data: { a: b } }, namespace: NS-new }
- { apply: { apiVersion: plan.example.com/v1, kind: Widget, metadata: { name: w }, size: 3 }, namespace: NS-new }
- { get: v1/ConfigMap, namespace: NS-new, name: inside, gives: { data: { a: b } } }
- { list: plan.example.com/v1/Widget, namespace: NS-new, gives: [{ size: 3 }] }";
    let project = cluster("plan-kinds", calls);
    assert_eq!(project.play(&["plan"]).counts([1, 0, 0]).changes().len(), 4);
    project.run(&["plan"]).exits(0).says("Widget plan-kinds-new/w").says("+size: 3");
    for object in ["namespace/plan-kinds-new", "crd/widgets.plan.example.com"] {
        assert_eq!(ApiServer::shared().kubectl(&["get", object, "--ignore-not-found"]).unwrap(), "");
    }
    project.play(&["apply"]);
    project.run(&["plan", "--check"]).exits(0);

    // The server would refuse the new field, since it has only the old definition.
    set_calls(&project, "plan-kinds", &calls.replace("size", "weight"));
    project.play(&["plan"]);
}

#[test]
fn what_the_server_refuses_fails_the_plan() {
    let calls = "
- { apply: { MAP, metadata: { name: edited }, data: { a: new } }, namespace: NS }
- { apply: { MAP, metadata: { name: typo }, daat: { a: b } }, namespace: NS }";
    cluster("plan-refused", calls).run(&["plan"]).exits(1).says("daat");
}
