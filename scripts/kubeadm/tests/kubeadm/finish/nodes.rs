use garboard_sdk::{Json, json, testing::Bed};

use super::{joined, register};

fn object(bed: &mut Bed, name: &str) -> Json {
    bed.world.cluster.get("Node", "", name).unwrap().clone()
}

#[test]
fn what_we_set_is_taken_back_and_the_rest_stays() {
    let mut bed = joined(&["nodes"], json!({ "nodes": { "labels": { "site": "north", "disk": "hdd" } } }));
    let theirs = json!({ "key": "theirs", "effect": "NoExecute" });
    let worker = bed.world.cluster.get_mut("Node", "", "wk-1").unwrap();
    worker["metadata"]["labels"] = json!({ "theirs": "1" });
    worker["spec"]["taints"] = json!([theirs]);
    bed.node("wk-1").info.labels.insert("disk".into(), "ssd".into());
    bed.node("wk-1").info.taints = vec!["team=ml:NoSchedule".into()];
    bed.sweep("apply");
    let worker = object(&mut bed, "wk-1");
    let labels =
        json!({ "theirs": "1", "site": "north", "disk": "ssd", "node-role.kubernetes.io/worker": "" });
    assert_eq!(worker["metadata"]["labels"], labels);
    assert_eq!(
        worker["spec"]["taints"],
        json!([theirs, { "key": "team", "value": "ml", "effect": "NoSchedule" }])
    );

    bed.settings["nodes"] = json!({});
    bed.overrides.push(("worker".into(), json!({ "nodes": { "roles": ["gpu"] } })));
    bed.node("wk-1").info.labels.clear();
    bed.node("wk-1").info.taints.clear();
    bed.sweep("apply");
    let worker = object(&mut bed, "wk-1");
    assert_eq!(worker["metadata"]["labels"], json!({ "theirs": "1", "node-role.kubernetes.io/gpu": "" }));
    assert_eq!(worker["spec"]["taints"], json!([theirs]));
}

#[test]
fn a_control_plane_runs_pods_when_asked_or_until_there_is_a_worker() {
    let is_tainted = |bed: &mut Bed| object(bed, "cp-1")["spec"]["taints"] != json!([]);
    let mut bed = joined(&["nodes"], json!({ "nodes": { "schedulable_control_planes": true } }));
    bed.sweep("apply");
    assert!(!is_tainted(&mut bed));
    bed.settings["nodes"] = json!({});
    bed.sweep("apply");
    assert!(is_tainted(&mut bed));

    bed.world.nodes.remove("wk-1");
    bed.settings["allow_no_workers"] = true.into();
    bed.apply().assert_unchanged();
    bed.world.cluster.remove("Node", "", "wk-1");
    bed.sweep("apply");
    assert!(!is_tainted(&mut bed));
    bed.add_node("wk-1", ["worker"]);
    register(&mut bed, "wk-1");
    bed.sweep("apply");
    assert!(is_tainted(&mut bed));
}

#[test]
fn a_control_plane_that_a_person_untainted_stays_so() {
    let mut bed = joined(&["nodes"], json!({}));
    bed.world.cluster.get_mut("Node", "", "cp-1").unwrap()["spec"]["taints"] = json!([]);
    assert_eq!(bed.apply().ok().changed(), ["patch Node wk-1"]);
}
