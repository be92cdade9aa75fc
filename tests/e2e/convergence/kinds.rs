//! The kinds that are tried, and the manifests of those that hold no pod's template.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use super::{
    choices::{Choices, with, without_nulls},
    workloads::{cron_job, daemon_set, deployment, stateful_set},
};

/// Every value in a Secret starts so.
pub const PRIVATE: &str = "correct-horse";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub struct Kind {
    api_version: &'static str,
    pub name: &'static str,
    body: fn(&Choices) -> Json,
}

pub static KINDS: [Kind; 17] = [
    Kind { api_version: "v1", name: "ConfigMap", body: config_map },
    Kind { api_version: "v1", name: "Secret", body: secret },
    Kind { api_version: "v1", name: "Service", body: service },
    Kind { api_version: "v1", name: "ServiceAccount", body: service_account },
    Kind { api_version: "apps/v1", name: "Deployment", body: deployment },
    Kind { api_version: "apps/v1", name: "StatefulSet", body: stateful_set },
    Kind { api_version: "apps/v1", name: "DaemonSet", body: daemon_set },
    Kind { api_version: "batch/v1", name: "CronJob", body: cron_job },
    Kind { api_version: "networking.k8s.io/v1", name: "Ingress", body: ingress },
    Kind { api_version: "networking.k8s.io/v1", name: "NetworkPolicy", body: network_policy },
    Kind { api_version: RBAC, name: "Role", body: role },
    Kind { api_version: RBAC, name: "ClusterRole", body: cluster_role },
    Kind { api_version: RBAC, name: "RoleBinding", body: binding },
    Kind { api_version: RBAC, name: "ClusterRoleBinding", body: binding },
    Kind { api_version: "autoscaling/v2", name: "HorizontalPodAutoscaler", body: autoscaler },
    Kind { api_version: "policy/v1", name: "PodDisruptionBudget", body: budget },
    Kind { api_version: "convergence.garboard.test/v1", name: "Gizmo", body: gizmo },
];

/// A custom resource with each type of list and map, and with defaults.
pub const DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: gizmos.convergence.garboard.test }
spec:
  group: convergence.garboard.test
  scope: Namespaced
  names: { kind: Gizmo, plural: gizmos }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: { type: integer, default: 1 }
                tags: { type: array, x-kubernetes-list-type: set, items: { type: string } }
                order: { type: array, items: { type: string } }
                selector: { type: object, x-kubernetes-map-type: atomic, additionalProperties: { type: string } }
                values: { type: object, x-kubernetes-preserve-unknown-fields: true }
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name, side]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: { type: string }
                      side: { type: string, default: left }
                      weight: { type: integer, default: 5 }
                      notes: { type: object, additionalProperties: { type: string } }
";

impl Kind {
    pub fn manifest(&self, namespace: &str, name: &str, choose: &Choices) -> Json {
        let metadata = json!({
            "name": name,
            "namespace": (!self.name.starts_with("Cluster")).then_some(namespace),
            "labels": choose.map("labels", &["tier", "example.com/part-of"]),
            "annotations": choose.map("annotations", &["note", "example.com/contact"]),
            "finalizers": choose.maybe("held", choose.names("finalizers", &["example.com/a", "example.com/b"])),
        });
        let head = json!({ "apiVersion": self.api_version, "kind": self.name, "metadata": metadata });
        without_nulls(with(head, (self.body)(choose)))
    }
}

fn config_map(choose: &Choices) -> Json {
    let mut body = json!({ "data": choose.map("data", &["colour", "mode", "app.conf"]) });
    match choose.below("logo", 3) {
        0 => body["data"]["logo"] = "first line\nsecond line\n".into(),
        1 => body["binaryData"]["logo"] = "AAEC".into(),
        _ => {}
    }
    body
}

