//! The group `verify`: every node is Ready, the network has rolled out, and packets get through it.

mod cloud;
mod diagnosis;
mod guards;
pub mod packets;
pub mod policies;
pub(crate) mod probe;
pub mod targets;

use garboard_sdk::json::{items, text};

use crate::{
    cni::{self, Cni},
    node_object::ROLE,
    prelude::*,
    ready::{self, Until},
};

/// The most pods that a failure lists.
const MOST_SHOWN: usize = 10;

pub fn roll_call(timeout: TimeSpan) -> Result<()> {
    patiently("the cluster's nodes", timeout).until(|| RollCall::AtTheEnd.take().map(Look::Done))
}

/// `unit` runs the kubelet.
pub fn ready(node: &Node, unit: &str, cni: Option<&Cni>, timeout: TimeSpan) -> Result<()> {
    withhold_before_init()?;
    if RollCall::AtTheEnd.of(node)?.is_some_and(|object| object.why_not_ready().is_none()) {
        return Ok(());
    }
    let until = if cni::is_none(cni) { Until::Registered } else { Until::Ready };
    ready::wait(node, until, timeout, secs(2).into()).map_err(|error| {
        with_evidence(error, || {
            let pods =
                kubectl::objects("v1", "Pod").fields(format!("spec.nodeName={}", node.kubernetes_name()));
            let mut lines = troubled_pods(pods.items());
            let status = health::kubelet_status(node, unit);
            lines.push(status.unwrap_or_else(|error| format!("the kubelet's status can't be read: {error}")));
            lines
        })
    })
}

fn rolled_out(cni: Option<&Cni>, timeout: TimeSpan) -> Result<()> {
    withhold_before_init()?;
    if let Some((namespace, name)) = cni::daemon_set(cni)? {
        let daemon_set = kubectl::objects("apps/v1", "DaemonSet").namespace(&namespace).name(&name);
        daemon_set.wait("rollout", timeout).map_err(|error| {
            let is_its = |pod: &Json| {
                items(&pod["metadata"]["ownerReferences"]).iter().any(|owner| owner["name"] == *name)
            };
            let pods = || kubectl::objects("v1", "Pod").namespace(&namespace).items();
            with_evidence(error, || {
                troubled_pods(pods().map(|pods| pods.into_iter().filter(is_its).collect()))
            })
        })?;
    }
    Ok(())
}

pub fn summary(cni: Option<&Cni>, timeout: TimeSpan) -> Result<()> {
    rolled_out(cni, timeout)?;
    let all_ready = |objects: &Vec<NodeObject>| objects.iter().all(|it| it.why_not_ready().is_none());
    let objects = RollCall::AtTheEnd.whole()?.filter(all_ready).map_or_else(NodeObject::all, Ok)?;
    let listed: Vec<_> = inventory::nodes("all")?.iter().map(Node::kubernetes_name).collect();
    let row = |object: &NodeObject| {
        let mut status = object.status();
        if !listed.contains(&object.metadata.name) {
            status += ", not in the inventory";
        }
        let roles: Vec<_> = object.metadata.labels.keys().filter_map(|key| key.strip_prefix(ROLE)).collect();
        [
            object.metadata.name.clone(),
            status,
            roles.join(","),
            text(&object.status.node_info["kubeletVersion"]).into(),
            object.internal_addresses().collect::<Vec<_>>().join(","),
        ]
    };
    report::table("Nodes", ["name", "status", "roles", "version", "address"], objects.iter().map(row));
    Ok(())
}

fn with_evidence(mut error: Error, gather: impl FnOnce() -> Vec<String>) -> Error {
    if matches!(error.code, Code::Timeout | Code::Failed) {
        error.message = [vec![error.message], gather()].concat().join("\n");
    }
    error
}

/// The pods that aren't ready, each with why and its latest warning.
fn troubled_pods(pods: Result<Vec<Json>>) -> Vec<String> {
    let pods = match pods {
        Ok(pods) => pods,
        Err(error) => return vec![format!("the pods can't be listed: {error}")],
    };
    let is_troubled = |pod: &&Json| {
        pod["status"]["phase"] != "Succeeded" && json::condition(pod, "Ready")["status"] != "True"
    };
    let describe = |pod: &Json| {
        let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
        let mut line = format!("pod {namespace}/{name} is {}", text(&pod["status"]["phase"]));
        let containers =
            ["initContainerStatuses", "containerStatuses"].iter().flat_map(|key| items(&pod["status"][key]));
        if let Some(waiting) = containers.filter_map(|container| container["state"].get("waiting")).next() {
            line += format!(": {} {}", text(&waiting["reason"]), text(&waiting["message"])).trim_end();
        }
        let warnings = kubectl::objects("v1", "Event").namespace(namespace);
        let warnings =
            warnings.fields(format!("involvedObject.name={name},type=Warning")).items().unwrap_or_default();
        if let Some(latest) = warnings.iter().max_by_key(|event| text(&event["lastTimestamp"])) {
            line += &format!("\n  {}: {}", text(&latest["reason"]), text(&latest["message"]));
        }
        line
    };
    pods.iter().filter(is_troubled).take(MOST_SHOWN).map(describe).collect()
}
