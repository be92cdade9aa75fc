//! Adopting objects whose history is more than one `kubectl apply`.

use serde_json::json;

use super::order::{DEFINITION, THING};
use super::{Lab, deployment, settings};

const FORGET_OWNERS: &str = r#"--type=merge -p {"metadata":{"managedFields":[{}]}}"#;

#[test]
fn what_others_added_to_a_restored_object_stays() {
    let lab = Lab::new("restored");
    let named = |name, data| settings(data).replace("settings", name);
    for name in ["ownerless", "one-owner"] {
        lab.kubectl_with("apply -f -", &named(name, "a: one, b: two"));
        let theirs = r#"{"data":{"generated":"stays"},"metadata":{"annotations":{"theirs":"stays"}}}"#;
        lab.kubectl(&format!("patch configmap {name} -p {theirs}"));
        lab.kubectl(&format!("patch configmap {name} {FORGET_OWNERS}"));
    }
    let saved = lab.kubectl("get configmap one-owner -o json");
    lab.kubectl("delete configmap one-owner");
    let restore = "create --raw /api/v1/namespaces/NS/configmaps?fieldManager=restore -f -";
    lab.kubectl_with(restore, &saved.replace("resourceVersion", "former"));
    lab.converge_to(&["ownerless", "one-owner"].map(|name| named(name, "a: one")).join("\n---\n"));
    assert_eq!(lab.get("configmap ownerless")["data"], json!({ "a": "one", "generated": "stays" }));
    assert_eq!(lab.get("configmap one-owner")["data"], json!({ "a": "one", "generated": "stays" }));
    for name in ["ownerless", "one-owner"] {
        assert_eq!(
            lab.get(&format!("configmap {name}"))["metadata"]["annotations"],
            json!({ "theirs": "stays" })
        );
    }
}

#[test]
fn fields_that_kubectl_applied_are_adopted_whoever_set_them_first() {
    let lab = Lab::new("created-first");
    let probed = deployment("", "").replace("image:", "livenessProbe: { tcpSocket: { port: 80 } }, image:");
    lab.kubectl_with(
        "create -f -",
        &format!("{}\n---\n{probed}", settings("a: one, b: two, unnamed: stays")),
    );
    lab.kubectl(r#"patch configmap settings -p {"data":{"hotfix":"copied"}}"#);
    let both = format!("{}\n---\n{probed}", settings("a: one, b: two, hotfix: copied"));
    lab.kubectl_with("apply -f -", &both);
    lab.converge_to(&both);
    lab.converge_to(&format!("{}\n---\n{}", settings("a: one"), deployment("", "")));
    assert_eq!(lab.get("configmap settings")["data"], json!({ "a": "one", "unnamed": "stays" }));
    assert_eq!(lab.kubectl("get deployment web -o jsonpath={.spec..livenessProbe}"), "");
}

#[test]
fn what_the_server_added_to_a_pod_or_a_job_stays() {
    let lab = Lab::new("admitted");
    let limits = "{ apiVersion: v1, kind: LimitRange, metadata: { name: a }, spec: { limits: [{ type: Container, default: { cpu: 1 } }] } }";
    lab.kubectl_with("create -f -", limits);
    let objects = "
{ apiVersion: v1, kind: Pod, metadata: { name: a }, spec: { containers: [{ name: a, image: a }] } }
---
{ apiVersion: batch/v1, kind: Job, metadata: { name: a }, spec: { template: {
    metadata: { creationTimestamp: null }, spec: { restartPolicy: Never, containers: [{ name: a, image: a }] } } } }
---
{ apiVersion: v1, kind: Service, metadata: { name: a }, spec: { ports: [{ port: 80, protocol: '' }] } }";
    lab.kubectl_with("apply -f -", objects);
    let changes = lab.converge_to(objects).changes();
    assert!(changes.len() == 3 && changes.iter().all(|change| change.starts_with("adopt")), "{changes:?}");
    assert!(lab.get("pod a")["metadata"]["annotations"]["kubernetes.io/limit-ranger"].is_string());
}

#[test]
fn a_null_that_clears_anothers_field_is_in_the_plan() {
    let lab = Lab::new("nulled");
    let manifest = deployment("", "nodeSelector: null,");
    lab.kubectl_with("apply -f -", &manifest);
    for _ in ["while adopting", "afterwards"] {
        lab.kubectl(
            r#"patch deployment web -p {"spec":{"template":{"spec":{"nodeSelector":{"disk":"ssd"}}}}}"#,
        );
        lab.converge_to(&manifest).says("-        disk: ssd");
    }
}

#[test]
fn a_manifest_that_only_client_side_apply_takes_fails_the_plan() {
    let lab = Lab::new("repeated-variable");
    let manifest =
        deployment("", "").replace("image:", "env: [{ name: A, value: a }, { name: A, value: b }], image:");
    lab.kubectl_with("apply -f -", &manifest);
    lab.write("app.yaml", &manifest);
    for command in ["plan", "apply"] {
        lab.project.run(&[command]).exits(1).says("duplicate entries");
    }
    assert_eq!(lab.managers("deployment web"), ["kubectl-client-side-apply"]);
}

#[test]
fn a_map_of_a_custom_kind_loses_its_last_key() {
    let lab = Lab::new("emptied");
    lab.converge_to(DEFINITION);
    lab.converge_to(THING);
    lab.converge_to(&THING.replace("size: 1", ""));
    assert_eq!(lab.get("things.NS.test one")["spec"], json!({}));
}

#[test]
fn an_object_converges_after_its_version_has_left_the_definition() {
    let lab = Lab::new("reversioned");
    lab.converge_to(DEFINITION);
    lab.converge_to(THING);
    let second = DEFINITION.replace("name: v1", "name: v2");
    let first = &DEFINITION[DEFINITION.find("    - name: v1").unwrap()..];
    lab.kubectl_with(
        "apply --server-side --force-conflicts -f -",
        &format!("{second}{}", first.replace("storage: true", "storage: false")),
    );
    lab.kubectl("annotate things.v2.NS.test one stored=again");
    lab.kubectl(r#"patch crd things.NS.test --subresource=status --type=merge -p {"status":{"storedVersions":["v2"]}}"#);
    lab.kubectl_with("apply --server-side --force-conflicts -f -", &second);
    lab.converge_to(&THING.replace("/v1", "/v2").replace("size: 1", ""));
    let thing = lab.get("things.v2.NS.test one");
    assert!(
        thing["spec"]["size"].is_null() && thing["metadata"]["annotations"]["stored"] == "again",
        "{thing}"
    );
}
