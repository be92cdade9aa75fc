//! Operations: cluster.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Call, Outcome, Reply},
};
use garboard_steps::workflow;

fn bed(steps: Json) -> Bed {
    let mut bed = Bed::new(workflow, json!({ "steps": steps }));
    bed.add_node("wk-1", ["worker"]);
    bed.add_node("wk-2", ["worker"]);
    bed.secret("token", "s3cret-text");
    bed
}

/// Each is `NAME` for a ConfigMap, or `KIND NAME`.
fn yaml(objects: &[&str]) -> String {
    let document = |object: &&str| {
        let (kind, name) = object.split_once(' ').unwrap_or(("ConfigMap", object));
        format!("---\n{{ apiVersion: v1, kind: {kind}, metadata: {{ name: {name} }} }}\n")
    };
    objects.iter().map(document).collect()
}

fn write(bed: &mut Bed, path: &str, objects: &[&str]) {
    bed.world.operator.write(path, yaml(objects));
}

/// With one pruning step, which has applied these.
fn applied(objects: &[&str]) -> Bed {
    let mut bed = bed(json!([{ "name": "app", "apply": "app.yaml", "prune": true }]));
    write(&mut bed, "app.yaml", objects);
    bed.sweep("apply");
    bed
}

fn maps(bed: &Bed) -> Vec<&str> {
    bed.world.cluster.all("ConfigMap").map(|map| map["metadata"]["name"].as_str().unwrap()).collect()
}

fn says(outcome: &Outcome, text: &str) -> bool {
    outcome.reports.iter().any(|line| line.contains(text))
}

#[test]
fn prune_deletes_only_what_the_step_applied() {
    let mut bed = applied(&["a", "b", "c"]);
    bed.world.cluster.insert(json!({ "kind": "ConfigMap", "metadata": { "name": "theirs" } }));
    write(&mut bed, "app.yaml", &["a", "d"]);
    let expected = ["apply ConfigMap default/d", "delete ConfigMap default/b", "delete ConfigMap default/c"];
    assert_eq!(bed.plan("apply").ok().changed(), expected);
    assert_eq!(bed.sweep("apply").changed(), expected);
    assert_eq!(maps(&bed), ["a", "d", "theirs"]);
}

#[test]
fn without_prune_a_plan_names_what_has_left_and_a_later_prune_still_knows_it() {
    let mut bed = applied(&["a", "b"]);
    bed.settings["steps"][0]["prune"] = false.into();
    write(&mut bed, "app.yaml", &["a"]);
    bed.apply().assert_unchanged();
    assert!(says(&bed.plan("apply").assert_unchanged(), "without `prune: true`: ConfigMap default/b"));
    bed.settings["steps"][0]["prune"] = true.into();
    assert_eq!(bed.apply().ok().changed(), ["delete ConfigMap default/b"]);
}

#[test]
fn an_object_that_was_replaced_stays_unless_the_step_has_applied_it_since() {
    let mut bed = applied(&["a", "b", "c"]);
    bed.world.cluster.get_mut("ConfigMap", "default", "b").unwrap()["metadata"]["uid"] = "new-b".into();
    bed.apply().assert_unchanged();
    bed.world.cluster.get_mut("ConfigMap", "default", "c").unwrap()["metadata"]["uid"] = "new-c".into();
    write(&mut bed, "app.yaml", &["a"]);
    assert_eq!(bed.apply().ok().changed(), ["delete ConfigMap default/b"]);
}

#[test]
fn an_object_in_two_steps_goes_when_it_has_left_both() {
    let step = |name: &str| json!({ "name": name, "apply": format!("{name}.yaml"), "prune": true });
    let mut bed = bed(json!([step("one"), step("two")]));
    write(&mut bed, "one.yaml", &["a", "shared"]);
    write(&mut bed, "two.yaml", &["b", "shared", "moves"]);
    bed.sweep("apply");
    write(&mut bed, "one.yaml", &["a", "moves"]);
    write(&mut bed, "two.yaml", &["b", "shared"]);
    bed.only = vec!["one"];
    bed.apply().assert_unchanged();
    bed.only = vec!["two"];
    bed.apply().assert_unchanged();

    bed.only.clear();
    write(&mut bed, "one.yaml", &["a"]);
    write(&mut bed, "two.yaml", &["b"]);
    assert_eq!(
        bed.sweep("apply").changed(),
        ["delete ConfigMap default/moves", "delete ConfigMap default/shared"]
    );
}

