//! Everything is read first, and applied by kind across files.

use garboard_bed::api_server::ApiServer;

use super::{Lab, deployment, settings};
use crate::harness::Finished;

pub const DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: things.NS.test }
spec:
  group: NS.test
  scope: Namespaced
  names: { kind: Thing, plural: things }
  versions:
    - name: v1
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, properties: { spec: { type: object, properties: { size: { type: integer } } } } } }
";
pub const THING: &str = "{ apiVersion: NS.test/v1, kind: Thing, metadata: { name: one }, spec: { size: 1 } }";

#[test]
fn files_in_any_order_converge_in_one_run() {
    let lab = Lab::without_namespace("ordered");
    lab.workflows(&[("site", "{ name: app, apply: manifests, namespace: NS }")]);
    // Nothing answers it, so it would refuse all that came after it.
    let webhook = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: NS }
webhooks:
  - name: check.NS.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: { service: { namespace: NS, name: absent } }
    namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: NS } }
    rules: [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: [CREATE], scope: Namespaced }]
";
    lab.write("manifests/admission.yaml", webhook);
    lab.write("manifests/app.yaml", &[THING, &deployment("", ""), &settings("a: one")].join("\n---\n"));
    lab.write("manifests/definition.yaml", DEFINITION);
    lab.write("manifests/namespace.yaml", "{ apiVersion: v1, kind: Namespace, metadata: { name: NS } }");
    let kinds = |run: Finished| {
        Vec::from_iter(run.changes().iter().map(|it| it.split(' ').nth(1).unwrap().to_owned()))
    };
    let expected = [
        "CustomResourceDefinition",
        "Namespace",
        "ConfigMap",
        "Deployment",
        "Thing",
        "ValidatingWebhookConfiguration",
    ];
    for command in ["plan", "apply"] {
        assert_eq!(kinds(lab.project.run(&[command, "--json"]).counts([1, 0, 0])), expected);
    }
    lab.project.run(&["plan", "--check"]).exits(0);
}

#[test]
fn an_object_uses_a_field_that_its_definition_gains_in_the_same_run() {
    let lab = Lab::new("redefined");
    lab.converge_to(DEFINITION);
    lab.converge_to(&format!("{THING}\n---{DEFINITION}"));
    lab.write("app.yaml", &format!("{THING}\n---{DEFINITION}").replace("size", "weight"));
    lab.project.run(&["apply"]).exits(0);
    assert_eq!(lab.kubectl("get things.NS.test one -o jsonpath={.spec}"), r#"{"weight":1}"#);
}

#[test]
fn a_mistake_in_the_second_file_leaves_the_first_unapplied() {
    let lab = Lab::new("unread");
    lab.workflows(&[("site", "{ name: app, apply: [app.yaml, more.yaml], namespace: NS }")]);
    lab.write("app.yaml", &settings("a: one"));
    for (text, cause) in [
        ("a: b\n c: [", "line 2"),
        ("{ apiVersion: v1, kind: Secret }", "metadata.name"),
        ("{ apiVersion: apps/v1, kind: Deploymnet, metadata: { name: a } }", "no kind Deploymnet"),
        ("{ apiVersion: v1, kind: Secret, metadata: { name: a, namespace: 1 } }", "put it in quotes"),
    ] {
        lab.write("more.yaml", text);
        for command in ["plan", "apply"] {
            lab.project.run(&[command]).exits(1).says("more.yaml").says(cause);
        }
    }
    assert_eq!(lab.kubectl("get configmaps -o name"), "");
    ["app.yaml", "more.yaml"].into_iter().for_each(|file| lab.write(file, "# Nothing yet.\n"));
    lab.project.run(&["apply"]).exits(0).says("app.yaml holds no object");
}

#[test]
fn an_object_with_no_namespace_is_refused_if_the_context_has_one() {
    let lab = Lab::new("of-the-context");
    let kubeconfig = ApiServer::shared()
        .kubeconfig()
        .replace("    user: bed\n", "    user: bed\n    namespace: of-the-context\n");
    lab.project.write("kubeconfig", kubeconfig);
    lab.converge_to(&settings("a: one"));
    lab.workflows(&[("site", "{ name: app, apply: app.yaml }")]);
    lab.project.run(&["apply"]).exits(1).says("`default`").says("context bed says `of-the-context`");
    assert_eq!(lab.kubectl("get configmap settings -n default --ignore-not-found"), "");
}

#[test]
fn many_objects_are_found_among_many_more_and_without_the_right_to_list() {
    let lab = Lab::new("crowded");
    let named = |name: String| settings("a: one").replace("settings", &name);
    let others = Vec::from_iter((0..40).map(|number| named(format!("a{number}"))));
    lab.kubectl_with("create --validate=false -f -", &others.join("\n---\n"));
    let ours = ["a", "b", "c", "d"].map(|name| named(name.into())).join("\n---\n");
    assert_eq!(lab.converge_to(&ours).changes().len(), 4);

    lab.kubectl("create role writer --verb=get,patch,create --resource=configmaps");
    lab.kubectl("create rolebinding writer --role=writer --user=writer");
    lab.project.write("kubeconfig", ApiServer::shared().kubeconfig_for("writer", "nobody").unwrap());
    assert_eq!(lab.converge_to(&ours.replacen("one", "two", 1)).changes(), ["update ConfigMap crowded/a"]);
}
