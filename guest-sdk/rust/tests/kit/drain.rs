use garboard_sdk::{drain, prelude::*, testing::Bed};

use crate::each;

fn with_pods(mut bed: Bed, pods: &[(&str, Json)]) -> Bed {
    let cluster = &mut bed.world.cluster;
    cluster.insert(json!({ "kind": "Node", "metadata": { "name": "wk-1" } }));
    cluster.insert(json!({ "kind": "DaemonSet", "metadata": { "name": "agent" } }));
    for (name, more) in pods {
        let mut pod = more.clone();
        (pod["kind"], pod["metadata"]["name"]) = ("Pod".into(), json!(name));
        if pod["spec"]["nodeName"].is_null() {
            pod["spec"]["nodeName"] = "wk-1".into();
        }
        cluster.insert(pod);
    }
    bed
}

fn owned_by(kind: &str, name: &str) -> Json {
    json!({ "metadata": { "ownerReferences": [{ "kind": kind, "name": name, "controller": true }] } })
}

fn pods(bed: &Bed) -> Vec<&str> {
    bed.world.cluster.all("Pod").map(|pod| pod["metadata"]["name"].as_str().unwrap()).collect()
}

fn is_cordoned(bed: &Bed) -> bool {
    bed.world.cluster.get("Node", "", "wk-1").unwrap()["spec"]["unschedulable"] == true
}

#[test]
fn daemon_sets_pods_mirror_pods_and_other_nodes_pods_stay() {
    let all = [
        ("agent", owned_by("DaemonSet", "agent")),
        ("done", json!({ "status": { "phase": "Succeeded" }, "spec": { "volumes": [{ "emptyDir": {} }] } })),
        ("elsewhere", json!({ "spec": { "nodeName": "wk-10" } })),
        ("mirror", json!({ "metadata": { "annotations": { "kubernetes.io/config.mirror": "1" } } })),
        ("web", owned_by("ReplicaSet", "web")),
    ];
    let mut bed = with_pods(bed!(each("drain", |node| drain::node(&node.name, "test").run())), &all);
    assert_eq!(
        bed.plan("apply").ok().changed(),
        ["patch Node wk-1", "evict Pod default/done", "evict Pod default/web"]
    );
    bed.sweep("apply");
    assert_eq!(pods(&bed), ["agent", "elsewhere", "mirror"]);
    assert!(is_cordoned(&bed));
}

#[test]
fn pods_that_would_lose_something_stop_it_before_the_cordon_unless_allowed() {
    let mut cache = owned_by("ReplicaSet", "cache");
    cache["spec"]["volumes"] = json!([{ "emptyDir": {} }]);
    let all = [("bare", json!({})), ("cache", cache), ("orphan", owned_by("DaemonSet", "deleted"))];
    let outcome = with_pods(bed!(each("drain", |node| drain::node(&node.name, "test").run())), &all).apply();
    let lines: Vec<_> = outcome.failure().message.lines().collect();
    assert_eq!(
        lines,
        [
            "the pod default/bare on wk-1 has no controller that would make it again",
            "the pod default/cache on wk-1 has local data in an emptyDir",
            "the pod default/orphan on wk-1 has no controller that would make it again",
        ]
    );
    assert!(outcome.changes.is_empty());

    let allowed = bed!(each("drain", |node| {
        drain::node(&node.name, "test").delete_local_data(true).delete_unmanaged(true).run()
    }));
    let mut bed = with_pods(allowed, &all);
    bed.apply().ok();
    assert!(pods(&bed).is_empty());
}

#[test]
fn a_budget_is_waited_for() {
    let web = [("web", owned_by("ReplicaSet", "web"))];
    let mut bed = with_pods(bed!(each("drain", |node| drain::node(&node.name, "test").run())), &web);
    bed.controller(|world| {
        let status = json!({ "disruptionsAllowed": u8::from(world.now > mins(5)) });
        world.cluster.insert(
            json!({ "kind": "PodDisruptionBudget", "metadata": { "name": "web" }, "status": status }),
        );
    });
    bed.apply().ok();
    assert!(bed.world.now > mins(5) && pods(&bed).is_empty());
}

#[test]
fn a_node_that_two_purposes_hold_is_uncordoned_by_the_last() {
    let mut bed = with_pods(
        bed!(
            each("both", |node| ["one", "two"]
                .iter()
                .try_for_each(|why| drain::node(&node.name, why).cordon())),
            each("first", |node| drain::node(&node.name, "one").uncordon()),
            each("second", |node| drain::node(&node.name, "two").uncordon()),
        ),
        &[],
    );
    bed.skip = vec!["second"];
    bed.apply().ok();
    assert!(is_cordoned(&bed));
    (bed.skip, bed.only) = (Vec::new(), vec!["second"]);
    bed.apply().ok();
    assert!(!is_cordoned(&bed));
}

#[test]
fn the_mark_of_a_cordon_that_a_person_undid_holds_nothing() {
    let mut bed = with_pods(
        bed!(each("turn", |node| drain::node(&node.name, "new")
            .run()
            .and_then(|()| drain::node(&node.name, "new").uncordon()))),
        &[],
    );
    bed.world.cluster.get_mut("Node", "", "wk-1").unwrap()["metadata"]["annotations"] =
        json!({ drain::mark("old"): "ours" });
    bed.apply().ok();
    assert!(!is_cordoned(&bed));
}