#[test]
fn an_object_that_moves_to_a_later_step_outlives_the_run() {
    let mut bed = applied(&["a", "moves", "goes"]);
    let later = json!({ "name": "later", "apply": "later.yaml", "prune": true });
    bed.settings["steps"].as_array_mut().unwrap().push(later);
    write(&mut bed, "app.yaml", &["a"]);
    write(&mut bed, "later.yaml", &["b", "moves"]);
    let expected = ["delete ConfigMap default/goes", "apply ConfigMap default/b"];
    assert_eq!(bed.plan("apply").ok().changed(), expected);
    assert_eq!(bed.sweep("apply").changed(), expected);
    write(&mut bed, "later.yaml", &["b"]);
    assert_eq!(bed.apply().ok().changed(), ["delete ConfigMap default/moves"]);
}

#[test]
fn a_renamed_step_goes_on_pruning() {
    let mut bed = applied(&["a", "b"]);
    bed.settings["steps"][0]["name"] = "renamed".into();
    bed.apply().assert_unchanged();
    write(&mut bed, "app.yaml", &["a"]);
    assert_eq!(bed.sweep("apply").changed(), ["delete ConfigMap default/b"]);
}

#[test]
fn each_item_of_a_loop_has_its_own_set_and_one_name_for_all_is_refused() {
    let paths = json!({ "render": "{{ item }}.yaml" });
    let mut bed = bed(
        json!([{ "name": "app", "for_each": ["b"], "apply": { "paths": paths, "set": paths, "prune": true } }]),
    );
    write(&mut bed, "a.yaml", &["a"]);
    write(&mut bed, "b.yaml", &["b"]);
    bed.apply().ok();
    bed.settings["steps"][0]["for_each"] = json!(["a", "b"]);
    assert_eq!(bed.sweep("apply").changed(), ["apply ConfigMap default/a"]);
    bed.settings["steps"][0]["apply"]["set"] = json!({ "render": "all" });
    for _ in 0..2 {
        let outcome = bed.apply();
        assert!(outcome.failure().message.contains("a `set` of its own") && outcome.changes.is_empty());
    }
}

#[test]
fn data_and_a_whole_set_go_only_with_consent_which_comes_first() {
    for rest in [&["a"][..], &[]] {
        let doomed = if rest.is_empty() { "c" } else { "PersistentVolumeClaim c" };
        let mut bed = applied(&["a", "b", doomed]);
        write(&mut bed, "app.yaml", rest);
        assert!(says(&bed.plan("apply").ok(), "asks for consent"));
        bed.refuses_consent = true;
        let outcome = bed.apply();
        assert_eq!((outcome.failure().code, outcome.changes.len()), (Code::Waiting, 0));
        bed.refuses_consent = false;
        bed.sweep("apply");
        assert_eq!(maps(&bed), rest);
    }
}

#[test]
fn a_namespace_stays_while_the_set_has_an_object_in_it() {
    let mut bed = applied(&["Namespace default", "a"]);
    write(&mut bed, "app.yaml", &["a"]);
    assert!(says(&bed.apply().assert_unchanged(), "since ConfigMap default/a would go with it"));
}

#[test]
fn a_recursive_apply_takes_the_folders_below_and_refuses_a_tree_without_manifests() {
    let mut bed = bed(json!([{ "name": "app", "apply": "tree", "recursive": true, "prune": true }]));
    for (path, name) in [("a.yaml", "a"), ("x/y/b.YML", "b"), (".git/c.yaml", "c"), ("x/d.txt", "d")] {
        write(&mut bed, &format!("tree/{path}"), &[name]);
    }
    bed.sweep("apply");
    assert_eq!(maps(&bed), ["a", "b"]);
    write(&mut bed, "bare/x/notes.txt", &[]);
    for (path, words) in [("bare", "has no .yaml"), ("gone", "does not exist")] {
        bed.settings["steps"][0]["apply"] = path.into();
        let outcome = bed.apply();
        assert!(outcome.failure().message.contains(words) && outcome.changes.is_empty(), "{outcome:?}");
    }
}

