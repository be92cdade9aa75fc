//! A new API server takes a moment to make its default roles, and a join before then is refused.

use crate::prelude::*;

pub fn wait(timeout: TimeSpan) -> Result<()> {
    patiently("the cluster's nodes", timeout).until(|| RollCall::BeforeJoins.take().map(Look::Done))?;
    if RollCall::BeforeJoins.whole()?.is_some() {
        return Ok(());
    }
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": { "user": "system:kube-scheduler", "resourceAttributes": { "verb": "list", "resource": "pods" } },
    });
    patiently("RBAC to settle", timeout).until(|| {
        let is_allowed = kubectl::review(&review)?["status"]["allowed"] == true;
        Ok(Look::when(is_allowed, "the scheduler may not list pods"))
    })
}
