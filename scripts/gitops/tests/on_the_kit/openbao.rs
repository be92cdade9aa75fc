//! An OpenBao of several pods, and the operator's own file of secrets.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Reply, World},
};

use crate::{
    assert_refused, bed,
    fake_flux::object,
    fakes::{fact, set},
};

const PODS: [&str; 3] = ["openbao-0", "openbao-1", "openbao-2"];

fn add_pod(world: &mut World, name: &str) {
    let volume = json!({ "persistentVolumeClaim": { "claimName": format!("data-{name}") } });
    world.cluster.insert(object("Pod", "openbao", name, json!({ "spec": { "volumes": [volume] } })));
    world.cluster.insert(object("PersistentVolumeClaim", "openbao", &format!("data-{name}"), json!({})));
}

fn is_unsealed(world: &World, pod: &str) -> bool {
    fact(world, pod).as_object().is_some_and(|shares| shares.len() >= 3)
}

/// A StatefulSet with `OrderedReady`. The pod named by the fact `blank` joins once another is unsealed.
fn three_pods() -> Bed {
    let mut bed = bed();
    (bed.only, bed.settings["operational"]) = (vec!["openbao"], json!({}));
    bed.settings["openbao"]["pods"] = json!(PODS);
    add_pod(&mut bed.world, PODS[0]);
    bed.controller(|world| {
        for pair in PODS.windows(2) {
            if is_unsealed(world, pair[0]) {
                add_pod(world, pair[1]);
            }
        }
    });
    bed.on_pod(["bao", "status"], |call| {
        let (world, pod) = (&*call.world, call.pod.unwrap().1);
        if world.cluster.get("Pod", "openbao", pod).is_none() {
            return Reply::fail(1, "no such pod");
        }
        let has_joined = fact(world, "blank") != pod || PODS.iter().any(|pod| is_unsealed(world, pod));
        let initialized = !fact(world, "bao").is_null() && has_joined;
        Reply::out(
            json!({ "initialized": initialized, "sealed": !is_unsealed(world, pod), "t": 3 }).to_string(),
        )
    });
    bed.on_pod(["bao", "write"], |call| {
        set(call.world, call.pod.unwrap().1)[call.stdin.as_str()] = true.into();
        Reply::ok()
    });
    bed
}

#[test]
fn pods_that_come_one_after_another_are_initialised_once_and_all_unsealed() {
    let mut bed = three_pods();
    bed.apply().ok();
    assert!(PODS.iter().all(|pod| is_unsealed(&bed.world, pod)));

    bed.world.facts.retain(|name, _| !PODS.contains(&name.as_str()));
    let mut first_is_blank = bed.clone();
    bed.world.cluster.delete_where(|it| it["kind"] == "Pod" && it["metadata"]["name"] != PODS[0]);
    *set(&mut first_is_blank.world, "blank") = PODS[0].into();
    for mut bed in [bed, first_is_blank] {
        assert_eq!(bed.apply().ok().changed(), ["bao write -format=json sys/unseal -"; 9]);
    }
}

#[test]
fn a_missing_pods_volume_stops_an_init() {
    let mut bed = three_pods();
    bed.world.cluster.insert(object("PersistentVolumeClaim", "openbao", "data-openbao-2", json!({})));
    assert_refused(&mut bed, "the volume claim data-openbao-2 may hold an OpenBao");
}

#[test]
fn a_pod_without_a_node_says_why() {
    let mut bed = three_pods();
    bed.on_pod(["bao", "status"], |_| Reply::fail(1, "no host"));
    let condition = json!({ "type": "PodScheduled", "status": "False", "message": "unbound claims" });
    bed.world.cluster.get_mut("Pod", "openbao", PODS[0]).unwrap()["status"]["conditions"] =
        json!([condition]);
    assert_refused(&mut bed, "it has no node: unbound claims");
}

#[test]
fn an_existing_sops_file_gives_operational_secrets_and_the_settings_win() {
    let mut bed = bed();
    bed.settings["operational_from"] = "old.sops.yaml".into();
    let with_file = |content: Json| {
        let (mut bed, mut file) = (bed.clone(), content.clone());
        file["sops"] = json!({ "plain": content });
        bed.world.operator.write("old.sops.yaml", file.to_string());
        bed
    };
    let mut good = with_file(json!({
        "shop": { "db": { "user": "the-old-user", "password": "the-old-password" } },
        "ci/registry": { "token": "the-old-token" },
    }));
    good.apply().ok();
    let loaded = |path| fact(&good.world, "bao")[format!("secret/data/{path}")]["data"].take();
    assert_eq!(loaded("shop/db"), json!({ "user": "the-old-user", "password": "text-of-the-password" }));
    assert_eq!(loaded("ci/registry"), json!({ "token": "the-old-token" }));
    good.apply().assert_unchanged();

    assert_refused(&mut with_file(json!({ "token": "the-old-token" })), "`token` must be text under a path");
    assert_refused(&mut with_file(json!({ "a": { "b": ["the-old-token"] } })), "`a/b` must be text");
    assert_refused(&mut with_file(json!({ "../sys": { "b": "the-old-token" } })), "`../sys` is no path");
    bed.world.operator.write("old.sops.yaml", "a: { b: c }");
    assert_refused(&mut bed, "it is not encrypted");
}
