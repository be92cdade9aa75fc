//! `kubectl` and `cluster_kinds`: namespaces, and the kinds that have none.

use garboard_effect::{ANY, Permission, Result};

use super::Grants;

impl Grants {
    pub fn check_namespace(&self, namespace: &str) -> Result<()> {
        self.check_named(Permission::Kubectl, &format!("use the namespace {namespace}"), namespace)
    }

    /// For what no list of namespaces and kinds could bound.
    pub fn check_whole_cluster(&self, attempt: &str) -> Result<()> {
        self.check_named(Permission::Kubectl, attempt, ANY)?;
        self.check_named(Permission::ClusterKinds, attempt, ANY)
    }
}
