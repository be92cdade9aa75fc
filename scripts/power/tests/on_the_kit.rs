//! The workflow on fake nodes. tests/e2e/power.rs has the real API server and web servers.

use garboard_power::workflow;
use garboard_sdk::{
    Code, Json, json,
    testing::{Bed, Reply, World},
};

const NODES: [&str; 3] = ["cp-1", "cp-2", "wk-1"];
const MARK: &str = "/run/garboard-shutdown-v1";

fn bed(settings: Json) -> Bed {
    let mut bed = Bed::new(workflow, settings);
    for name in NODES {
        let node = bed.add_node(name, []);
        node.write("/etc/kubernetes/admin.conf", "a kubeconfig");
        node.set("kubelet.service", true);
        node.set("kubepods.slice", true);
        let status = json!({ "conditions": [{ "type": "Ready", "status": "True" }] });
        let object = json!({ "kind": "Node", "metadata": { "name": name }, "spec": { "unschedulable": name == "cp-2" }, "status": status });
        bed.world.cluster.insert(object);
    }
    let cluster = &mut bed.world.cluster;
    cluster.server_info.insert("/readyz".into(), "ok".into());
    let flags = ["--data-dir", "--listen-client-urls", "--trusted-ca-file", "--cert-file", "--key-file"]
        .map(|flag| format!("{flag}=/x"));
    cluster.insert(json!({
        "kind": "Pod", "status": { "phase": "Running" }, "spec": { "nodeName": "cp-2", "containers": [{ "command": flags }] },
        "metadata": { "name": "etcd", "namespace": "kube-system", "labels": { "component": "etcd" } },
    }));
    let owners = json!([{ "kind": "ReplicaSet", "name": "web", "controller": true }]);
    cluster.insert(json!({ "kind": "Pod", "metadata": { "name": "web", "ownerReferences": owners }, "spec": { "nodeName": "wk-1" } }));
    let spec = json!({ "group": "kustomize.toolkit.fluxcd.io", "names": { "kind": "Kustomization" }, "versions": [{ "name": "v1", "storage": true }] });
    cluster.insert(json!({ "kind": "CustomResourceDefinition", "metadata": { "name": "kustomizations.kustomize.toolkit.fluxcd.io" }, "spec": spec }));
    for (name, suspend) in [("apps", false), ("paused", true)] {
        cluster.insert(json!({ "kind": "Kustomization", "metadata": { "name": name, "namespace": "flux" }, "spec": { "suspend": suspend } }));
    }

    bed.on(["test"], |call| Reply::ok_if(call.node().files.contains_key(MARK)));
    bed.on_pod(["etcdctl"], |_| Reply::ok());
    bed.on_label("keep the snapshot", |_| Reply::ok());
    bed.on(["systemctl"], |call| {
        let (verb, unit) = (call.argv[1].clone(), call.argv.last().unwrap().clone());
        let node = call.node();
        match verb.as_str() {
            "show" if node.fact(&unit).is_null() => return Reply::out("LoadState=not-found\n"),
            "show" => return Reply::out("LoadState=loaded\n"),
            "is-active" if node.fact(&unit) == true => return Reply::out("active\n"),
            "is-active" => return Reply::out("inactive\n").status(3),
            "poweroff" => node.unreachable = true,
            "stop" => node.set(&unit, false),
            _ => ["kubelet.service", "kubepods.slice"].into_iter().for_each(|unit| node.set(unit, true)),
        }
        follow(call.world);
        Reply::ok()
    });
    bed.controller(|world| {
        for object in world.cluster.all_mut("Kustomization") {
            object["metadata"]
                .get_mut("annotations")
                .and_then(Json::as_object_mut)
                .map(|it| it.remove("reconcile.fluxcd.io/requestedAt"));
        }
    });
    bed.repeatable("etcdctl");
    bed.repeatable("sh -c umask");
    bed
}

