//! What a manifest drops goes, whoever applied it before. What others set stays.

use serde_json::json;

use super::{Lab, deployment, settings};

#[test]
fn kubectls_fields_are_adopted_also_when_nothing_differs() {
    let lab = Lab::new("adopted");
    lab.kubectl_with("apply -f -", &settings("a: one, b: two"));
    lab.kubectl("label configmap settings theirs=stays");
    let adoption = lab.converge_to(&settings("a: one, b: two"));
    assert_eq!(adoption.changes(), ["adopt ConfigMap adopted/settings from kubectl-client-side-apply"]);
    assert_eq!(lab.managers("configmap settings"), ["garboard:site", "kubectl-label"]);

    lab.converge_to(&settings("a: one")).says("-  b: two");
    let left = lab.get("configmap settings");
    assert_eq!(
        (&left["data"], &left["metadata"]["labels"]),
        (&json!({ "a": "one" }), &json!({ "theirs": "stays" }))
    );
    assert_eq!(left["metadata"]["annotations"], json!(null));
}

#[test]
fn a_key_goes_in_the_run_that_adopts_its_object() {
    let lab = Lab::new("adopted-at-once");
    let histories: [&[&str]; 5] = [
        &["apply -f -"],
        &["apply --server-side -f -"],
        &["apply -f -", "apply --server-side -f -"],
        &["apply -f -", "apply --server-side --field-manager=garboard:site -f -"],
        &["apply --server-side --field-manager=garboard:former -f -"],
    ];
    let named = |number: usize, data| settings(data).replace("settings", &format!("c{number}"));
    for (number, history) in histories.iter().enumerate() {
        history.iter().for_each(|line| drop(lab.kubectl_with(line, &named(number, "a: one, b: two"))));
    }
    // As after a restore, it has kubectl's annotation and no owners.
    lab.kubectl_with("apply -f -", &named(5, "a: one, b: two"));
    lab.kubectl(
        r#"patch configmap c5 --type=merge -p {"data":{"theirs":"stays"},"metadata":{"managedFields":[{}]}}"#,
    );
    assert_eq!(lab.managers("configmap c5"), [""; 0]);

    lab.converge_to(&Vec::from_iter((0..6).map(|number| named(number, "a: one"))).join("\n---\n"));
    for number in 0..5 {
        assert_eq!(lab.get(&format!("configmap c{number}"))["data"], json!({ "a": "one" }), "{number}");
    }
    assert_eq!(lab.get("configmap c5")["data"], json!({ "a": "one", "theirs": "stays" }));
}

#[test]
fn what_was_created_by_hand_or_by_another_workflow_or_environment_stays() {
    let lab = Lab::new("not-adopted");
    lab.kubectl("create configmap settings --from-literal=by-hand=1");
    lab.kubectl_with("apply --server-side --field-manager=garboard:elsewhere -f -", &settings("far: '1'"));
    lab.kubectl_with("apply --server-side --field-manager=helm -f -", &settings("chart: '1', both: '1'"));
    lab.write("other.yaml", &settings("other: '1', both: '1'"));
    let step = |file| format!("{{ name: app, apply: {file}, namespace: NS }}");
    lab.workflows(&[("other", &step("other.yaml")), ("site", &step("app.yaml"))]);
    lab.converge_to(&settings("own: '1', both: '1'"));
    lab.project.run(&["plan", "--check", "--only", "site/app"]).exits(0);
    let data = lab.get("configmap settings")["data"].clone();
    assert_eq!(
        Vec::from_iter(data.as_object().unwrap().keys()),
        ["both", "by-hand", "chart", "far", "other", "own"]
    );
}

