//! The objects of one sample: applications of ten objects each, over some namespaces.

use std::{fs, path::Path};

use anyhow::Result;
use serde_json::{Value as Json, json};

pub const KINDS: &str = "namespaces,serviceaccounts,configmaps,secrets,roles,rolebindings,clusterroles,\
                         clusterrolebindings,services,deployments,ingresses,poddisruptionbudgets";
const RBAC: &str = "rbac.authorization.k8s.io";

pub struct Objects {
    /// It starts every name, and is the label `sample` of every object.
    pub sample: String,
    /// Each file's objects. The namespaces are in the first, since kubectl needs them first.
    pub files: Vec<Vec<Json>>,
}

impl Objects {
    pub fn new(sample: String, count: usize) -> Self {
        let namespaces: Vec<_> = (0..2 + count / 200).map(|number| format!("{sample}-{number}")).collect();
        let namespace =
            |name| json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        let mut files = vec![Vec::new(); 1 + namespaces.len()];
        files[0].extend(namespaces.iter().map(namespace));
        let applications = (0..).flat_map(|number: usize| {
            let place = number % namespaces.len();
            let objects =
                application(&format!("{sample}-app-{number}"), &namespaces[place], number.is_multiple_of(5));
            objects.map(|object| (place, object))
        });
        for (place, object) in applications.take(count - namespaces.len()) {
            files[1 + place].push(object);
        }
        for object in files.iter_mut().flatten() {
            object["metadata"]["labels"]["sample"] = sample.as_str().into();
        }
        Self { sample, files }
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        for (number, objects) in self.files.iter().enumerate() {
            let text: String = objects.iter().map(|object| format!("---{}\n", yaml(object, "\n"))).collect();
            fs::write(folder.join(format!("{number:03}.yaml")), text)?;
        }
        Ok(())
    }
}

/// In block style, as people write manifests. `newline` ends with the indentation.
fn yaml(value: &Json, newline: &str) -> String {
    let inner = |value| yaml(value, &format!("{newline}  "));
    match value {
        Json::Object(fields) => {
            fields.iter().map(|(key, it)| format!("{newline}{key}:{}", inner(it))).collect()
        }
        Json::Array(items) => {
            items.iter().map(|it| format!("{newline}- {}", inner(it).trim_start())).collect()
        }
        scalar => format!(" {scalar}"),
    }
}

/// With `is_cluster_wide`, its role is a ClusterRole.
fn application(name: &str, namespace: &str, is_cluster_wide: bool) -> [Json; 10] {
    let object = |api_version: &str, kind: &str, suffix: &str, mut body: Json| {
        body["apiVersion"] = api_version.into();
        body["kind"] = kind.into();
        body["metadata"] = json!({ "name": format!("{name}{suffix}"), "labels": { "app": name } });
        if !kind.starts_with("Cluster") {
            body["metadata"]["namespace"] = namespace.into();
        }
        body
    };
    let (rbac, role) = (format!("{RBAC}/v1"), if is_cluster_wide { "ClusterRole" } else { "Role" });
    let rules = json!([{ "apiGroups": [""], "resources": ["pods", "configmaps"], "verbs": ["get", "list", "watch"] }]);
    let binding = json!({
        "roleRef": { "apiGroup": RBAC, "kind": role, "name": name },
        "subjects": [{ "kind": "ServiceAccount", "name": name, "namespace": namespace }],
    });
    // Valid base64, and different for each application.
    let password = format!("{:A<32}", name.replace('-', "0"));
    let conf: String = (0..40).map(|number| format!("setting-{number} = value-{number}\n")).collect();
    let selector = json!({ "matchLabels": { "app": name } });
    let service =
        json!({ "selector": { "app": name }, "ports": [{ "name": "http", "port": 80, "targetPort": 8080 }] });
    let template = json!({ "metadata": { "labels": { "app": name } }, "spec": pod(name) });
    let backend = json!({ "service": { "name": name, "port": { "name": "http" } } });
    let path = json!({ "path": "/", "pathType": "Prefix", "backend": backend });
    let ingress =
        json!({ "rules": [{ "host": format!("{name}.example.com"), "http": { "paths": [path] } }] });
    [
        object("v1", "ServiceAccount", "", json!({})),
        object(&rbac, role, "", json!({ "rules": rules })),
        object(&rbac, &format!("{role}Binding"), "", binding),
        object("v1", "ConfigMap", "", json!({ "data": { "app.conf": conf } })),
        object("v1", "ConfigMap", "-env", json!({ "data": { "LOG_LEVEL": "info", "REGION": "north" } })),
        object("v1", "Secret", "", json!({ "data": { "password": password } })),
        object("v1", "Service", "", json!({ "spec": service })),
        object(
            "apps/v1",
            "Deployment",
            "",
            json!({ "spec": { "replicas": 2, "selector": selector, "template": template } }),
        ),
        object("networking.k8s.io/v1", "Ingress", "", json!({ "spec": ingress })),
        object(
            "policy/v1",
            "PodDisruptionBudget",
            "",
            json!({ "spec": { "maxUnavailable": 1, "selector": selector } }),
        ),
    ]
}

fn pod(name: &str) -> Json {
    json!({
        "serviceAccountName": name,
        "containers": [{
            "name": "app",
            "image": "registry.example.com/app:1.2.3",
            "args": ["serve", "--config=/etc/app/app.conf"],
            "ports": [{ "name": "http", "containerPort": 8080 }],
            "env": [{ "name": "POD", "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } }],
            "envFrom": [{ "configMapRef": { "name": format!("{name}-env") } }, { "secretRef": { "name": name } }],
            "resources": { "requests": { "cpu": "100m", "memory": "64Mi" }, "limits": { "memory": "128Mi" } },
            "readinessProbe": { "httpGet": { "path": "/ready", "port": "http" } },
            "volumeMounts": [{ "name": "config", "mountPath": "/etc/app" }],
        }],
        "volumes": [{ "name": "config", "configMap": { "name": name } }],
    })
}
