//! The stages `drain` and `uncordon`, around whatever takes a node out of service.

use garboard_sdk::{
    drain::{self, Drain},
    prelude::*,
};

use crate::{
    Settings,
    bootstrap::{
        connect, health,
        quorum::{self, Quorum},
        traces::Traces,
    },
    finish::verify,
    node_object::NodeObject,
    upgrade,
};

/// A key of this run: the nodes that pass through the group, in order.
pub const NODES: &str = "rollout/nodes";
const CONTROLLERS: &str = "kube-controller-manager";

pub fn purpose() -> String {
    Some(run::action()).filter(|action| action != "apply").unwrap_or(upgrade::PURPOSE.into())
}

pub fn of(node: &Node, settings: &Settings) -> Drain {
    let own = &settings.maintain.drain;
    drain::node(node.kubernetes_name(), &purpose())
        .timeout(own.timeout)
        .delete_local_data(own.delete_local_data)
        .delete_unmanaged(own.delete_unmanaged)
}

/// What would stop the node's drain, with the settings that allow it.
pub fn obstacles(node: &Node, settings: &Settings) -> Result<Vec<String>> {
    let with_remedy = |obstacle: String| {
        let setting = if obstacle.contains("emptyDir") { "delete_local_data" } else { "delete_unmanaged" };
        format!("{obstacle}; move it, or set `drain.{setting}`")
    };
    Ok(of(node, settings).obstacles()?.into_iter().map(with_remedy).collect())
}

/// Until a controller manager leads again after a restart, a Service would keep sending to an evicted pod,
/// and nothing would replace that. Without leader election there is no Lease to tell by.
fn wait_for_controllers(settings: &Settings) -> Result<()> {
    let lease =
        kubectl::objects("coordination.k8s.io/v1", "Lease").namespace("kube-system").name(CONTROLLERS);
    let renewed = || Ok(lease.get()?.map(|lease| lease["spec"]["renewTime"].clone()));
    let what = format!("{CONTROLLERS} to renew its Lease, since evicted pods need it");
    let first = health::patiently(&what, settings).until(|| renewed().map(Look::Done))?;
    if first.is_none() || run::is_plan() {
        return Ok(());
    }
    health::patiently(what, settings).until(|| renewed().map(|latest| latest != first))
}

pub fn drain(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = connect::cluster(settings)?;
    if node.is_control_plane() {
        Quorum::of(&cluster, settings)?.refuse_outage(node)?;
    }
    wait_for_controllers(settings).and_then(|()| of(node, settings).run()).map_err(|mut error| {
        let is_held = |other: &NodeObject| other.has_annotation(&drain::mark(&purpose())) && !other.is(node);
        for other in NodeObject::all().unwrap_or_default().iter().filter(|other| is_held(other)) {
            error.message += &format!(". {} stays cordoned until this is run again", other.metadata.name);
        }
        error
    })
}

pub fn uncordon(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = connect::cluster(settings)?;
    if node.is_control_plane() {
        let explain = |error| health::explain(node, "It stays cordoned", error);
        health::wait_for_api(node, &Traces::of(node)?.api_url()?, settings).map_err(explain)?;
        quorum::wait_for_member(node, &cluster, settings).map_err(explain)?;
    }
    verify::ready(node, settings)?;
    of(node, settings).uncordon().map(drop)
}
