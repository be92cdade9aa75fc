//! `drain`: takes a node's pods off it, and puts it back in service.

use garboard_sdk::{
    drain,
    json::{items, text},
};

use super::check_timeout;
use crate::prelude::*;

/// In the annotation by which a later run knows our cordon from a person's.
const PURPOSE: &str = "drain";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "state"))]
pub struct Drain {
    /// What the node should be [drained].
    #[serde(default)]
    pub state: NodeState,
    /// How long disruption budgets and the pods' ends are waited for [10m].
    pub timeout: Option<TimeSpan>,
    /// Evicts pods with `emptyDir` volumes too, which loses what is in them.
    #[serde(default)]
    pub delete_emptydir_data: bool,
    /// Evicts pods that no controller would make again.
    #[serde(default)]
    pub force: bool,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NodeState {
    /// Cordoned, with its pods evicted.
    #[default]
    Drained,
    /// Closed to new pods.
    Cordoned,
    /// Rid of this operation's own cordon. Any other stays.
    Uncordoned,
}

pub fn check(drain: &Drain) -> Result<()> {
    check_timeout(drain.timeout)
}

pub fn run(call: &Call, wanted: &Drain) -> Result<Changed> {
    let node = call.node()?;
    let name = node.kubernetes_name();
    let drain = drain::node(&name, PURPOSE)
        .delete_local_data(wanted.delete_emptydir_data)
        .delete_unmanaged(wanted.force);
    let drain = wanted.timeout.into_iter().fold(drain, drain::Drain::timeout);
    if wanted.state == NodeState::Drained {
        // Also if it is drained already: the steps after this one need its place.
        care::disrupt(node)?;
    }
    let missing = || Code::NotFound.with(format!("the cluster has no Node {name}"));
    let object = kubectl::node(node).get()?.ok_or_else(missing)?;
    let is_cordoned = is_marked(&object) && object["spec"]["unschedulable"] == true;
    let differs = match wanted.state {
        NodeState::Drained => !is_cordoned || !drain.pods_to_go()?.is_empty(),
        NodeState::Cordoned => !is_cordoned,
        NodeState::Uncordoned => is_marked(&object),
    };
    if !differs {
        return Ok(false.into());
    }
    if wanted.state == NodeState::Drained {
        refuse_obstacles(&drain)?;
        refuse_last_node(&object)?;
    }
    call.notify.iter().try_for_each(|follow_up| node.owe(follow_up))?;
    match wanted.state {
        NodeState::Drained => drain.run()?,
        NodeState::Cordoned => drain.cordon()?,
        NodeState::Uncordoned if drain.uncordon()? => {}
        NodeState::Uncordoned => report::note(format!("a cordon of {name} that this didn't make stays")),
    }
    Ok(true.into())
}

fn is_marked(node: &Json) -> bool {
    node["metadata"]["annotations"].get(drain::mark(PURPOSE)).is_some()
}

fn refuse_obstacles(drain: &drain::Drain) -> Result<()> {
    let with_remedy = |obstacle: String| {
        let argument = if obstacle.contains("emptyDir") { "delete_emptydir_data" } else { "force" };
        format!("{obstacle}; move it, or set `{argument}: true`")
    };
    let obstacles: Vec<_> = drain.obstacles()?.into_iter().map(with_remedy).collect();
    ensure!(obstacles.is_empty(), "{}", obstacles.join("\n"));
    Ok(())
}

/// Outside a rolling group, a node gives its place up when the stage ends, and so each would be drained in turn.
fn refuse_last_node(node: &Json) -> Result<()> {
    let (name, own_taints) = (text(&node["metadata"]["name"]), items(&node["spec"]["taints"]));
    let mut others = kubectl::objects("v1", "Node").items()?;
    others.retain(|other| other["metadata"]["name"] != name);
    let repels = |taint: &Json| taint["effect"] != "PreferNoSchedule" && !own_taints.contains(taint);
    let takes_pods = |other: &Json| {
        other["spec"]["unschedulable"] != true && !items(&other["spec"]["taints"]).iter().any(repels)
    };
    let held = others.iter().find(|other| is_marked(other) && other["spec"]["unschedulable"] == true);
    let Some(held) = held.filter(|_| !others.iter().any(takes_pods)) else { return Ok(()) };
    bail!(
        "{} is still out of service, and no other node would take the pods of {name}. Put the drain, the work and \
         `drain: uncordoned` in one rolling group",
        text(&held["metadata"]["name"])
    )
}