/// etcd has two members, so the API needs both.
fn follow(world: &mut World) {
    let is_up =
        |name: &&str| !world.nodes[*name].unreachable && world.nodes[*name].fact("kubepods.slice") == true;
    world.cluster.unreachable = !NODES[..2].iter().all(is_up);
}

fn held(bed: &Bed) -> Vec<&str> {
    let objects = bed.world.cluster.all("Node").chain(bed.world.cluster.all("Kustomization"));
    let held = objects.filter(|it| it["spec"]["unschedulable"] == true || it["spec"]["suspend"] == true);
    held.map(|it| it["metadata"]["name"].as_str().unwrap()).collect()
}

#[test]
fn a_cluster_stops_and_starts_as_it_was_wherever_either_is_cut() {
    let mut bed = bed(json!({}));
    assert!(bed.plan("shutdown").ok().known_after_apply().is_empty());
    let changes = bed.sweep("shutdown").changed();
    let order = [
        "Kustomization",
        "etcdctl",
        "patch Node",
        "evict Pod default/web",
        "wk-1: systemctl stop",
        "cp-1: systemctl stop",
    ];
    assert!(
        order.map(|text| changes.iter().position(|change| change.contains(text)).unwrap()).is_sorted(),
        "{changes:#?}"
    );
    assert_eq!(held(&bed), ["cp-1", "cp-2", "wk-1", "apps", "paused"]);
    assert!(bed.world.cluster.unreachable && bed.world.durable.is_empty());
    // It has no controller, so it would never come back.
    assert!(bed.world.cluster.get("Pod", "kube-system", "etcd").is_some());

    bed.plan("startup").ok();
    bed.sweep("startup");
    assert_eq!(held(&bed), ["cp-2", "paused"]);
    assert!(
        bed.world
            .cluster
            .all("Kustomization")
            .chain(bed.world.cluster.all("Node"))
            .all(|it| !it.to_string().contains("garboard/"))
    );
}

#[test]
fn a_power_off_goes_on_when_some_nodes_and_then_the_api_are_gone() {
    let mut bed = bed(json!({ "mode": "power-off" }));
    bed.skip = vec!["stop-control-planes"];
    bed.run("shutdown").ok();
    bed.skip.clear();
    assert_eq!(
        bed.clone().run("shutdown").ok().changed(),
        ["cp-1: systemctl poweroff", "cp-2: systemctl poweroff"]
    );

    bed.node("cp-1").unreachable = true;
    follow(&mut bed.world);
    assert_eq!(bed.run("shutdown").ok().changed(), ["cp-2: systemctl poweroff"]);
    assert!(bed.run("shutdown").failure().message.contains("off already, or out of reach"));

    assert_eq!(bed.run("startup").failure().code, Code::Timeout);
    for name in NODES {
        bed.node(name).unreachable = false;
        bed.node(name).files.remove(MARK);
    }
    follow(&mut bed.world);
    assert!(!bed.sweep("startup").changed().iter().any(|change| change.contains("systemctl")));
    assert_eq!(held(&bed), ["cp-2", "paused"]);
}

#[test]
fn not_knowing_stops_a_shutdown_before_any_change() {
    let troubles: [(fn(&mut Bed), _); 6] = [
        (|bed| bed.node("wk-1").unreachable = true, "If wk-1 is off already"),
        (|bed| bed.world.cluster.unreachable = true, "the API doesn't answer"),
        (|bed| drop(bed.world.cluster.remove("Pod", "kube-system", "etcd")), "snapshot.enabled"),
        (
            |bed| {
                let etcd = bed.world.cluster.get_mut("Pod", "kube-system", "etcd").unwrap();
                etcd["spec"]["containers"][0]["command"] = json!(["etcd", "--config-file=/etc/etcd.yaml"]);
            },
            "has no --data-dir",
        ),
        (|bed| drop(bed.node("wk-1").facts.remove("kubelet.service")), "wk-1 has no unit kubelet.service"),
        (
            |bed| add_pod(bed, "bare", "wk-1", longhorn())["metadata"]["ownerReferences"] = json!([]),
            "default/bare on wk-1 would lose its volume",
        ),
    ];
    for (trouble, cause) in troubles {
        let mut bed = bed(json!({}));
        trouble(&mut bed);
        let outcome = bed.run("shutdown");
        assert!(
            outcome.failure().message.contains(cause) && outcome.changes.is_empty(),
            "{}",
            outcome.failure()
        );
    }
}