fn secret(choose: &Choices) -> Json {
    let mut body =
        json!({ "type": choose.immutable().pick("type", json!([null, "Opaque", "example.com/login"])) });
    for key in ["first", "second", "third"] {
        let value = format!("{PRIVATE}-{}", choose.at(key).below("value", 3));
        match choose.below(key, 3) {
            0 => body["data"][key] = BASE64_STANDARD.encode(value).into(),
            1 => body["stringData"][key] = value.into(),
            _ => {}
        }
    }
    body
}

fn service(choose: &Choices) -> Json {
    let ports = choose.filled("ports", &["http", "dns", "dns-tcp"], |choose, name| {
        let (port, protocol) = match name.trim_end_matches("-2") {
            "http" => (choose.pick("port", json!([80, 8080])), choose.maybe("protocol", "TCP".into())),
            "dns" => (53.into(), "UDP".into()),
            _ => (53.into(), "TCP".into()),
        };
        let target = choose.pick("targetPort", json!([null, 9000, "named"]));
        json!({ "name": name, "port": port, "protocol": protocol, "targetPort": target })
    });
    let policy = choose.pick("externalTrafficPolicy", json!([null, "Cluster", "Local"]));
    let types = json!([
        null,
        { "type": "ClusterIP" },
        { "type": "NodePort", "externalTrafficPolicy": policy },
        { "type": "LoadBalancer", "externalTrafficPolicy": policy },
        { "type": "ExternalName", "externalName": "web.example.com" },
    ]);
    let reach = match choose.immutable().below("headless", 6) {
        // Without a selector it would be given other IP families, and those stay as allocated.
        0 => json!({ "clusterIP": "None", "selector": { "app": "web" } }),
        _ => choose.pick("type", types),
    };
    let spec = json!({
        "ports": ports,
        "selector": choose.map("selector", &["app", "track"]),
        "sessionAffinity": choose.pick("sessionAffinity", json!([null, "None", "ClientIP"])),
    });
    json!({ "spec": with(spec, reach) })
}

fn service_account(choose: &Choices) -> Json {
    json!({
        "automountServiceAccountToken": choose.pick("automount", json!([null, true, false])),
        "imagePullSecrets": choose.list("imagePullSecrets", &["hub", "mirror"], |_, name| json!({ "name": name })),
        "secrets": choose.list("secrets", &["login", "signing"], |_, name| json!({ "name": name })),
    })
}

fn ingress(choose: &Choices) -> Json {
    let backend = |choose: &Choices| {
        let options = json!([
            { "service": { "name": "web", "port": { "number": 80 } } },
            { "service": { "name": "web", "port": { "name": "http" } } },
            { "resource": { "apiGroup": "example.com", "kind": "Bucket", "name": "assets" } },
        ]);
        choose.pick("backend", options)
    };
    json!({ "spec": {
        "ingressClassName": choose.pick("class", json!([null, "inner", "outer"])),
        "defaultBackend": choose.maybe("defaultBackend", backend(choose)),
        "tls": choose.list("tls", &["shop", "blog"], |_, host| json!({ "hosts": [host] })),
        "rules": choose.filled("rules", &["shop", "blog"], |choose, host| json!({
            "host": host,
            "http": { "paths": [{ "path": "/", "pathType": "Prefix", "backend": backend(choose) }] },
        })),
    } })
}

fn network_policy(choose: &Choices) -> Json {
    let rules = |name: &str, direction: &str| {
        choose.list(name, &["web", "db"], |choose, app| {
            let peers =
                json!([{ "podSelector": { "matchLabels": { "app": app } } }, { "ipBlock": { "cidr": "10.0.0.0/8" } }]);
            json!({ direction: [choose.pick("peer", peers)], "ports": choose.maybe("ports", json!([{ "port": 80 }])) })
        })
    };
    json!({ "spec": {
        "podSelector": { "matchLabels": choose.map("podSelector", &["app", "track"]) },
        "ingress": rules("ingress", "from"),
        "egress": rules("egress", "to"),
        // Its default follows whether there is an `egress`.
        "policyTypes": choose.pick("policyTypes", json!([null, ["Ingress"], ["Ingress", "Egress"]])),
    } })
}

