//! A plan lists every object, fails where the apply would, and passes the server's warnings on.

use garboard_bed::api_server::ApiServer;

use super::order::{DEFINITION, THING};
use super::{Lab, deployment, settings, with_diffs};
use crate::harness::{Project, shared_cluster};

const NAMESPACE: &str = "{ apiVersion: v1, kind: Namespace, metadata: { name: NS } }";

fn pod(spec: &str) -> String {
    format!(
        "{{ apiVersion: v1, kind: Pod, metadata: {{ name: web }}, spec: {{ {spec} containers: [{{ name: a, image: a }}] }} }}"
    )
}

#[test]
fn objects_that_need_planned_ones_are_all_listed() {
    let server = ApiServer::start_with(&["--enable-admission-plugins=ServiceAccount"]).unwrap();
    let lab = Lab::without_namespace("default");
    lab.project.write("kubeconfig", server.kubeconfig());
    let objects = [
        &pod("serviceAccountName: app,"),
        &pod("serviceAccountName: app, priorityClassName: high,").replace("web", "urgent"),
        "{ apiVersion: v1, kind: ServiceAccount, metadata: { name: app } }",
        "{ apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: { name: high }, value: 1 }",
        &deployment("", ""),
    ];
    lab.write(
        "app.yaml",
        &objects.join("\n---\n").replace("serviceAccountName: app,", "serviceAccountName: ap,"),
    );
    lab.project.run(&["plan"]).exits(1).says(r#"serviceaccount "ap" not found"#);

    lab.write("app.yaml", &objects.join("\n---\n"));
    let plan = lab.project.run(&["plan", "--json"]).counts([1, 0, 0]);
    assert_eq!(plan.changes().len(), 5);
    assert_eq!(plan.changes(), lab.project.run(&["apply", "--json"]).exits(0).changes());
}

#[test]
fn a_misspelt_namespace_fails_the_plan_unless_a_command_may_make_it() {
    let lab = Lab::without_namespace("spelt");
    let misplaced = settings("a: one").replace("name: settings", "name: settings, namespace: splet");
    lab.write("app.yaml", &format!("{NAMESPACE}\n---\n{misplaced}"));
    lab.project.run(&["plan"]).exits(1).says(r#"namespaces "splet" not found"#);

    lab.workflows(&[("site", "{ name: first, run: 'true' }, { name: app, apply: app.yaml }")]);
    let plan = lab.project.run(&["plan", "--json"]).exits(0).says("ConfigMap splet/settings");
    assert_eq!(plan.tasks("after-apply"), ["site/app -"]);
}

#[test]
fn an_object_in_a_planned_namespace_is_checked_and_gets_its_defaults() {
    let lab = Lab::without_namespace("only-planned");
    lab.write("app.yaml", &format!("{NAMESPACE}\n---\n{}", deployment("replicas: -1,", "")));
    lab.project.run(&["plan"]).exits(1).says("spec.replicas");

    let service = "{ apiVersion: v1, kind: Service, metadata: { name: web }, spec: { type: NodePort, ports: [{ port: 80 }] } }";
    let job = "{ apiVersion: batch/v1, kind: Job, metadata: { name: once },
        spec: { template: { spec: { restartPolicy: Never, containers: [{ name: a, image: a }] } } } }";
    let namesake = service.replace("web", "kubernetes");
    lab.converge_to(&[NAMESPACE, &deployment("", ""), service, &namesake, job].join("\n---\n"))
        .says("dnsPolicy");
}

#[test]
fn a_planned_definition_refuses_the_fields_that_the_server_then_does() {
    let lab = Lab::new("definition-planned");
    let mistakes = [("sise: 1", ".spec.sise"), ("size: [1]", ".spec.size")];
    for command in ["plan", "apply"] {
        for (field, path) in mistakes {
            lab.write("app.yaml", &format!("{}\n---{DEFINITION}", THING.replace("size: 1", field)));
            lab.project.run(&[command]).exits(1).says(path);
        }
    }
}

#[test]
fn pod_security_warns_of_a_deployment_and_fails_the_plan_for_a_pod() {
    let lab = Lab::new("restricted");
    lab.kubectl("label namespace NS pod-security.kubernetes.io/enforce=baseline");
    lab.write("app.yaml", &deployment("", "hostNetwork: true,"));
    let warning =
        r#"Deployment restricted/web: would violate PodSecurity "baseline:latest": host namespaces"#;
    lab.project.run(&["record", "-o", "recorded"]).exits(0).says(warning);
    for command in [&["plan"][..], &["plan", "--against", "recorded"], &["apply"]] {
        lab.project.run(command).exits(0).says(warning);
    }

    lab.write("app.yaml", &format!("{}\n---\n{}", settings("a: one"), pod("hostNetwork: true,")));
    lab.project.run(&["plan"]).exits(1).says("violates PodSecurity");
}

#[test]
fn one_line_of_a_large_object_has_its_diff() {
    let lab = Lab::new("large");
    let lines: String = (0..30_000).map(|number| format!("line {number}\\n")).collect();
    let created = lab.converge_to(&settings(&format!("text: \"{lines}\"")));
    assert!(with_diffs(&created)[0].1.ends_with("more lines, past the 256 KiB that a diff shows\n"));
    let edited = lab.converge_to(&settings(&format!("text: \"{}\"", lines.replace("line 20000", "edited"))));
    let diff = &with_diffs(&edited)[0].1;
    let changed: Vec<_> = diff.lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changed, ["-    line 20000", "+    edited"]);
}

#[test]
fn a_value_that_lacks_its_quotes_is_not_shown() {
    let lab = Lab::new("unquoted");
    let secret = |fields| format!("{{ apiVersion: v1, kind: Secret, metadata: {{ name: a }}, {fields} }}");
    let with_variable = deployment("", "").replace("image:", "env: [{ name: PIN, value: 73914628 }], image:");
    for (manifest, field) in [
        (secret("stringData: { pin: 73914628 }"), "stringData.pin"),
        (secret("data: { pin: [73914628] }"), "data.pin"),
        (secret("stringData: 73914628"), "stringData"),
        (with_variable, ".value: expected string"),
    ] {
        lab.write("app.yaml", &manifest);
        for command in [&["plan"][..], &["-vv", "apply", "--json"]] {
            lab.project.run(command).exits(1).says(field).never_says("73914628");
        }
    }
}

#[test]
fn a_wait_for_the_deletion_of_a_misspelt_kind_fails() {
    let stages = "
- name: wait
  calls:
    - { wait_for: v1/ConfigMop, name: absent, until: deleted, fails: not-found, saying: no kind ConfigMop }
    - { wait_for: v1/ConfigMap, name: absent, until: deleted }
";
    Project::with_puppet(&shared_cluster(), stages).play(&["apply"]);
}