#[test]
fn what_an_earlier_shutdown_left_is_no_proof_of_a_drain() {
    let mut cut_off = bed(json!({}));
    cut_off.only = vec!["look", "check", "cordon"];
    cut_off.run("shutdown").ok();
    cut_off.only.clear();
    cut_off.node("wk-1").unreachable = true;
    assert!(cut_off.run("shutdown").failure().message.contains("If wk-1 is off already"));

    let mut undone = bed(json!({}));
    undone.skip = vec!["stop-workers", "stop-control-planes"];
    undone.run("shutdown").ok();
    undone.world.cluster.all_mut("Node").for_each(|node| node["spec"]["unschedulable"] = false.into());
    assert!(undone.run("shutdown").ok().changed().iter().any(|change| change.contains("etcdctl")));
}

fn longhorn() -> Json {
    json!({ "csi": { "driver": "driver.longhorn.io", "volumeHandle": "pvc-1" } })
}

/// A pod that a budget holds. Unless `source` is null, it has a claim on such a volume, and an `emptyDir`.
fn add_pod<'a>(bed: &'a mut Bed, name: &str, node: &str, mut source: Json) -> &'a mut Json {
    let (cluster, mut volumes) = (&mut bed.world.cluster, json!([]));
    if !source.is_null() {
        source["claimRef"] = json!({ "namespace": "default", "name": name });
        cluster.insert(json!({ "kind": "PersistentVolume", "metadata": { "name": name }, "spec": source }));
        volumes = json!([{ "name": "data", "persistentVolumeClaim": { "claimName": name } }, { "name": "home", "emptyDir": {} }]);
    }
    cluster.insert(json!({
        "kind": "PodDisruptionBudget", "metadata": { "name": name, "namespace": "default" },
        "spec": { "selector": { "matchLabels": { "app": name } } }, "status": { "disruptionsAllowed": 0 },
    }));
    let owners = json!([{ "kind": "StatefulSet", "name": name, "controller": true }]);
    cluster.insert(json!({
        "kind": "Pod", "spec": { "nodeName": node, "volumes": volumes }, "status": { "phase": "Running" },
        "metadata": { "name": name, "namespace": "default", "labels": { "app": name }, "ownerReferences": owners },
    }));
    cluster.get_mut("Pod", "default", name).unwrap()
}

/// The database's volume is mounted on wk-1, and served by a pod on cp-1.
fn with_storage() -> Bed {
    let mut bed = bed(json!({}));
    add_pod(&mut bed, "instance-manager", "cp-1", Json::Null);
    add_pod(&mut bed, "database", "wk-1", longhorn());
    let node = bed.world.cluster.get_mut("Node", "", "wk-1").unwrap();
    node["status"]["volumesInUse"] = json!(["kubernetes.io/csi/driver.longhorn.io^pvc-1"]);
    bed
}

fn ended(changes: &[String]) -> Vec<&str> {
    changes.iter().filter_map(|change| change.split_once("Pod default/")?.1.split(' ').next()).collect()
}

