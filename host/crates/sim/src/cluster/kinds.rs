//! The kinds that the simulated API server has.

use std::sync::LazyLock;

use serde_json::Value as Json;

use super::Key;

/// An API version, its kinds that have a namespace, and those that have none.
const BUILT_IN: [(&str, &str, &str); 17] = [
    (
        "v1",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
         ResourceQuota Secret Service ServiceAccount",
        "Namespace Node PersistentVolume",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "",
        "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
         ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io/v1", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "", "APIService"),
    ("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("authorization.k8s.io/v1", "LocalSubjectAccessReview", "SelfSubjectAccessReview SubjectAccessReview"),
    ("autoscaling/v2", "HorizontalPodAutoscaler", ""),
    ("batch/v1", "CronJob Job", ""),
    ("certificates.k8s.io/v1", "", "CertificateSigningRequest"),
    ("coordination.k8s.io/v1", "Lease", ""),
    ("discovery.k8s.io/v1", "EndpointSlice", ""),
    ("networking.k8s.io/v1", "Ingress NetworkPolicy", "IngressClass"),
    ("node.k8s.io/v1", "", "RuntimeClass"),
    ("policy/v1", "PodDisruptionBudget", ""),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("scheduling.k8s.io/v1", "", "PriorityClass"),
    ("storage.k8s.io/v1", "CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment"),
];

#[derive(Debug, Clone)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
}

impl Resource {
    pub fn new(api_version: &str, kind: &str, is_namespaced: bool) -> Self {
        let lower = kind.to_ascii_lowercase();
        let plural = match lower.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
            _ if lower.ends_with("ss") => lower + "es",
            _ if lower.ends_with('s') => lower,
            _ => lower + "s",
        };
        Self { api_version: api_version.into(), kind: kind.into(), plural, is_namespaced }
    }

    pub fn built_in() -> &'static [Self] {
        static ALL: LazyLock<Vec<Resource>> = LazyLock::new(|| {
            let of = |version, kinds: &'static str, is| {
                kinds.split_whitespace().map(move |kind| Resource::new(version, kind, is))
            };
            let both =
                |(version, inside, outside)| of(version, inside, true).chain(of(version, outside, false));
            BUILT_IN.into_iter().flat_map(both).collect()
        });
        &ALL
    }

    pub fn defined_by(definition: &Json) -> impl Iterator<Item = Self> {
        let (spec, text) = (&definition["spec"], super::text);
        let served =
            spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
        served.map(move |version| Self {
            api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
            kind: text(&spec["names"]["kind"]).into(),
            plural: text(&spec["names"]["plural"]).into(),
            is_namespaced: spec["scope"] == "Namespaced",
        })
    }

    pub fn key(&self, namespace: &str, name: &str) -> Key {
        let (kind, namespace) = (self.kind.clone(), if self.is_namespaced { namespace } else { "" }.into());
        Key { kind, namespace, name: name.into(), group: Some(group(&self.api_version)) }
    }
}

pub fn group(api_version: &str) -> String {
    api_version.split_once('/').map_or("", |(group, _)| group).into()
}
