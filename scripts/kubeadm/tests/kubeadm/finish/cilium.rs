use garboard_cluster::{releases, version::Version};
use garboard_sdk::{
    Code, Json, json,
    testing::{Bed, Reply},
};

use super::joined;
use crate::fake::network::{daemon_set, latest, record};

fn cilium(settings: Json) -> Bed {
    joined(
        &["network-check", "cni", "verify"],
        json!({ "cni": { "cilium": settings }, "ready_timeout": "5s" }),
    )
}

fn release(bed: &Bed) -> Json {
    latest(&bed.world, "kube-system", "cilium").unwrap()
}

#[track_caller]
fn assert_refused(bed: &mut Bed, words: &str) {
    let outcome = bed.apply();
    let message = &outcome.failure().message;
    assert!(message.contains(words) && outcome.changes.is_empty(), "{message}");
}

#[test]
fn a_strangers_release_is_taken_over_only_when_asked_and_keeps_its_addresses() {
    let mut bed = cilium(json!({}));
    bed.world.cluster.insert(daemon_set("cilium", 1));
    assert_refused(&mut bed, "a second network");
    let theirs = json!({ "revision": 1, "status": "deployed", "chart": "cilium-1.19.2", "description": "Install complete", "values": {} });
    bed.world.cluster.insert(record("kube-system", "cilium", theirs));
    bed.world.cluster.insert(json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": { "namespace": "kube-system", "name": "cilium-config" },
        "data": { "ipam": "cluster-pool", "cluster-pool-ipv4-cidr": "10.8.0.0/16" },
    }));
    assert_refused(&mut bed, "`cni.cilium.take_over: true`");
    bed.settings["cni"]["cilium"]["take_over"] = true.into();
    assert_refused(&mut bed, "set `ipam.mode: cluster-pool`");
    bed.settings["cni"]["cilium"]["values"]["ipam"]["mode"] = "cluster-pool".into();
    assert_refused(&mut bed, "addresses from 10.8.0.0/16");
    bed.settings["cni"]["cilium"]["values"]["ipam"]["operator"] =
        json!({ "clusterPoolIPv4PodCIDRList": ["10.8.0.0/16"] });
    bed.sweep("apply");
    assert_eq!(release(&bed)["chart"], "cilium-1.19.2");
    bed.settings["cni"]["cilium"]["take_over"] = false.into();
    bed.apply().assert_unchanged();
}

#[test]
fn the_first_version_follows_kubernetes_and_moves_up_one_minor_at_a_time() {
    let mut bed = cilium(json!({ "version": "1.16.0" }));
    assert_refused(&mut bed, "Cilium 1.16.0 is too old");
    bed.settings["cni"] = "cilium".into();
    bed.apply().ok();
    let first = releases::of(Version::parse(bed.settings["version"].as_str().unwrap()).unwrap()).cilium;
    assert_eq!(release(&bed)["chart"], format!("cilium-{first}"));

    let minor = Version::parse(first).unwrap().minor;
    let pin = |minor: u32| json!({ "cilium": { "version": format!("1.{minor}.0") } });
    bed.settings["cni"] = pin(minor - 1);
    assert_refused(&mut bed, "is never taken back");
    bed.settings["cni"] = pin(minor + 2);
    assert_refused(&mut bed, "can't go straight");
    bed.settings["cni"] = json!({ "cilium": { "version": "^1" } });
    bed.on_program(["helm", "show", "chart"], |_| Reply::out("name: cilium\nversion: 1.99.0\n"));
    assert_refused(&mut bed, "can't go straight to 1.99.0");
    bed.settings["cni"] = pin(minor + 1);
    bed.apply().ok();
}

#[test]
fn kubernetes_is_not_upgraded_past_its_cilium() {
    let mut bed = cilium(json!({ "version": "1.19.0" }));
    bed.apply().ok();
    bed.settings["version"] = "1.36.0".into();
    assert_refused(&mut bed, "before you raise `version`");
}

