//! Taking nodes out of service in turn: for an upgrade, a restart, a reboot or a removal.

pub mod removal;
pub mod removed_apis;
pub mod round;
pub mod skew;

use std::num::NonZeroUsize;

use garboard_sdk::drain;

use crate::{prelude::*, ready};

/// A key of this run: the nodes that pass through the group, in order.
pub const NODES: &str = "rollout/nodes";
/// The purpose of the cordons that `apply` makes.
pub const UPGRADE: &str = "upgrade";
const CONTROLLERS: &str = "kube-controller-manager";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Drain {
    /// How long disruption budgets and the pods' ends are waited for [10m].
    pub timeout: TimeSpan,
    /// Pods with emptyDir volumes go too, and lose what is in them.
    pub delete_local_data: bool,
    /// Pods that no controller would make again go too.
    pub delete_unmanaged: bool,
    /// The most nodes at once, within the disruption limits [those limits for an upgrade; else 1].
    pub nodes_at_once: Option<NonZeroUsize>,
}

impl Default for Drain {
    fn default() -> Self {
        Self {
            timeout: mins(10).into(),
            delete_local_data: false,
            delete_unmanaged: false,
            nodes_at_once: None,
        }
    }
}

pub fn purpose() -> String {
    Some(run::action()).filter(|action| action != "apply").unwrap_or(UPGRADE.into())
}

pub fn of(node: &Node, own: &Drain) -> drain::Drain {
    drain::node(node.kubernetes_name(), &purpose())
        .timeout(own.timeout)
        .delete_local_data(own.delete_local_data)
        .delete_unmanaged(own.delete_unmanaged)
}

/// What would stop the node's drain, with the settings that allow it.
pub fn obstacles(node: &Node, own: &Drain) -> Result<Vec<String>> {
    let with_remedy = |obstacle: String| {
        let setting = if obstacle.contains("emptyDir") { "delete_local_data" } else { "delete_unmanaged" };
        format!("{obstacle}; move it, or set `drain.{setting}`")
    };
    Ok(of(node, own).obstacles()?.into_iter().map(with_remedy).collect())
}

/// Until a controller manager leads again after a restart, a Service would keep sending to an evicted pod,
/// and nothing would replace that. Without leader election there is no Lease to tell by.
fn wait_for_controllers(timeout: TimeSpan) -> Result<()> {
    let renewed = || ready::renewal("kube-system", CONTROLLERS);
    let what = format!("{CONTROLLERS} to renew its Lease, since evicted pods need it");
    let first = patiently(&what, timeout).until(|| renewed().map(Look::Done))?;
    if first.is_none() || run::is_plan() {
        return Ok(());
    }
    patiently(what, timeout).until(|| renewed().map(|latest| latest != first))
}

/// `timeout` is for the wait for a controller manager.
pub fn drain(node: &Node, own: &Drain, timeout: TimeSpan) -> Result<()> {
    wait_for_controllers(timeout).and_then(|()| of(node, own).run()).map_err(|mut error| {
        let is_held = |other: &NodeObject| other.has_annotation(&drain::mark(&purpose())) && !other.is(node);
        for other in NodeObject::all().unwrap_or_default().iter().filter(|other| is_held(other)) {
            error.message += &format!(". {} stays cordoned until this is run again", other.metadata.name);
        }
        error
    })
}
