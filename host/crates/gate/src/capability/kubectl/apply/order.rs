//! The order in which kinds are applied.

use garboard_effect::Objects;
use indexmap::IndexSet;
use serde_json::Value as Json;

/// The objects of one tier don't need each other, so they are applied side by side.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// Namespaces and definitions, which others live in.
    Containers,
    /// What admission looks up, and what a pod must find when it starts.
    Settings,
    /// What names a role, an account, a class or a quota.
    Bindings,
    Workloads,
    /// Any other kind. Only its author knows what it needs, so each is a tier, in the order of the files.
    Custom(usize),
    /// What puts itself in the way of requests, and would refuse them until its pods run.
    Interceptors,
}

#[derive(Default)]
pub struct Order {
    custom_kinds: IndexSet<(String, String)>,
}

impl Order {
    pub fn tier(&mut self, Objects { api_version, kind, .. }: &Objects, object: &Json) -> Tier {
        match (group(api_version), kind.as_str()) {
            ("", "Namespace") | ("apiextensions.k8s.io", _) => Tier::Containers,
            // Kubernetes deletes a token whose account doesn't exist.
            ("", "Secret") if object["type"] == "kubernetes.io/service-account-token" => Tier::Bindings,
            ("", "PersistentVolumeClaim")
            | ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => Tier::Bindings,
            ("", "Pod" | "ReplicationController")
            | ("apps" | "batch" | "autoscaling", _)
            | ("networking.k8s.io", "Ingress") => Tier::Workloads,
            (
                ""
                | "rbac.authorization.k8s.io"
                | "networking.k8s.io"
                | "policy"
                | "storage.k8s.io"
                | "scheduling.k8s.io"
                | "node.k8s.io"
                | "resource.k8s.io",
                _,
            ) => Tier::Settings,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Tier::Interceptors,
            (group, kind) => Tier::Custom(self.custom_kinds.insert_full((group.into(), kind.into())).0),
        }
    }
}

/// Empty for the core group.
pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