#[test]
fn storage_outlives_the_pods_that_use_it_on_any_node() {
    let mut bed = with_storage();
    add_pod(&mut bed, "uploads", "wk-1", json!({ "nfs": { "server": "10.96.0.9" } }));
    add_pod(&mut bed, "on-disk", "cp-1", json!({ "local": { "path": "/data" } }));
    add_pod(&mut bed, "osd", "cp-1", json!({ "csi": { "driver": "ebs", "volumeHandle": "2" } }))["spec"]["priority"] =
        2_000_001_000.into();
    bed.controller(|world| {
        if world.cluster.get("Pod", "default", "database").is_none() {
            world.cluster.get_mut("Node", "", "wk-1").unwrap()["status"]["volumesInUse"] = json!([]);
        }
    });
    let order = ["uploads", "database", "on-disk", "osd", "instance-manager", "web"];
    assert_eq!(ended(&bed.plan("shutdown").ok().changed()), order);
    assert_eq!(ended(&bed.sweep("shutdown").changed()), order);
}

#[test]
fn storage_stays_while_a_volume_is_mounted() {
    let mut bed = with_storage();
    for expected in [&["database"][..], &[]] {
        let outcome = bed.run("shutdown");
        assert!(outcome.failure().message.contains("wk-1 still has the volume of default/database"));
        assert_eq!(ended(&outcome.changed()), expected);
    }
}

#[test]
fn storage_ends_with_its_node_if_a_daemon_set_uses_it() {
    let mut bed = with_storage();
    bed.world
        .cluster
        .insert(json!({ "kind": "DaemonSet", "metadata": { "name": "database", "namespace": "default" } }));
    let pod = bed.world.cluster.get_mut("Pod", "default", "database").unwrap();
    pod["metadata"]["ownerReferences"][0]["kind"] = "DaemonSet".into();
    let outcome = bed.run("shutdown").ok();
    assert_eq!(ended(&outcome.changed()), [""; 0]);
    assert!(outcome.reports.concat().contains("may serve the volumes of default/database"));
}

#[test]
fn only_managed_nodes_or_else_members_are_touched() {
    let mut some = bed(json!({ "managed": ["wk-1"], "flux": { "suspend": false } }));
    let changes = some.sweep("shutdown").changed();
    assert!(changes.iter().all(|change| change.contains("wk-1") || change.contains("web")), "{changes:?}");
    assert_eq!(held(&some), ["cp-2", "wk-1", "paused"]);

    let mut all = bed(json!({ "mode": "power-off" }));
    all.add_node("bastion", []);
    assert!(!all.run("shutdown").ok().changed().iter().any(|change| change.contains("bastion")));
}

#[test]
fn a_node_that_was_ready_before_the_outage_must_report_again() {
    let mut bed = bed(json!({ "flux": { "resume_all": true } }));
    let lease = |time| json!({ "kind": "Lease", "metadata": { "name": "wk-1", "namespace": "kube-node-lease" }, "spec": { "renewTime": time } });
    bed.world.cluster.insert(lease(0));
    bed.run("shutdown").ok();
    assert!(bed.run("startup").failure().message.contains("has not reported since the shutdown"));
    assert_eq!(held(&bed).len(), 5);
    bed.controller(move |world| world.cluster.insert(lease(world.now.as_secs())));
    bed.run("startup").ok();
    assert_eq!(held(&bed), ["cp-2"]);
}

#[test]
fn a_bad_url_or_node_is_refused() {
    for (url, cause) in [
        ("example.com", "start it with"),
        ("https://", "no host"),
        ("https://[::1/", "no host"),
        ("http://a:70000/", "a port is"),
        ("http://a/ http://b/", "give one URL"),
        ("https://ops:hunter2@a/", "or password"),
    ] {
        let outcome = bed(json!({ "probes": { "urls": ["HTTP://[::1]:81/a?b=c:d", url] } })).run("shutdown");
        let message = &outcome.failure().message;
        assert!(
            message.contains(cause) && !message.contains('\n') && !message.contains("hunter2"),
            "{message}"
        );
    }
    assert!(
        bed(json!({ "managed": ["wk-9"] })).run("startup").failure().message.contains("`wk-9` in `managed`")
    );
}
