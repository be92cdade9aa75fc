//! Manifests of the kinds that hold a pod's template.

use serde_json::{Value as Json, json};

use super::choices::{Choices, with};

pub fn deployment(choose: &Choices) -> Json {
    let rolling = json!({
        "maxSurge": choose.pick("maxSurge", json!([null, 1, "50%"])),
        "maxUnavailable": choose.pick("maxUnavailable", json!([null, 0, "25%"])),
    });
    let own = json!({
        "replicas": choose.pick("replicas", json!([null, 0, 1, 3])),
        "revisionHistoryLimit": choose.pick("revisionHistoryLimit", json!([null, 2, 10])),
        "strategy": strategy(choose, "Recreate", rolling),
    });
    json!({ "spec": with(controller(choose), own) })
}

pub fn stateful_set(choose: &Choices) -> Json {
    let claim = json!({
        "metadata": { "name": "store" },
        "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } },
    });
    let rolling = json!({ "partition": choose.pick("partition", json!([0, 2])) });
    let own = json!({
        "serviceName": "web",
        "volumeClaimTemplates": choose.immutable().maybe("claims", json!([claim])),
        "replicas": choose.pick("replicas", json!([null, 1, 3])),
        "updateStrategy": strategy(choose, "OnDelete", rolling),
        "persistentVolumeClaimRetentionPolicy":
            choose.pick("retention", json!([null, { "whenDeleted": "Delete" }, { "whenScaled": "Delete" }])),
    });
    json!({ "spec": with(controller(choose), own) })
}

pub fn daemon_set(choose: &Choices) -> Json {
    let rolling =
        choose.pick("rolling", json!([{ "maxUnavailable": 2 }, { "maxUnavailable": 0, "maxSurge": 1 }]));
    let own = json!({ "updateStrategy": strategy(choose, "OnDelete", rolling) });
    json!({ "spec": with(controller(choose), own) })
}

pub fn cron_job(choose: &Choices) -> Json {
    let restart = json!({ "restartPolicy": choose.pick("restartPolicy", json!(["Never", "OnFailure"])) });
    json!({ "spec": {
        "schedule": choose.pick("schedule", json!(["@daily", "*/5 * * * *"])),
        "suspend": choose.pick("suspend", json!([null, true, false])),
        "concurrencyPolicy": choose.pick("concurrencyPolicy", json!([null, "Allow", "Forbid"])),
        "jobTemplate": { "spec": {
            "backoffLimit": choose.pick("backoffLimit", json!([null, 0, 6])),
            "template": { "spec": with(pod(&choose.at("pod")), restart) },
        } },
    } })
}

fn strategy(choose: &Choices, other: &str, rolling: Json) -> Json {
    let options = json!([
        null,
        { "type": other },
        { "type": "RollingUpdate" },
        { "type": "RollingUpdate", "rollingUpdate": rolling },
    ]);
    choose.pick("strategy", options)
}

fn controller(choose: &Choices) -> Json {
    json!({
        "minReadySeconds": choose.pick("minReadySeconds", json!([null, 0, 5])),
        "selector": { "matchLabels": { "app": "web" } },
        "template": {
            "metadata": {
                "labels": with(json!({ "app": "web" }), choose.map("pod-labels", &["track"])),
                "annotations": choose.map("pod-annotations", &["checksum", "scrape"]),
            },
            "spec": pod(&choose.at("pod")),
        },
    })
}