#[test]
fn a_services_port_changes() {
    let lab = Lab::new("port-changed");
    let service = |port| {
        format!(
            "{{ apiVersion: v1, kind: Service, metadata: {{ name: web }}, spec: {{ ports: [{{ name: http, port: {port} }}] }} }}"
        )
    };
    lab.kubectl_with("apply -f -", &service(80));
    let address = lab.get("service web")["spec"]["clusterIP"].clone();
    lab.converge_to(&service(8080));
    let spec = lab.get("service web")["spec"].clone();
    assert_eq!(
        spec["ports"],
        json!([{ "name": "http", "port": 8080, "targetPort": 8080, "protocol": "TCP" }])
    );
    assert_eq!(spec["clusterIP"], address);

    let exposed = service(81).replace("ports: [", "type: NodePort, ports: [");
    lab.kubectl("delete service web");
    lab.kubectl_with("apply --server-side -f -", &exposed);
    lab.converge_to(&service(82).replace("http", "other"));
    assert_eq!(lab.get("service web")["spec"]["type"], "ClusterIP");
}

#[test]
fn a_key_leaves_a_secrets_string_data_even_if_it_was_dropped_before() {
    let lab = Lab::new("string-data");
    let secret = |name, texts| {
        format!("{{ apiVersion: v1, kind: Secret, metadata: {{ name: {name} }}, stringData: {{ {texts} }} }}")
    };
    for texts in ["user: a, old: first-password, older: b", "user: a, old: first-password"] {
        lab.kubectl_with("apply --server-side --field-manager=garboard:site -f -", &secret("earlier", texts));
    }
    lab.kubectl(r#"patch secret earlier -p {"stringData":{"theirs":"b"}}"#);
    let both = |earlier, new| format!("{}\n---\n{}", secret("earlier", earlier), secret("new", new));
    lab.converge_to(&both("user: a", "user: a, old: first-password")).never_says("first-password");
    lab.converge_to(&both("user: a", "user: a"));
    assert_eq!(lab.get("secret earlier")["data"], json!({ "user": "YQ==", "theirs": "Yg==" }));
    assert_eq!(lab.get("secret new")["data"], json!({ "user": "YQ==" }));
}

#[test]
fn an_aggregated_roles_rules_stay() {
    let lab = Lab::new("aggregated");
    let role = |label| {
        format!(
            "{{ apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{ name: NS }}, rules: [],
                aggregationRule: {{ clusterRoleSelectors: [{{ matchLabels: {{ {label}: 'true' }} }}] }} }}"
        )
    };
    lab.converge_to(&role("one"));
    let rules = json!([{ "apiGroups": [""], "resources": ["pods"], "verbs": ["get"] }]);
    lab.kubectl(&format!("patch clusterrole NS --field-manager=aggregator -p {}", json!({ "rules": rules })));
    lab.project.run(&["plan", "--check"]).exits(0);
    lab.converge_to(&role("two"));
    assert_eq!(lab.get("clusterrole NS")["rules"], rules);
}

#[test]
fn fields_that_depend_on_a_changed_one_go_with_it() {
    let lab = Lab::new("recreated");
    let before =
        deployment("", "serviceAccountName: app, volumes: [{ name: data }],").replace("web:1", "web");
    let after =
        deployment("strategy: { type: Recreate },", "volumes: [{ name: data, configMap: { name: a } }],");
    let fresh = lab.kubectl_with("create --dry-run=server -o jsonpath={.spec} -f -", &after);
    lab.converge_to(&before);
    lab.converge_to(&after);
    assert_eq!(lab.kubectl("get deployment web -o jsonpath={.spec}"), fresh);

    lab.kubectl("delete deployment web");
    for manifest in [&before, &deployment("", "volumes: [{ name: data }],")] {
        lab.kubectl_with("apply --server-side --field-manager=garboard:site -f -", manifest);
    }
    lab.converge();
    assert_eq!(lab.kubectl("get deployment web -o jsonpath={.spec}"), fresh);

    lab.kubectl("delete deployment web");
    lab.kubectl_with("create -f -", &deployment("", "volumes: [{ name: data }],"));
    lab.converge().says("set by kubectl-create");
    assert_eq!(lab.kubectl("get deployment web -o jsonpath={.spec}"), fresh);
}