#[test]
fn objects_take_secrets_and_are_pruned() {
    let secret = |name: &str| {
        let data = json!({ "token": { "secret": "token" } });
        json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": data })
    };
    let mut bed =
        bed(json!([{ "name": "keys", "objects": [secret("old")], "namespace": "web", "prune": true }]));
    bed.sweep("apply");
    bed.settings["steps"][0]["objects"] = json!([secret("new")]);
    assert_eq!(bed.sweep("apply").changed(), ["apply Secret web/new", "delete Secret web/old"]);
    assert_eq!(bed.world.cluster.get("Secret", "web", "new").unwrap()["data"]["token"], "czNjcmV0LXRleHQ=");
}

#[test]
fn what_kustomize_builds_is_applied_and_a_failed_build_prunes_nothing() {
    let mut bed = bed(json!([{ "name": "app", "kustomize": "site", "prune": true }]));
    bed.world.operator.write("site/kustomization.yaml", "");
    for names in [["a", "b"], ["a", "c"]] {
        bed.on_program(["kustomize", "build", "./site"], move |_| Reply::out(yaml(&names)));
        bed.sweep("apply");
    }
    bed.on_program(["kustomize", "build", "./site"], |_| Reply::out(yaml(&["a"])).status(1));
    assert_eq!(bed.apply().failure().code, Code::Exited);
    assert_eq!(maps(&bed), ["a", "c"]);
}

/// It keeps the release as a fact of the operator's machine.
fn helm(call: &mut Call) -> Reply {
    let release = match call.argv[1].as_str() {
        "history" if call.node().fact("release").is_null() => {
            return Reply::fail(1, "Error: release: not found");
        }
        "history" => return Reply::out(json!([call.node().fact("release")]).to_string()),
        "upgrade" => {
            json!({ "revision": 1, "status": "deployed", "chart": "web-1.0.0", "description": call.option("--description") })
        }
        "uninstall" => Json::Null,
        other => panic!("the fake Helm has no `{other}`"),
    };
    call.node().set("release", release);
    Reply::ok()
}

#[test]
fn a_release_is_installed_once_and_uninstalled_only_with_consent() {
    let chart = json!({ "name": "web", "chart": "oci://example.com/web", "version": "1.0.0", "values": { "size": 2 } });
    let mut bed = bed(json!([{ "name": "web", "helm": chart }]));
    bed.on_program(["helm"], helm);
    assert_eq!(bed.plan("apply").ok().changed(), bed.sweep("apply").changed());
    bed.settings["steps"][0]["helm"] = json!({ "name": "web", "absent": true });
    bed.refuses_consent = true;
    assert_eq!(bed.apply().failure().code, Code::Waiting);
    bed.refuses_consent = false;
    assert!(bed.sweep("apply").changed().concat().starts_with("helm uninstall"));
}

