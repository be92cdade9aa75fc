//! Waiting for a node to be Ready. It reads plain JSON, which keeps small modules small.

use garboard_sdk::{json::text, prelude::*};

pub enum Until {
    Registered,
    Ready,
    /// Ready, with its Lease renewed since this time. While a control plane is down, nothing corrects a Node.
    ReadySince(Json),
}

/// `None` if this Ready condition holds.
pub fn why_not(condition: &Json) -> Option<String> {
    match condition {
        Json::Null => Some("its kubelet has not reported yet".into()),
        _ if condition["status"] == "True" => None,
        _ => Some(format!("{}: {}", text(&condition["reason"]), text(&condition["message"]))),
    }
}

/// When a Lease was last renewed, if it exists.
pub fn renewal(namespace: &str, name: &str) -> Result<Option<Json>> {
    let lease = kubectl::objects("coordination.k8s.io/v1", "Lease").namespace(namespace).name(name);
    Ok(lease.get()?.map(|lease| lease["spec"]["renewTime"].clone()))
}

pub fn heartbeat(node: &Node) -> Result<Option<Json>> {
    renewal("kube-node-lease", &node.kubernetes_name())
}

pub fn wait(node: &Node, until: Until, timeout: TimeSpan, interval: TimeSpan) -> Result<()> {
    let needs_ready = !matches!(until, Until::Registered);
    let what = format!("{} to {}", node.name, if needs_ready { "be Ready" } else { "register" });
    Wait::new(what, timeout).every(interval).through_errors().until(|| {
        if matches!(&until, Until::ReadySince(before) if heartbeat(node)?.as_ref() == Some(before)) {
            return Ok(Look::NotYet("its kubelet has not reported since the shutdown".into()));
        }
        let why = match kubectl::node(node).get()? {
            Some(object) => why_not(json::condition(&object, "Ready")).filter(|_| needs_ready),
            None => Some(format!("the cluster has no Node {}", node.kubernetes_name())),
        };
        Ok(why.map_or(Look::Done(()), Look::NotYet))
    })
}