fn pod(choose: &Choices) -> Json {
    let volumes = choose.list("volumes", &["config", "scratch"], volume);
    let affinity = json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": choose.filled("terms", &["zone", "rack"], |_, key| {
            json!({ "matchExpressions": [{ "key": key, "operator": "Exists" }] })
        }),
    } } });
    json!({
        "containers": choose.filled("containers", &["main", "proxy"], |choose, name| {
            with(container(choose, name, &volumes), serving(choose))
        }),
        "initContainers":
            choose.list("initContainers", &["install", "migrate"], |choose, name| container(choose, name, &volumes)),
        "volumes": volumes,
        "affinity": choose.maybe("affinity", affinity),
        "nodeSelector": choose.map("nodeSelector", &["disk", "pool"]),
        "tolerations":
            choose.list("tolerations", &["spot", "gpu"], |_, key| json!({ "key": key, "operator": "Exists" })),
        "imagePullSecrets": choose.list("imagePullSecrets", &["hub", "mirror"], |_, name| json!({ "name": name })),
        "dnsPolicy": choose.pick("dnsPolicy", json!([null, "ClusterFirst", "Default"])),
        "securityContext": choose.pick("securityContext", json!([null, { "fsGroup": 10 }, { "runAsNonRoot": true }])),
        // The server copies it to `serviceAccount`, and back.
        "serviceAccountName": choose.pick("serviceAccountName", json!([null, "reader", "writer"])),
    })
}

fn volume(choose: &Choices, name: &str) -> Json {
    let mode = choose.pick("defaultMode", json!([null, 256, 420]));
    let sources = json!([
        { "emptyDir": {} },
        { "emptyDir": { "medium": "Memory" } },
        { "configMap": { "name": "settings", "defaultMode": mode } },
        { "secret": { "secretName": "login", "defaultMode": mode } },
        { "hostPath": { "path": "/srv" } },
        { "projected": { "sources": [{ "configMap": { "name": "settings" } }] } },
    ]);
    with(json!({ "name": name }), choose.pick("source", sources))
}

fn container(choose: &Choices, name: &str, volumes: &Json) -> Json {
    let variable = |choose: &Choices, name: &str| {
        let sources = json!([
            null,
            { "value": "one" },
            { "value": "two" },
            { "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } },
            { "valueFrom": { "configMapKeyRef": { "name": "settings", "key": "colour" } } },
        ]);
        with(json!({ "name": name }), choose.pick("source", sources))
    };
    let mount = |volume: &Json| {
        let name = volume["name"].as_str().unwrap();
        let choose = choose.at(name);
        let path = format!("/{}/{name}", ["mnt", "var"][choose.below("mountPath", 2)]);
        json!({ "name": name, "mountPath": path, "readOnly": choose.pick("readOnly", json!([null, true, false])) })
    };
    let resources = json!({
        "requests": choose.pick("requests", json!([null, { "cpu": "0.5" }, { "cpu": "100m", "memory": "64Mi" }])),
        "limits": choose.pick("limits", json!([null, { "memory": "1024Mi" }, { "cpu": 2 }])),
    });
    let security = json!([null, { "runAsUser": 1000 }, { "capabilities": { "drop": ["ALL"] } }]);
    json!({
        "name": name,
        // The default of `imagePullPolicy` follows the tag.
        "image": choose.pick("image", json!(["web:1", "web:2", "web:3", "web:latest"])),
        "imagePullPolicy": choose.pick("imagePullPolicy", json!([null, "IfNotPresent", "Never"])),
        "args": choose.names("args", &["serve", "verbose"]),
        "env": choose.list("env", &["COLOUR", "MODE", "PLACE"], variable),
        "volumeMounts": volumes.as_array().map(|volumes| volumes.iter().map(mount).collect::<Json>()),
        "resources": choose.maybe("resources", resources),
        "securityContext": choose.pick("securityContext", security),
    })
}

/// What an init container can't have.
fn serving(choose: &Choices) -> Json {
    let handlers = json!([
        { "httpGet": { "port": 80 } },
        { "httpGet": { "port": 443, "path": "/ready", "scheme": "HTTPS" } },
        { "tcpSocket": { "port": 80 } },
        { "exec": { "command": ["true"] } },
        { "grpc": { "port": 90 } },
    ]);
    let timing = json!({ "periodSeconds": choose.pick("periodSeconds", json!([null, 5, 10])) });
    json!({
        "readinessProbe": choose.maybe("probe", with(timing, choose.pick("handler", handlers))),
        "ports": choose.list("ports", &["http", "metrics"], |choose, name| json!({
            "name": name,
            "containerPort": choose.below("number", 2) + if name.starts_with("http") { 8080 } else { 9090 },
            "protocol": choose.pick("protocol", json!([null, "TCP", "UDP"])),
        })),
    })
}