#[test]
fn a_wait_that_runs_out_tells_why_the_pods_are_not_ready() {
    let mut bed =
        bed(json!([{ "name": "up", "wait": { "kind": "deployment", "name": "web", "timeout": "10s" } }]));
    let (labels, cluster) = (json!({ "app": "web" }), &mut bed.world.cluster);
    let spec = json!({ "selector": { "matchLabels": labels } });
    cluster
        .insert(json!({ "kind": "Deployment", "metadata": { "name": "web" }, "spec": spec, "status": {} }));
    let status = json!({ "containerStatuses": [{ "name": "web", "state": { "waiting": { "reason": "CrashLoopBackOff" } } }] });
    cluster.insert(
        json!({ "kind": "Pod", "metadata": { "name": "web-1", "labels": labels }, "status": status }),
    );
    cluster.logs.insert("default/web-1".into(), "no database\n".into());
    cluster.insert(json!({
        "kind": "Event", "metadata": { "name": "e" }, "type": "Warning", "reason": "BackOff",
        "involvedObject": { "kind": "Pod", "name": "web-1" },
    }));
    assert_eq!(bed.plan("apply").known_after_apply(), ["up"]);
    let outcome = bed.apply();
    for words in ["0 of 1 updated", "web-1: CrashLoopBackOff", "no database", "web-1: BackOff"] {
        assert!(outcome.failure().message.contains(words), "{}", outcome.failure());
    }
    let ready = json!({ "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1 });
    bed.world.cluster.get_mut("Deployment", "default", "web").unwrap()["status"] = ready;
    bed.apply().assert_unchanged();
}

fn with_pods(steps: Json) -> Bed {
    let mut bed = bed(steps);
    for node in ["wk-1", "wk-2"] {
        bed.world.cluster.insert(json!({ "kind": "Node", "metadata": { "name": node } }));
        bed.world
            .cluster
            .insert(json!({ "kind": "Pod", "metadata": { "name": node }, "spec": { "nodeName": node } }));
    }
    bed
}

fn is_cordoned(bed: &Bed, node: &str) -> bool {
    bed.world.cluster.get("Node", "", node).unwrap()["spec"]["unschedulable"] == true
}

#[test]
fn a_node_is_drained_once_and_only_our_own_cordon_is_undone() {
    let mut bed = with_pods(json!([{ "name": "out", "nodes": "wk-1", "drain": "drained" }]));
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("set `force: true`") && outcome.changes.is_empty());
    bed.settings["steps"][0]["drain"] = json!({ "force": true });
    let outcome = bed.sweep("apply");
    assert_eq!(outcome.changed(), ["patch Node wk-1", "evict Pod default/wk-1"]);
    assert!(says(&outcome, "disrupt: wk-1"));

    bed.world.cluster.get_mut("Node", "", "wk-2").unwrap()["spec"] = json!({ "unschedulable": true });
    bed.settings["steps"] = json!([{ "name": "in", "drain": "uncordoned" }]);
    bed.sweep("apply");
    assert!(!is_cordoned(&bed, "wk-1") && is_cordoned(&bed, "wk-2"));
}

#[test]
fn all_nodes_are_drained_in_a_rolling_group_but_never_together() {
    let mut bed = with_pods(json!([
        { "name": "out", "group": "patch", "drain": { "force": true } },
        { "name": "in", "group": "patch", "drain": "uncordoned" },
    ]));
    let mut together = bed.clone();
    assert!(together.apply().failure().message.contains("in one rolling group"));
    assert!(!is_cordoned(&together, "wk-2"));

    bed.settings["rolling"] = json!({ "patch": 1 });
    assert_eq!(bed.plan("apply").ok().changed(), bed.apply().ok().changed());
    assert!(bed.world.cluster.all("Pod").next().is_none() && !is_cordoned(&bed, "wk-2"));
}

#[test]
fn senseless_arguments_are_refused_before_anything_runs() {
    for (operation, arguments, words) in [
        ("apply", json!([]), "lists no file"),
        ("objects", json!([{ "apiVersion": "v1", "kind": "Pod" }]), "`metadata.name`"),
        ("kustomize", json!("https://example.com/x"), "local folder"),
        ("helm", json!({ "name": "Web", "chart": "web" }), "a release's name"),
        ("helm", json!({ "name": "web" }), "needs a `chart`"),
        (
            "helm",
            json!({ "name": "web", "chart": "web", "repository": "https://a:b@example.com" }),
            "password",
        ),
        ("helm", json!({ "name": "web", "chart": "web", "namespace": "-n" }), "a namespace is"),
        ("wait", json!({ "kind": "Certificate" }), "`api_version`"),
        ("wait", json!({ "kind": "Job", "until": "rollout" }), "`rollout` for a"),
        ("drain", json!({ "timeout": "0s" }), "more than 0"),
    ] {
        let outcome = bed(json!([{ "name": "x", operation: arguments }])).apply();
        assert!(outcome.failure().message.contains(words) && outcome.stages.is_empty(), "{outcome:?}");
    }
}

#[test]
fn a_local_folder_never_stands_in_for_a_repositorys_chart() {
    let helm = json!({ "name": "web", "chart": "web", "repository": "https://charts.example.com", "version": "1.0.0" });
    let mut bed = Bed::new(garboard_steps::workflow, json!({ "steps": [{ "name": "a", "helm": helm }] }));
    bed.world.operator.write("web/Chart.yaml", "name: web");
    assert!(bed.apply().failure().message.contains("ignore `repository`"));
}