fn role(choose: &Choices) -> Json {
    json!({ "rules": choose.list("rules", &["pods", "services", "events"], |choose, resource| json!({
        "apiGroups": [""],
        "resources": [resource],
        "verbs": choose.pick("verbs", json!([["get"], ["get", "list"], ["list", "get"]])),
    })) })
}

fn cluster_role(choose: &Choices) -> Json {
    if choose.immutable().below("aggregated", 4) > 0 {
        return role(choose);
    }
    let selectors =
        choose.filled("selectors", &["view", "edit"], |_, name| json!({ "matchLabels": { "joins": name } }));
    json!({ "aggregationRule": { "clusterRoleSelectors": selectors }, "rules": choose.maybe("rules", json!([])) })
}

fn binding(choose: &Choices) -> Json {
    json!({
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "no-such-role" },
        "subjects": choose.list("subjects", &["ann", "bob", "cy"], |choose, name| choose.pick("kind", json!([
            { "kind": "User", "name": name },
            { "kind": "Group", "name": name, "apiGroup": "rbac.authorization.k8s.io" },
            { "kind": "ServiceAccount", "name": name, "namespace": "elsewhere" },
        ]))),
    })
}

fn autoscaler(choose: &Choices) -> Json {
    let metric = |choose: &Choices, name: &str| {
        let targets = json!([
            { "type": "Utilization", "averageUtilization": 60 },
            { "type": "AverageValue", "averageValue": "500m" },
        ]);
        json!({ "type": "Resource", "resource": { "name": name, "target": choose.pick("target", targets) } })
    };
    let behaviours = json!([
        null,
        { "scaleDown": { "stabilizationWindowSeconds": 60 } },
        { "scaleUp": { "policies": [{ "type": "Pods", "value": 2, "periodSeconds": 30 }] } },
    ]);
    json!({ "spec": {
        "scaleTargetRef": { "apiVersion": "apps/v1", "kind": "Deployment", "name": "web" },
        "minReplicas": choose.pick("minReplicas", json!([null, 1, 2])),
        "maxReplicas": choose.pick("maxReplicas", json!([4, 8])),
        "metrics": choose.list("metrics", &["cpu", "memory"], metric),
        "behavior": choose.pick("behavior", behaviours),
    } })
}

fn budget(choose: &Choices) -> Json {
    let spec = json!({
        "selector": { "matchLabels": choose.map("selector", &["app", "track"]) },
        "unhealthyPodEvictionPolicy": choose.pick("policy", json!([null, "AlwaysAllow"])),
    });
    let limits = json!([{ "minAvailable": 1 }, { "minAvailable": "50%" }, { "maxUnavailable": 1 }]);
    json!({ "spec": with(spec, choose.pick("limit", limits)) })
}

fn gizmo(choose: &Choices) -> Json {
    let shapes = json!([null, "plain", ["a", "b"], { "depth": 1 }, { "depth": 2, "width": 3 }]);
    json!({ "spec": {
        "size": choose.pick("size", json!([null, 1, 2])),
        "tags": choose.names("tags", &["new", "small", "round"]),
        "order": choose.names("order", &["cut", "fold", "glue"]),
        "selector": choose.map("selector", &["app", "track"]),
        "values": choose.maybe("values", json!({ "kept": true, "shape": choose.pick("shape", shapes) })),
        "parts": choose.list("parts", &["lid", "base", "hinge"], |choose, name| json!({
            "name": name,
            "side": choose.pick("side", json!([null, "left", "right"])),
            "weight": choose.pick("weight", json!([null, 5, 7])),
            "notes": choose.map("notes", &["maker", "finish"]),
        })),
    } })
}