#[test]
fn an_object_that_is_being_deleted_is_waited_for_and_made_again() {
    let lab = Lab::new("going");
    lab.converge_to(&settings("a: one"));
    lab.kubectl(r#"patch configmap settings -p {"metadata":{"finalizers":["example.com/hold"]}}"#);
    lab.kubectl("delete configmap settings --wait=false");
    lab.project.run(&["plan", "--check"]).exits(3).says("is being deleted").says("create ConfigMap");

    let mut running = lab.project.spawn(&["apply", "--json"]);
    running.wait_for_output("finalizers example.com/hold");
    lab.kubectl(r#"patch configmap settings --type=merge -p {"metadata":{"finalizers":null}}"#);
    assert_eq!(running.finish().exits(0).changes(), ["create ConfigMap going/settings"]);
    assert_eq!(lab.get("configmap settings")["metadata"]["deletionTimestamp"], json!(null));
}

#[test]
fn another_managers_field_is_named_and_can_be_left_alone() {
    let lab = Lab::new("scaled");
    let ignoring =
        |field| format!("{{ name: app, apply: app.yaml, namespace: NS, ignore_fields: ['{field}'] }}");
    lab.workflows(&[("site", &ignoring("Deployment/web:/spec/replicas"))]);
    lab.converge_to(&deployment("replicas: 2,", ""));
    assert_eq!(lab.get("deployment web")["spec"]["replicas"], 2);
    // Nobody else owns it yet, so leaving it out of the request would reset it.
    lab.converge_to(&deployment("minReadySeconds: 1,", ""));
    assert_eq!(lab.get("deployment web")["spec"]["replicas"], 2);

    lab.kubectl(r#"patch deployment web --subresource=scale --field-manager=autoscaler --type=merge -p {"spec":{"replicas":7}}"#);
    lab.converge_to(&deployment("replicas: 2,", "")).never_says("autoscaler");
    assert_eq!(lab.get("deployment web")["spec"]["replicas"], 7);

    lab.workflows(&[("site", &ignoring("/spec/replica"))]);
    let plan = lab.project.run(&["plan"]).exits(0).says("has the field `/spec/replica`");
    plan.says("overrides /spec/replicas, set by autoscaler").says("`Deployment/web:/spec/replicas`");
    lab.workflows(&[("site", &ignoring("spec.replicas"))]);
    lab.project.run(&["apply"]).exits(1).says("write it like /spec/replicas");
    assert_eq!(lab.get("deployment web")["spec"]["replicas"], 7);
}

#[test]
fn a_field_of_each_item_in_a_list_can_be_left_alone() {
    let lab = Lab::new("image-set");
    let step = "{ name: app, apply: app.yaml, namespace: NS, ignore_fields: ['/spec/template/spec/containers/*/image'] }";
    lab.workflows(&[("site", step)]);
    lab.converge_to(&deployment("", ""));
    lab.kubectl("set image deployment/web web=web:2");
    lab.converge_to(
        &deployment("", "").replace("containers: [", "containers: [{ name: side, image: 'side:1' }, "),
    );
    assert_eq!(lab.kubectl("get deployment web -o jsonpath={.spec..image}"), "side:1 web:2");
}

#[test]
fn a_manifest_that_was_saved_from_a_cluster_makes_its_object_again() {
    let lab = Lab::new("saved");
    lab.kubectl_with("apply -f -", &settings("a: one"));
    lab.write("app.yaml", &lab.get("configmap settings").to_string());
    lab.kubectl("delete configmap settings");
    lab.converge();
    assert_eq!(lab.get("configmap settings")["data"], json!({ "a": "one" }));
}

#[test]
fn a_recording_gives_the_plan_that_adopts() {
    let lab = Lab::new("adoption-recorded");
    lab.kubectl_with("apply -f -", &settings("a: one, b: two"));
    lab.write("app.yaml", &settings("a: one"));
    lab.project.run(&["record", "-o", "recorded"]).exits(0).says("-  b: two");
    lab.project.run(&["plan", "--against", "recorded"]).exits(0).says("-  b: two");
}