#[test]
fn changed_values_replace_the_pods_and_the_old_ones_do_not_count() {
    let mut bed = cilium(json!({}));
    bed.apply().ok();
    assert!(release(&bed)["files"][0].as_str().unwrap().contains(r#""rollOutCiliumPods":true"#));
    for status in
        [json!({ "observedGeneration": 1 }), json!({ "observedGeneration": 2, "updatedNumberScheduled": 0 })]
    {
        let agents = bed.world.cluster.get_mut("DaemonSet", "kube-system", "cilium").unwrap();
        agents["metadata"]["generation"] = 2.into();
        garboard_cluster::documents::merge(&mut agents["status"], &status);
        assert_eq!(bed.apply().failure().code, Code::Timeout);
    }
}

#[test]
fn a_release_whose_pods_do_not_follow_their_config_rests_until_its_next_change() {
    let mut bed = cilium(json!({}));
    bed.apply().ok();
    // A run that stops between its two revisions leaves such a release.
    bed.world.cluster.insert(daemon_set("cilium", 1));
    bed.on_program(["helm", "upgrade"], |call| match latest(call.world, "kube-system", "cilium") {
        Some(release) if release["revision"] == 2 => Reply::fail(1, "cut off"),
        _ => crate::fake::network::helm(call),
    });
    bed.apply().failure();
    bed.on_program(["helm", "upgrade"], crate::fake::network::helm);
    assert!(!release(&bed)["files"][0].as_str().unwrap().contains("rollOut"));

    bed.apply().assert_unchanged();
    bed.settings["cni"]["cilium"]["values"] = json!({ "debug": { "enabled": true } });
    bed.apply().ok();
    assert!(release(&bed)["files"][0].as_str().unwrap().contains("rollOutCiliumPods"));
    bed.apply().assert_unchanged();
}

#[test]
fn a_failed_first_install_is_tried_again_only_if_it_was_ours() {
    let failed =
        json!({ "revision": 1, "status": "failed", "chart": "cilium-1.19.2", "description": "timed out" });
    let (mut ours, mut theirs) = (cilium(json!({})), cilium(json!({})));
    // Here Helm fails before it records anything, so the revision that comes later is another's.
    theirs.on_program(["helm", "upgrade"], |_| Reply::fail(1, "no such chart"));
    let recorded = failed.clone();
    ours.on_program(["helm", "upgrade"], move |call| {
        call.world.cluster.insert(record("kube-system", "cilium", recorded.clone()));
        Reply::fail(1, "timed out")
    });
    for bed in [&mut ours, &mut theirs] {
        bed.apply().failure();
        bed.on_program(["helm", "upgrade"], crate::fake::network::helm);
        bed.world.cluster.insert(daemon_set("cilium", 1));
        bed.world.cluster.insert(record("kube-system", "cilium", failed.clone()));
    }
    assert_refused(&mut theirs, "take_over");
    ours.apply().ok();
    assert_eq!(release(&ours)["status"], "deployed");
}

#[test]
fn services_do_not_change_hands_between_cilium_and_kube_proxy_by_accident() {
    let taken_over = |replacement: &str| {
        let mut bed = cilium(json!({ "take_over": true }));
        let theirs = json!({ "revision": 1, "status": "deployed", "chart": "cilium-1.19.2", "description": "Install complete", "values": {} });
        bed.world.cluster.insert(record("kube-system", "cilium", theirs));
        bed.world.cluster.insert(json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": { "namespace": "kube-system", "name": "cilium-config" },
            "data": { "kube-proxy-replacement": replacement },
        }));
        bed
    };
    let mut bed = taken_over("false");
    assert_refused(&mut bed, "`cni.cilium.replaces_kube_proxy: false`");
    bed.settings["cni"]["cilium"]["replaces_kube_proxy"] = false.into();
    bed.apply().ok();
    assert!(release(&bed)["files"][0].as_str().unwrap().contains(r#""kubeProxyReplacement":false"#));

    let mut bed = taken_over("false");
    bed.settings["cni"]["cilium"]["values"] = json!({ "kubeProxyReplacement": true });
    bed.apply().ok();

    let mut bed = taken_over("true");
    bed.settings["cni"]["cilium"]["replaces_kube_proxy"] = false.into();
    let kube_proxy = bed.world.cluster.remove("DaemonSet", "kube-system", "kube-proxy").unwrap();
    assert_refused(&mut bed, "has no kube-proxy");
    bed.world.cluster.insert(kube_proxy);
    bed.apply().ok();
}

#[test]
fn a_rollback_belongs_to_whoever_made_the_revision_that_it_repeats() {
    let after = |descriptions: &[&str]| {
        let mut bed = cilium(json!({}));
        bed.apply().ok();
        for (revision, description) in (2..).zip(descriptions) {
            let mut next = release(&bed);
            (next["revision"], next["description"]) = (json!(revision), json!(description));
            bed.world.cluster.insert(record("kube-system", "cilium", next));
        }
        bed
    };
    after(&["Upgrade complete", "Rollback to 1"]).apply().ok();
    after(&["Rollback to 1", "Upgrade complete", "Rollback to 2"]).apply().ok();
    assert_refused(&mut after(&["Upgrade complete", "Rollback to 1", "Rollback to 2"]), "take_over");
}
